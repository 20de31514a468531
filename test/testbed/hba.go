package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// WriteDataFile writes a file below the data directory, which the server can read.
func (p *Postgres) WriteDataFile(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, "data", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

// LoadHBA replaces pg_hba.conf, and waits for the reload. Its first two lines trust the superuser on the socket.
func (p *Postgres) LoadHBA(lines ...string) {
	p.t.Helper()
	p.WriteDataFile("pg_hba.conf", "local all postgres trust\nlocal replication postgres trust\n"+strings.Join(lines, "\n")+"\n")
	before := p.SQL("postgres", "SELECT now() WHERE pg_reload_conf()")
	Eventually(p.t, func() error {
		if p.SQL("postgres", "SELECT pg_conf_load_time() > '"+before+"'") != "t" {
			return fmt.Errorf("no reload since %s", before)
		}
		return nil
	})
}
