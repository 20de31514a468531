package release

import "testing"

func TestASecretThatTwoUsersHaveIsNoticed(t *testing.T) {
	c := candidate(t, "pgpillar: {users: {app: {password: {generate: true}}, alone: {password: {generate: true}}, twin: {password: {vault: secret/pdb/dev/app}}}}")
	if app, alone := c.Sharer("app", c), c.Sharer("alone", c); app != "twin" || alone != "" {
		t.Errorf("the sharers are %q and %q", app, alone)
	}
}

func TestAScheduleIsPartOfWhatIsApproved(t *testing.T) {
	with := func(keys string) *Candidate {
		return candidate(t, "pgpillar: {users: {app: {password: {generate: true, "+keys+"}}}}")
	}
	if !with("").Same(with("overlap: false")) || with("").Same(with("rotate_every: 30d")) || with("grace: 1m").Same(with("grace: 2m")) {
		t.Error("the digest does not follow the schedule")
	}
}
