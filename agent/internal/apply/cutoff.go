package apply

import (
	"context"
	_ "embed" // For the SQL file.
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

//go:embed cutoff.sql
var cutoffSQL string

// Cutoff names a user whose sessions TerminateSessions ends, so that a pooler's clients can be ended alike.
type Cutoff struct {
	User string
	// Before is zero for all sessions.
	Before time.Time
	// Once is true if the next call will not repeat it.
	Once bool
}

// listCutoffs spells out the members of groups. With drops, it adds the absent users that are gone or cannot log in.
func (c *cluster) listCutoffs(ctx context.Context, conn *pgx.Conn, toEnd targets, desired states.Desired, drops bool, now time.Time) (cutoffs []Cutoff, err error) {
	var absent []string
	for name, role := range desired.Roles {
		if drops && role.Login && role.Ensure == states.Absent {
			absent = append(absent, name)
		}
	}
	if len(toEnd.roles)+len(absent) == 0 {
		return nil, nil
	}
	var user string
	var place int
	rows, _ := conn.Query(ctx, cutoffSQL, toEnd.roles, toEnd.nested, c.protected, absent) // ForEachRow has the error.
	_, err = pgx.ForEachRow(rows, []any{&user, &place}, func() error {
		cutoff := Cutoff{User: user}
		switch {
		case slices.Contains(toEnd.once, place):
			cutoff.Before, cutoff.Once = time.Now(), true
		case place > 0 && !toEnd.before[place-1].After(now):
			cutoff.Before = toEnd.before[place-1]
		}
		cutoffs = append(cutoffs, cutoff)
		return nil
	})
	return cutoffs, err
}
