package access_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestTheForecastOfAChangeIsWhatTheServerThenHas(t *testing.T) {
	t.Parallel()
	s := &story{bed: newBed(t)}
	const base = "  databases: {d: {schemas: {app: {}, other: {}}}}\n  groups: {ro: {}, team: {member_of: ro}}\n"
	const reads = "  grants: {reads: {to: ro, database: d, schemas: app, access: read}}\n"
	s.release("start", base)
	s.SQL("d", "CREATE TABLE app.a (x int, y int); CREATE TABLE app.b (x int); CREATE TABLE other.c (); CREATE ROLE outsider LOGIN")
	for _, step := range []struct{ sls, want string }{
		{reads + "  users: {kim: {member_of: ro}, lee: {}}", "kim gains SELECT on 2 tables in d.app, through ro"},
		{reads + "  users: {kim: {member_of: team}, lee: {member_of: team}}", "lee gains SELECT on 2 tables in d.app, through ro"},
		{"  grants: {reads: {to: ro, database: d, schemas: '*', except: b, access: write}}\n  users: {kim: {member_of: ro}, lee: {}}", "kim loses SELECT on table b in d.app, through ro"},
		{"  grants: {reads: {to: lee, database: d, schemas: app, objects: a, columns: x, access: read}}\n  users: {kim: {member_of: ro}, lee: {}}", "lee gains SELECT (x) on table a in d.app"},
		{"  grants: {all: {to: public, database: d, schemas: other, access: read}}\n  users: {kim: {}, lee: {}}", "outsider gains SELECT on table c in d.other, through public"},
		{"  grants: {all: {to: public, database: d, schemas: other, access: read}}\n  users: {kim: {ensure: disabled}}", "lee loses SELECT on table c in d.other, through public"},
		{reads + "  users: {kim: {member_of: [ro, pg_read_all_data]}, lee: {superuser: true}}", "lee gains SUPERUSER"},
		{reads + "  users: {kim: {member_of: ro}, lee: {}}", "kim loses SELECT on table c in d.other, through pg_read_all_data"},
	} {
		next := fake.Must(compile.Cluster(fake.Must(pillar.ParseYAML("s.sls", []byte("pgpillar:\n"+base+step.sls)))))
		before := fake.Must(s.engine.ReadCatalog(t.Context(), protocol.CatalogRequest{}))
		forecast := fake.Must(access.Change{Before: s.Pillar.Desired, After: next.Desired, Now: time.Now()}.Effects(before))
		s.release("next", base+step.sls)
		if diff := cmp.Diff(access.Compare(before, fake.Must(s.engine.ReadCatalog(t.Context(), protocol.CatalogRequest{}))), forecast); diff != "" {
			t.Errorf("%s\n(-the server +the forecast):\n%s", step.sls, diff)
		}
		if !slices.ContainsFunc(forecast, func(c protocol.AccessChange) bool { return c.String() == step.want }) {
			t.Errorf("want %q, have %s", step.want, fmt.Sprint(forecast))
		}
	}
}
