package rotation

import (
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// admit gives a node app and its logins, and one line for these users.
func admit(node *fake.Agent, users string) {
	node.Set(func(s *fake.AgentState) {
		role := protocol.LoginRole{Groups: map[string]bool{"app": true}, Connect: []string{"shop"}}
		s.Logins = map[string]protocol.LoginRole{"app": role, "app_a": role, "app_b": role}
		s.HBA = hba.Server{Rules: hba.Parse("pg_hba.conf", "host all "+users+" 10.0.0.0/8 md5", 0, nil)}
	})
}

func TestAScheduledRotationWaitsUntilEveryNodeAdmitsTheLogin(t *testing.T) {
	run(t, "{generate: true, rotate_every: 1d, overlap: true, grace: 10h}", func(t *testing.T, h *harness) {
		admit(h.replica, "app_a")
		h.wantNotice(25*time.Hour, "not published yet: pg_hba on pg2: pg_hba.conf:1 (host all app_a 10.0.0.0/8 md5) admits app_a, and no line admits app_b there; add `host all +app 10.0.0.0/8 md5`")
		admit(h.replica, "+app")
		h.replica.Set(func(s *fake.AgentState) { s.HBA.Changed = "pg_hba.conf" })
		if h.wantNotice(time.Hour, "unknown whether app_b is admitted"); !h.driver.WaitsForHBA("a") {
			t.Error("status would say converged")
		}
		admit(h.replica, "+app")
		h.wantNotice(time.Hour, "app_b is published")

		admit(h.primary, "app_a")
		h.wantNotice(11*time.Hour, "app_a still works: pg_hba on pg1")
		h.primary.Set(func(s *fake.AgentState) { s.HBA = hba.Server{Denied: true, Unread: "no superuser"} })
		if h.wantNotice(time.Hour, ""); h.driver.WaitsForHBA("a") {
			t.Error("it still waits")
		}
	})
}

func TestAnUrgentRotationStaysWithALoginThatIsAdmitted(t *testing.T) {
	run(t, "{generate: true, overlap: true}", func(t *testing.T, h *harness) {
		now := func(login string) {
			t.Helper()
			leaked := h.stored.Load().Password.Reveal()
			h.rotate("app", true, protocol.OrderDone, login+" is published, and the old password no longer works")
			if r := h.stored.Load(); r.Password.Reveal() == leaked || r.Cutoffs[login].IsZero() {
				t.Errorf("the leaked password or its sessions go on: %+v", r)
			}
		}
		admit(h.replica, "app_a")
		now("app_a")
		h.rotate("app", false, protocol.OrderWaiting, "no line admits app_b")
		now("app_a")

		admit(h.replica, "+app")
		h.rotate("app", false, protocol.OrderDone, "app_b is published")
		admit(h.replica, "app_b")
		now("app_b")
	})
}
