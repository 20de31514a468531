package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states"
)

const (
	generated = "{password: {generate: true}}"
	elsewhere = "{password: {generate: true, vault: secret/other}}"
	retired   = ""
)

// withApp declares app with these keys, which may follow a mode.
func withApp(t *testing.T, keys string) *Candidate {
	t.Helper()
	mode := states.Enforce
	for _, other := range []states.Mode{states.Additive, states.Observe} {
		if rest, found := strings.CutPrefix(keys, string(other)); found {
			mode, keys = other, rest
		}
	}
	if keys != retired {
		keys = ", app: " + keys
	}
	c := candidate(t, "pgpillar: {users: {kim: {}"+keys+"}}")
	c.Cluster.Mode = mode
	return c
}

func TestAUserReturnsOnlyToAPasswordThatWasOutOfService(t *testing.T) {
	for name, test := range map[string]struct {
		releases []string
		returns  bool
	}{
		"it is new":                    {[]string{retired, generated}, false},
		"it stays":                     {[]string{generated, generated}, false},
		"it was disabled":              {[]string{generated, "{ensure: disabled, password: {generate: true}}", generated}, false},
		"it was retired":               {[]string{generated, retired, retired, generated}, true},
		"it was dropped":               {[]string{generated, "{ensure: absent, password: {generate: true}}", generated}, true},
		"it lost its line":             {[]string{generated, "{}", generated}, true},
		"it had no password":           {[]string{generated, "{password: false}", generated}, true},
		"it had another kind":          {[]string{generated, "{password: plain}", generated}, true},
		"it had another path":          {[]string{generated, elsewhere, generated}, true},
		"it comes to another path":     {[]string{generated, retired, elsewhere}, false},
		"it comes with overlap":        {[]string{generated, retired, "{password: {generate: true, overlap: true}}"}, true},
		"it has returned already":      {[]string{generated, retired, generated, generated}, false},
		"it returns a second time":     {[]string{generated, retired, generated, retired, generated}, true},
		"the path was only spelt out":  {[]string{generated, "{password: {generate: true, vault: secret/pdb/dev/app}}", generated}, false},
		"it comes by another spelling": {[]string{generated, retired, "{password: {generate: true, vault: /secret/pdb/dev/app}}"}, true},
		"additive took nothing":        {[]string{generated, "additive", generated}, false},
		"additive set another":         {[]string{generated, "additive{password: plain}", generated}, true},
		"enforce followed additive":    {[]string{generated, "additive", retired, generated}, true},
		"observe took nothing":         {[]string{generated, "observe", generated}, false},
		"observe replaces nothing":     {[]string{generated, retired, "observe" + generated}, false},
		"enforce followed observe":     {[]string{generated, retired, "observe" + generated, generated}, true},
	} {
		t.Run(name, func(t *testing.T) {
			var stored, inLedger *states.PasswordHistory
			var master, direct History
			for _, keys := range test.releases {
				c := withApp(t, keys)
				master, direct = c.PasswordHistory(stored, &states.Plan{}), c.PasswordHistory(nil, &states.Plan{Passwords: states.KnownPasswords{History: inLedger}})
				stored, inLedger = master.after(c), direct.after(c)
			}
			if slices.Contains(master.Returning, "app") != test.returns || !slices.Equal(master.Returning, direct.Returning) {
				t.Errorf("the master has %q return, and direct mode %q", master.Returning, direct.Returning)
			}
		})
	}
}

func TestTheLedgerSaysWhatNoHistoryRecords(t *testing.T) {
	inUse, left := &states.PasswordHistory{Generated: map[string]string{"app": ""}}, &states.PasswordHistory{Left: map[string][]string{"app": {""}}}
	none, set := &states.PasswordHistory{}, []string{"app"}
	for name, test := range map[string]struct {
		stored  *states.PasswordHistory
		ledger  states.KnownPasswords
		cloneOf string
		want    string
	}{
		"nothing is known":                {want: "generate"},
		"an older version retired it":     {stored: none, ledger: states.KnownPasswords{Retired: set}, want: "replace"},
		"the store is from before that":   {stored: inUse, ledger: states.KnownPasswords{Retired: set}, want: "replace"},
		"it kept its password meanwhile":  {ledger: states.KnownPasswords{Retired: set, Set: set}, want: "replace"},
		"a direct apply generated it":     {stored: none, ledger: states.KnownPasswords{History: inUse}, want: "keep"},
		"a direct apply dropped it":       {stored: none, ledger: states.KnownPasswords{History: left}, want: "replace"},
		"a direct apply replaced it":      {stored: left, ledger: states.KnownPasswords{History: inUse}, want: "keep"},
		"a master set a password":         {ledger: states.KnownPasswords{Set: set}, want: "unsure"},
		"the store says it was not made":  {stored: none, ledger: states.KnownPasswords{Set: set}, want: "generate"},
		"the ledger says it was not made": {ledger: states.KnownPasswords{Set: set, History: none}, want: "generate"},
		"the ledger is another cluster's": {ledger: states.KnownPasswords{Set: set, Retired: set, History: inUse}, cloneOf: "prod", want: "generate"},
	} {
		t.Run(name, func(t *testing.T) {
			c := withApp(t, generated)
			request := c.secretRequest(c.PasswordHistory(test.stored, &states.Plan{Passwords: test.ledger, CloneOf: test.cloneOf}))
			_, keep := request.Generated["app"]
			replace, unsure := slices.Contains(request.Replace, "app"), slices.Contains(request.MaybeGenerated, "app")
			if keep != (test.want == "keep") || replace != (test.want == "replace") || unsure != (test.want == "unsure") {
				t.Errorf("want %s, have keep %v, replace %v, unsure %v", test.want, keep, replace, unsure)
			}
		})
	}
}

func TestAPasswordThatADirectApplyTakesFromAMasterIsRemembered(t *testing.T) {
	without := withApp(t, "{}")
	history := without.PasswordHistory(nil, &states.Plan{Passwords: states.KnownPasswords{Set: []string{"app"}}}).after(without)
	if back := withApp(t, generated).PasswordHistory(nil, &states.Plan{Passwords: states.KnownPasswords{History: history}}); len(back.Returning) != 1 {
		t.Errorf("the history is %+v", history)
	}
}
