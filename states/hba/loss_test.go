package hba_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states/hba"
)

func serverWith(text string) hba.Server {
	return hba.Server{Rules: hba.Parse("f", text, 160000, nil), SSL: true}
}

func TestALossNamesTheLineToAdd(t *testing.T) {
	app, next := hba.Login{Name: "my app"}, hba.Login{Name: "my app_a", Groups: map[string]bool{"my app": true}}
	scope := hba.Scope{Databases: []string{"my app", "shop"}}
	for text, want := range map[string]string{
		"local all all peer\nhost all all 10.0.0.0/8 md5":                                                "",
		"host all APP 10.0.0.0/8 trust\nhost all all all scram-sha-256":                                  "",
		"host other,replication APP all md5":                                                             "",
		"host all all all reject\nhost all APP all md5":                                                  "",
		"host all APP 10.0.0.0/8 md5\nhost all all 10.0.0.0/9 md5\nhost all all 10.128.0.0/9 md5":        "",
		"host all APP 10.0.0.0/8 md5\nhost all all 10.0.0.0/9 md5":                                       "no line admits my app_a there; add `host all +APP 10.0.0.0/8 md5` above f:1",
		"host all APP db.example md5\nhost all all all ldap ldapserver=x":                                "gets ldap ldapserver from f:2 there; add `host all +APP db.example md5` above f:1",
		"hostssl all APP all md5\nhostssl all all all md5 clientcert=verify-ca":                          "gets md5 clientcert=verify-ca from f:2",
		"host all \"my app_a\" all reject\nhost all all ::/0 md5":                                        "f:1 rejects my app_a there; add `host all +APP ::/0 md5` above f:1",
		"local sameuser all md5":                                                                         "add `local APP +APP md5` above f:1",
		"host all APP all ldap ldapbindpasswd=x":                                                         "above f:1, with the options' values of f:1",
		"host all /[[:alpha:]] all md5":                                                                  "only the server can tell whether f:1 matches my app_a",
		"host all APP 10.0.0.0/8 md5\nhost all APP 11.0.0.0/8 md5\nhost all +APP 10.0.0.0/8 gss map=old": "add `host all +APP 11.0.0.0/8 md5` above f:2",
	} {
		spell := strings.NewReplacer("APP", `"my app"`).Replace
		lines := strings.Split(spell(text), "\n")
		var got string
		for _, loss := range slices.Backward(serverWith(spell(text)).Losses(app, next, scope)) {
			got += loss.Explain(app.Name, next.Name) + "; " + loss.Remedy(app.Name) + "\n"
			lines = slices.Insert(lines, loss.Above.Line-1, strings.ReplaceAll(strings.Split(loss.Remedy(app.Name), "`")[1], "passwd", "passwd=x"))
		}
		if (got == "") != (want == "") || !strings.Contains(got, spell(want)) {
			t.Errorf("%s\ngives %q, want %q", text, got, want)
		}
		if fixed := strings.Join(lines, "\n"); serverWith(fixed).Losses(app, next, scope) != nil {
			t.Errorf("the remedy does not help:\n%s", fixed)
		}
	}
}

func TestDecidingLeavesOutWhatIsNeverReached(t *testing.T) {
	server := serverWith("host all bob all trust\nhost all all 10.0.0.5/32 reject\nhost all all 10.0.0.0/8 md5\nhost all ann 10.1.0.0/16 trust\n" +
		"host other all all md5\nhostssl all all all cert\nhost all all all reject")
	for ssl, want := range map[bool][]int{true: {2, 3, 6}, false: {2, 3}} {
		var got []int
		server.SSL = ssl
		for _, decision := range server.Deciding(hba.Login{Name: "ann"}, hba.Scope{Databases: []string{"shop"}}) {
			got = append(got, decision.Rule.Line)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with ssl %t, the lines are %v", ssl, got)
		}
	}
}
