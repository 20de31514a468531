package access_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// bed is a server that lets every role in without a password.
type bed struct {
	*testbed.Postgres
	t       testing.TB
	engine  *agent.Engine
	version int
}

func newBed(t testing.TB, settings ...string) *bed {
	t.Helper()
	b := &bed{Postgres: testbed.StartPostgres(t, append(settings, "log_min_messages=fatal")...), t: t}
	err := os.WriteFile(filepath.Join(b.Dir, "data", "pg_hba.conf"), []byte("local all all trust\n"), 0o600)
	if err == nil {
		b.version, err = strconv.Atoi(b.SQL("postgres", "SELECT current_setting('server_version_num') WHERE pg_reload_conf()"))
	}
	if err == nil {
		b.engine, err = agent.NewEngine(b.DSN("postgres"), "c")
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *bed) cluster() access.Cluster {
	return access.Cluster{Name: "c", Read: b.engine.ReadCatalog, Now: time.Now()}
}

// frozen reads the server once for many questions.
func (b *bed) frozen(request protocol.CatalogRequest) access.Cluster {
	catalog, err := b.engine.ReadCatalog(b.t.Context(), request)
	if err != nil || catalog.Databases[0].Error != "" {
		b.t.Fatal(err, catalog.Databases)
	}
	cluster := b.cluster()
	cluster.Read = func(context.Context, protocol.CatalogRequest) (protocol.Catalog, error) { return catalog, nil }
	return cluster
}
