package apply_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/states/hba"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func (b *bed) readHBA() hba.Server {
	b.t.Helper()
	return must(b.engine.ReadHBA(b.t.Context()))(b.t)
}

func TestReadHBAKnowsWhenTheFileIsNotWhatRuns(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.WriteDataFile("empty", "")
	b.WriteDataFile("names", "ann # caf\xe9\n")
	b.LoadHBA("hostssl all @names,@empty 10.0.0.0/8 md5")
	if s := b.readHBA(); s.Doubt() != "" || s.SSL || s.Interfaces == nil || s.Rules[len(s.Rules)-1].String() != "hostssl all ann 10.0.0.0/8 md5" {
		t.Errorf("a hostssl line with ssl off: %+v", s)
	}
	testbed.Eventually(t, func() error { // A file's time is in whole seconds.
		if b.WriteDataFile("names", "bob\n"); !strings.Contains(b.readHBA().Doubt(), "names has changed") {
			return errors.New("the change is not noticed")
		}
		return nil
	})
	b.LoadHBA("host all all 10.0.0.0/8 peer")
	match(t, "the doubt", `pg_hba.conf:3 is invalid \(peer authentication is only supported on local sockets\)`, b.readHBA().Doubt())

	b.SQL("postgres", "CREATE ROLE adm LOGIN CREATEROLE")
	b.LoadHBA("local all adm trust")
	if err := os.Remove(filepath.Join(b.Dir, "data", "pg_hba.conf")); err != nil {
		t.Fatal(err)
	}
	if s := b.readHBA(); s.Denied || !strings.Contains(s.Doubt(), "cannot read") {
		t.Errorf("with no file: %+v", s)
	}
	b.configure(apply.Config{DSN: b.DSN("postgres") + " user=adm"})
	if s := b.readHBA(); !s.Denied || !strings.Contains(s.Doubt(), `"adm" may not read`) {
		t.Errorf("as no superuser: %+v", s)
	}
}

func TestNoSecretOfPgHBALeavesTheNode(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const ldap = "host all all 10.0.0.0/8 ldap ldapserver=127.0.0.1 ldapbasedn=dc=x ldapbinddn=cn=x "
	lines := []string{
		ldap + `ldapbindpasswd=hunter2`,
		ldap + `ldapbindpasswd="a hunter2" # was hunter2`,
		ldap + `ldapbindpasswd=a hunter2`,
		ldap + `ldapbindpasswd=a hunter2=b`,
		ldap + `ldapbindpasswd=a,hunter2`,
		ldap + `ldapbindpasswd=a map=hunter2`,
		ldap + `ldapbindpasswd= @hunter2`,
		ldap + "\\\n ldapbindpasswd=hunter2",
		ldap + "\n ldapbindpasswd=hunter2",
		`host all all 10.0.0.0/8 ldap ldapurl="hunter2://u:hunter2@127.0.0.1/dc=x"`,
		`host all all 10.0.0.0/8 radius radiusservers=127.0.0.1 radiussecrets="hunter2"`,
		`host all all 10.0.0.0/8 radius radiusservers=127.0.0.1 radiussecrets="hunter2,hunter2"`,
		`host all all ldapbindpasswd=hunter2 ldap`,
		`host all all 10.0.0.0/8 "x""hunter2"`,
	}
	b.LoadHBA(lines...)
	server := b.readHBA()
	if len(server.Rules) < len(lines) || len(server.Invalid) < 8 {
		t.Fatalf("not all was read: %+v", server)
	}
	said := fmt.Sprint(string(must(json.Marshal(server))(t)), server.Doubt(), b.engine.Examine(t.Context()))
	if strings.Contains(said, "hunter2") {
		t.Error(said)
	}
}
