package states

import "github.com/jackc/pgx/v5"

func (publicationKind) inspect(r *contentsReader, batch *pgx.Batch)                    {}
func (publicationKind) nameRoles(c *contents, names RoleNames)                         {}
func (publicationKind) describe(d *describer, s *databaseState, into *DatabaseObjects) {}
func (publicationKind) plan(p *planner, s *databaseState, o DatabaseObjects)           {}
