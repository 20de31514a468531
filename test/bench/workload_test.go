package bench

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/template"

	"github.com/pgpillar/pgpillar/pkg/localpg"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// workload is M times some factor. Its exported fields are for the templates in testdata.
type workload struct {
	Databases, Schemas []string
	Logins             []login
}

type login struct {
	Name   string
	Groups [2]string
}

func newWorkload(factor int) (w workload) {
	w.Schemas = []string{"s1", "s2", "s3", "s4", "s5"}
	for i := range 10 * factor {
		w.Databases = append(w.Databases, fmt.Sprint("db", i))
	}
	for i := range 500 * factor {
		reads, writes := w.Databases[i%len(w.Databases)], w.Databases[(i+1)%len(w.Databases)]
		w.Logins = append(w.Logins, login{fmt.Sprint("user", i), [2]string{reads + "_read", writes + "_write"}})
	}
	return w
}

// expand runs a template of testdata. Its delimiters leave Jinja's alone.
func expand(b *testing.B, name string, data any) string {
	b.Helper()
	var text strings.Builder
	parsed := must(template.New(name).Delims("<<", ">>").Funcs(template.FuncMap{"join": strings.Join}).ParseFiles(filepath.Join("testdata", name)))(b)
	if err := parsed.Execute(&text, data); err != nil {
		b.Fatal(err)
	}
	return text.String()
}

func expandToFile(b *testing.B, name string, data any) string {
	b.Helper()
	return testbed.WriteFile(b, filepath.Join(b.TempDir(), name), expand(b, name, data))
}

// server has a workload's databases and tables, and none of its groups, logins or grants.
type server struct {
	*testbed.Postgres
	workload
	b *testing.B
}

func startServer(b *testing.B, w workload) *server {
	b.Helper()
	s := &server{testbed.StartPostgres(b, "shared_buffers=128MB"), w, b}
	b.Cleanup(func() { s.Stop() })
	s.SQL("postgres", expand(b, "tables.sql", w))
	s.Stop()
	s.start()
	return s
}

// start has PostgreSQL's defaults, but for autovacuum, whose work would fall on whichever side came next.
func (s *server) start() {
	syscall.Sync()
	s.Server = must(localpg.Start(s.b.Context(), s.Dir, "fsync=on", "autovacuum=off", "shared_buffers=128MB", "max_wal_size=1GB"))(s.b)
	// The first session in a database rebuilds a cache file, which no side should pay for.
	query := expand(s.b, "floor_read.sql", nil)
	s.SQL("postgres", "\\c "+strings.Join(s.Databases, "\n"+query+"\\c ")+"\n"+query)
}

// save returns a function that brings the server back to its present files. Most are empty tables, and are left in place.
func (s *server) save() (restore func()) {
	data, saved := filepath.Join(s.Dir, "data"), filepath.Join(s.Dir, "saved")
	s.Stop()
	mustRun(s.b, exec.Command("cp", "-Rp", data, saved))
	s.start()
	removeChanged := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if was, err := os.Stat(saved + strings.TrimPrefix(path, data)); err == nil && was.ModTime().Equal(must(entry.Info())(s.b).ModTime()) {
			return nil
		}
		return os.Remove(path)
	}
	return func() {
		s.Stop()
		if err := filepath.WalkDir(data, removeChanged); err != nil {
			s.b.Fatal(err)
		}
		mustRun(s.b, exec.Command("cp", "-Rpu", saved+"/.", data))
		s.start()
	}
}

// acls describes every role, membership and ACL, whatever order they were made in.
func (s *server) acls() string { return s.SQL("postgres", expand(s.b, "acls.sql", s.workload)) }

// drift takes one privilege on one table away.
func (s *server) drift() {
	s.SQL(s.Databases[3], "REVOKE SELECT ON s2.t7 FROM "+s.Databases[3]+"_read")
}
