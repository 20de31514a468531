package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
)

// logins is a forge, with the id that has each login. A negative one stands for an outage.
type logins map[string]int64

func (logins) Kind() string { return forge.GitHub }
func (logins) Host() string { return "host" }

func (l logins) Account(_ context.Context, login string) (forge.Account, error) {
	switch id := l[login]; {
	case id < 0:
		return forge.Account{}, errors.New("the forge is down")
	case id == 0:
		return forge.Account{}, forge.ErrNoAccount
	default:
		return forge.Account{ID: id, Login: login}, nil
	}
}

// pins are by login. None can be added if there is one for "full".
type pins map[string]int64

func (p pins) Get(name string) (Pin, bool) {
	id, found := p[strings.TrimPrefix(name, "host ")]
	return Pin{id}, found
}

func (p pins) Put(_ context.Context, name string, pin Pin) error {
	if p["full"] != 0 {
		return errors.New("the disk is full")
	}
	p[strings.TrimPrefix(name, "host ")] = pin.ID
	return nil
}

func withPeople(t *testing.T, people string) *fleet.Fleet {
	t.Helper()
	f, err := fleet.Parse(fleet.FileName, []byte("people: {"+people+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAnAccountIsAPersonByItsID(t *testing.T) {
	const kim, both = "kim: {github: k}", "kim: {github: k}, sam: {github: s}"
	for name, test := range map[string]struct {
		people      string
		pins, added pins
		login       string
		id          int64
		want        string
	}{
		"first sight":                   {kim, pins{}, pins{"k": 1}, "K", 1, "kim"},
		"renamed":                       {kim, pins{"k": 1}, nil, "other", 1, "kim"},
		"renamed to another's login":    {both, pins{"k": 1}, nil, "s", 1, "kim"},
		"reclaimed":                     {kim, pins{"k": 1}, nil, "k", 2, "error: has the login of kim, whose account has the id 1; if kim has a new account, set `github_id: 2`"},
		"listed again under a new name": {"kimberly: {github: k}", pins{"k": 1}, nil, "k", 2, "error: has the login of kimberly"},
		"a new login in fleet.yaml":     {"kim: {github: new}", pins{"k": 1}, pins{"new": 2}, "new", 2, "kim"},
		"the account that was left":     {"kim: {github: new}", pins{"k": 1}, nil, "k", 1, "error: is not listed"},
		"an id outranks the pin":        {"kim: {github: k, github_id: 2}", pins{"k": 1}, nil, "k", 2, "kim"},
		"an id outranks the login":      {"kim: {github: k, github_id: 2}", pins{}, nil, "k", 1, "error: has the login of kim"},
		"an id alone":                   {"kim: {github_id: 2}", pins{}, nil, "any", 2, "kim"},
		"the other forge's id":          {"kim: {gitlab: k, gitlab_id: 1}", pins{}, nil, "k", 1, "error: is not listed"},
		"two people with one id":        {both, pins{"k": 1, "s": 1}, nil, "k", 1, "error: belongs to kim and sam at once"},
		"a bot":                         {kim, pins{}, nil, "Copilot", 9, "error: is not listed"},
		"no id":                         {kim, pins{}, nil, "k", 0, "error: is not listed"},
		"a pin that cannot be kept":     {kim, pins{"full": 1}, nil, "k", 1, "error: could not be recorded"},
	} {
		wantPins := maps.Clone(test.pins)
		maps.Copy(wantPins, test.added)
		accounts := Accounts{Forge: logins{}, Pins: test.pins}
		got, err := accounts.Person(t.Context(), withPeople(t, test.people), forge.Account{ID: test.id, Login: test.login})
		if err != nil {
			got += "error: " + err.Error()
		}
		if !strings.HasPrefix(got, test.want) || !maps.Equal(test.pins, wantPins) {
			t.Errorf("%s: got %q and the pins %v, want %q and %v", name, got, test.pins, test.want, wantPins)
		}
	}
}

func TestLoginsArePinnedBeforeTheirFirstRequest(t *testing.T) {
	const both = "kim: {github: k}, sam: {github: s}, sol: {}"
	for name, test := range map[string]struct {
		people     string
		forge      logins
		pins, want pins
		fault      string
	}{
		"new logins":               {both, logins{"k": 1, "s": 2}, pins{}, pins{"k": 1, "s": 2}, "<nil>"},
		"a pin stays":              {both, logins{"k": 3, "s": 2}, pins{"k": 1}, pins{"k": 1, "s": 2}, "<nil>"},
		"an id replaces the pin":   {"kim: {github: k, github_id: 3}", logins{}, pins{"k": 1}, pins{"k": 3}, "<nil>"},
		"a login that nobody has":  {both, logins{"s": 2}, pins{}, pins{"s": 2}, `person "kim": github has no account "k"`},
		"another person's account": {both, logins{"s": 1}, pins{"k": 1}, pins{"k": 1}, `person "sam": the github account "s" (id 1) belongs to kim`},
		"an outage":                {both, logins{"k": -1, "s": 2}, pins{}, pins{}, "the forge is down"},
	} {
		accounts := Accounts{Forge: test.forge, Pins: test.pins}
		err := accounts.PinAll(t.Context(), withPeople(t, test.people))
		if !strings.Contains(fmt.Sprint(err), test.fault) || !maps.Equal(test.pins, test.want) {
			t.Errorf("%s: got %v and the pins %v, want %q and %v", name, err, test.pins, test.fault, test.want)
		}
	}
}
