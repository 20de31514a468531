package hba_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states/hba"
)

type files map[string]string

func (f files) Read(name string) (string, error) {
	if text, found := f[name]; found {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func (f files) List(dir string) (names []string, _ error) {
	for name := range maps.Keys(f) {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

func parse(text string) hba.Rules {
	return hba.Parse("/etc/hba", text, 160000, files{
		"/etc/admins": "ann, bo # and\n\"c d\"", "/etc/loop": "@loop", "/etc/d/2.conf": "local all b trust", "/etc/d/1.conf": "local all a trust", "/etc/d/old.bak": "x",
	})
}

func TestLinesAreReadAsTheServerReadsThem(t *testing.T) {
	const shape = "(it is not TYPE DATABASE USER [ADDRESS] METHOD)"
	for text, want := range map[string]string{
		"# note\r\n\r\nhost\tall a, b 10.1.2.3/16 md5#c\r\n":           "3 host all a,b 10.1.0.0/16 md5",
		"host all \\\n all 10.0.0.0 255.0.0.0 md5\nlocal all all peer": "1 host all all 10.0.0.0/8 md5; 3 local all all peer",
		`local "all" "a""b",+g,"+g" peer map=x`:                        `1 local "all" "a""b",+g,"+g" peer map=x`,
		"local all @admins trust":                                      `1 local all ann,bo,"c d" trust`,
		"local all @loop trust":                                        "1 (it names a file that cannot be read)",
		"include_dir d\ninclude_if_exists gone":                        "1 local all a trust; 1 local all b trust",
		`host all all all ldap ldapbindpasswd="s3 cret" ldapurl=x`:     "1 host all all all ldap ldapbindpasswd ldapurl",
		"host all all all ldap ldapbindpasswd=s3 cr=et":                "1 (it has an option that PostgreSQL does not know)",
		"ldapbindpasswd=s3 a b c d":                                    "1 " + shape,
		"host all u ldapbindpasswd=s3 ldap":                            "1 " + shape,
		"host all all 10.0.0.1 md5":                                    "1 " + shape,
	} {
		var lines []string
		for _, rule := range parse(text) {
			lines = append(lines, fmt.Sprint(rule.Line, " ", rule))
		}
		if got := strings.Join(lines, "; "); got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestTheFirstMatchingLineDecides(t *testing.T) {
	app := hba.Login{Name: "app", Groups: map[string]bool{"shop": true}}
	route := hba.Route{Database: "shop", From: netip.MustParseAddr("10.1.0.7"), TLS: true}
	for text, want := range map[string]hba.Verdict{
		"hostssl shop +shop 10.1.0.0/16 md5":                         hba.Admitted,
		"host samerole /^ap+$ samenet md5":                           hba.Admitted,
		"host all app all reject\nhost all all all md5":              hba.Refused,
		"hostnossl all all all md5\nlocal all all trust":             hba.Refused,
		`host replication,sameuser,"all" all all md5`:                hba.Refused,
		"host all all ::/0 md5\nhost all all samehost md5":           hba.Refused,
		"host all other db.example.org reject\nhost all all all md5": hba.Admitted,
		"host all all .example.org reject\nhost all all all md5":     hba.Unknown,
		`host all /\mapp all md5`:                                    hba.Unknown,
	} {
		if got := parse(text).Decide(app, route, []netip.Prefix{netip.MustParsePrefix("10.1.0.1/24")}); got.Verdict != want {
			t.Errorf("%q: %s by %v, want %s", text, got.Verdict, got.Rule, want)
		}
	}
}

func TestCompareFindsEachPlaceThatIsLost(t *testing.T) {
	for text, want := range map[string]string{
		"host all +app 10.0.0.0/8 md5":                                                           "",
		"host all app 10.0.0.0/8 md5\nhost all app_a 10.0.0.0/9 md5":                             "10.128.0.0",
		"host all app_a 10.5.0.0/16 reject\nhost all all 10.0.0.0/8 md5":                         "10.5.0.0",
		"host all app 10.0.0.0/8 md5\nhostssl all app_a 10.0.0.0/8 md5":                          "10.0.0.0",
		"host all app 10.0.0.0/8 reject\nhost all app 10.1.0.0/16 md5":                           "",
		"host all app web.example.org md5\nhost all app_a ::/0 md5\nhost all all .other.org md5": "0.0.0.0web.example.org",
	} {
		rules, lost := parse(text), map[string]bool{}
		old, next := hba.Side{Rules: rules, Login: hba.Login{Name: "app"}}, hba.Side{Rules: rules, Login: hba.Login{Name: "app_a", Groups: map[string]bool{"app": true}}}
		for difference := range hba.Compare(old, next, []string{"shop"}, func(_, after hba.Decision) bool { return after.Verdict == hba.Admitted }) {
			lost[difference.Route.From.String()+difference.Host] = true
		}
		if got := strings.Join(slices.Sorted(maps.Keys(lost)), " "); got != want {
			t.Errorf("%q loses %q, want %q", text, got, want)
		}
	}
}
