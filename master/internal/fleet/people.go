package fleet

import (
	"io/fs"
	"path"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
)

// The two seats that mean more than a group of approvers.
const (
	// Champion is one champion of each team whose resources change.
	Champion = "champion"
	// Platform approves the rules, and stands in where there is no champion.
	Platform = "platform"
)

// Person ties the name in an operator's certificate to accounts and keys elsewhere.
type Person struct {
	// Logins are by the kind of forge, in lower case, since forges ignore case.
	Logins map[string]string
	// SigningKeys are files of the repository.
	SigningKeys []string
}

type account struct{ forge, login string }

// NeedsApprovals tells whether any environment asks for approvals.
func (f *Fleet) NeedsApprovals() bool { return f.needsApprovals }

// PersonAt returns the person who has an account on a kind of forge, or "".
func (f *Fleet) PersonAt(forge, login string) string {
	return f.accounts[account{forge, strings.ToLower(login)}]
}

func (f *Fleet) approverGroup(v form.Value) {
	if v.Key == Champion {
		v.Errorf("champions are listed under each team; give this group another name")
	}
	f.Approvers[v.Key] = f.readApprovers(v, v.Key)
}

func (f *Fleet) person(v form.Value) {
	person := Person{Logins: map[string]string{}}
	readLogin := func(v form.Value) {
		login := strings.ToLower(strings.TrimPrefix(v.Word(), "@"))
		if other := f.PersonAt(v.Key, login); other != "" {
			v.Errorf("this account is also that of %q; one account cannot stand for two people", other)
		}
		person.Logins[v.Key] = login
	}
	v.Read(form.Fields{"gitlab": readLogin, "github": readLogin, "signing_keys": form.Into(&person.SigningKeys, form.List(keyFile))})
	f.People[v.Key] = person
	for forge, login := range person.Logins {
		if login != "" {
			f.accounts[account{forge, login}] = v.Key
		}
	}
}

func keyFile(v form.Value) string {
	file := path.Clean(v.Word())
	if !fs.ValidPath(file) {
		v.Errorf("%q is outside the repository; give a file relative to its top", file)
	}
	return file
}
