package test

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const databasesQuery = "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database WHERE datname LIKE 'shop%'"

func TestAnOperatorsApplyRecreatesADatabase(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.release("databases: {shop: {}}")
		for _, step := range [][2]string{{"DROP DATABASE shop", "shop"}, {"ALTER DATABASE shop RENAME TO shop_old", "shop shop_old"}} {
			r.pg.SQL("postgres", step[0])
			r.run(2, "plan", "--detailed-exitcode").Says(t, "database.shop (create)", "warning: ")
			r.run(0, "apply")
			r.wantSQL(databasesQuery, step[1])
		}
	})
}

func TestNothingElseRecreatesADatabase(t *testing.T) {
	t.Parallel()
	const app, shop = "users: {app: {password: {generate: true}}}", "databases: {shop: {}}"
	r := startMasterRoute(t)
	r.release(app, shop)
	wantFailed := func(databases string) {
		t.Helper()
		wantIn(t, strings.Join(r.await("a", protocol.StateFailed).Problems, "\n"), "database.shop", "apply")
		r.wantSQL(databasesQuery, databases)
	}

	t.Log("Not a commit, whose other changes go through.")
	r.pg.SQL("postgres", "DROP DATABASE shop")
	r.declare("users: {app: {password: {generate: true}}, kim: {}}", shop)
	wantFailed("")
	r.node.wantLogins("app kim")

	t.Log("Nor a lock, a rotation or an override.")
	r.want(0, "access", "lock", "a", "kim")
	r.want(0, "secret", "rotate", "a", "app")
	r.want(1, "override", "a", "--adopt", "--brake", "--reason", "test")
	wantFailed("")

	t.Log("Nor the release that did so before, from the agent's file or sent again.")
	r.run(0, "apply")
	r.await("a", protocol.StateConverged)
	r.pg.SQL("postgres", "ALTER DATABASE shop RENAME TO shop_old")
	r.node.restartEager()
	wantFailed("shop_old")
	r.node.agent.Stop()
	r.want(0, "key", "delete", "agent/a/pg.1")
	r.node = r.enrol("a", "pg.2", r.pg)
	r.node.start()
	wantFailed("shop_old")

	r.pg.SQL("postgres", "ALTER DATABASE shop_old RENAME TO shop")
	r.node.restartEager()
	r.await("a", protocol.StateConverged)
}
