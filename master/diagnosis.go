package master

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	// trailNotice is the share of the trail, and siemNotice the number of events, that are worth a warning.
	trailNotice = 0.8
	siemNotice  = 10_000
)

func (m *term) serveDiagnosis(needs rights) {
	allow(m, needs, wire.RoleViewer, wire.History, m.control.History)
	allow(m, needs, wire.RoleViewer, wire.Progress, m.control.Progress)
	allow(m, needs, wire.RoleViewer, wire.Diagnose, m.diagnose)
	allow(m, needs, roleAgent, wire.Greet, func(context.Context, mtls.Identity, struct{}) (checkup.Report, error) { return checkup.Make(nil), nil })
}

func (m *term) diagnose(ctx context.Context, _ mtls.Identity, request wire.Selection) (report checkup.Report, err error) {
	report = checkup.Make(func() (checks checkup.List) {
		var clusters checkup.List
		if clusters, err = m.control.ExamineClusters(ctx, request.Target); err == nil {
			checks.Add(string(mtls.Master), slices.Concat(m.control.ExaminePillar(ctx), m.examineKeys(), m.examineEnrolments(), m.examineVault(ctx), m.examineBroker(ctx), examineDisks(m.disks.spaces(), m.broker.Disks.Room()), m.examineTrail(ctx)))
		}
		return append(checks, clusters...)
	})
	return report, err
}

func (m *term) examineKeys() (checks checkup.List) {
	secrets := m.config.Secrets
	files := append([]string{secrets.GPG.PassphraseFile, secrets.Vault.Auth.TokenFile, secrets.Vault.Auth.SecretIDFile, m.config.WebhookSecretFile}, secrets.GPG.KeyFiles...)
	// The master has loaded what it needs, so what cannot be read here is none of its keys.
	_ = filepath.WalkDir(m.config.path(keysDir), func(path string, _ fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("PRIVATE KEY")) && !slices.Contains(files, path) {
			files = append(files, path)
		}
		return nil
	})
	checks.Private(files...)
	return checks
}

// examineEnrolments leaves the agents' certificates to the agents.
func (m *term) examineEnrolments() (checks checkup.List) {
	var ending []string
	for _, e := range m.store.Enrolments.All() {
		if end := e.Held.Expires; e.Identity.Kind != mtls.Agent && !end.IsZero() && time.Until(end) < m.config.Certificates.Lifetime/6 {
			ending = append(ending, e.Identity.String())
		}
	}
	if slices.Sort(ending); len(ending) > 0 {
		checks.Warn("keys", "ended, or about to: the certificates of "+strings.Join(ending, ", "),
			"any command renews an operator's in time; otherwise use `pgpillar key issue --replace`, or `pgpillar key delete`")
	}
	waiting := map[wire.KeyState]int{}
	for _, request := range m.requests.All() {
		waiting[request.State]++
	}
	if pending, flagged := waiting[wire.KeyPending], waiting[wire.KeyDenied]; pending+flagged > 0 {
		checks.Warn("keys", fmt.Sprintf("%d pending, and %d flagged as a second key for a name", pending, flagged), "see `pgpillar key list`, then accept or reject them")
	}
	return checks
}

func (m *term) examineVault(ctx context.Context) (checks checkup.List) {
	switch address, ends, err := m.secrets.CheckVault(ctx); {
	case err != nil:
		checks.Fail("vault", err.Error(), "unseal Vault, or check `vault` in master.yaml; until then, clusters with a secret in it keep their last release")
	case address == "":
		checks.Pass("vault", "none is configured")
	case !ends.IsZero():
		checks.Warn("vault", "the token ends at "+ends.UTC().Format(time.RFC3339)+" and cannot be renewed", "unless Vault Agent replaces it, use a periodic token, or a login method under vault.auth")
	default:
		checks.Pass("vault", "logged in at "+address)
	}
	return checks
}

func (m *term) examineBroker(ctx context.Context) (checks checkup.List) {
	ctx, cancel := context.WithTimeout(ctx, 2*scrapePatience)
	defer cancel()
	stream, err := m.broker.Store.Stream(ctx, trail.Stream)
	if err != nil {
		checks.Fail("nats", "JetStream does not answer: "+err.Error(), "check the broker's disk and log; of external servers, most must be up")
		return checks
	}
	kind := "embedded"
	if cluster := stream.CachedInfo().Cluster; m.config.NATS.external() && cluster != nil {
		kind = fmt.Sprintf("external, with %d copies of the trail", len(cluster.Replicas)+1)
		for _, replica := range cluster.Replicas {
			if replica.Offline || !replica.Current {
				checks.Warn("nats", "the copy of the trail on "+replica.Name+" is not current", "start that server, or read its log; without a majority, the master stops")
			}
		}
	}
	if checks == nil {
		checks.Pass("nats", m.broker.Store.Conn().ConnectedServerVersion()+", "+kind)
	}
	return checks
}

func (m *term) examineTrail(ctx context.Context) (checks checkup.List) {
	found := fmt.Sprintf("%.0f%% of audit.max_megabytes is used", 100*m.trail.Fullness())
	if err := m.trail.Room(ctx, ""); errors.Is(err, trail.ErrFull) {
		checks.Fail("trail", err.Error(), "")
	} else if m.trail.Fullness() > trailNotice {
		checks.Warn("trail", found, "raise it in master.yaml, or shorten audit.retention; changes stop when the trail is full")
	} else {
		checks.Pass("trail", found)
	}
	return append(checks, m.examineSIEMs(ctx)...)
}

func (m *term) examineSIEMs(ctx context.Context) (checks checkup.List) {
	ctx, cancel := context.WithTimeout(ctx, scrapePatience)
	defer cancel()
	for _, id := range m.siemKeys() {
		waiting, err := m.siems.backlog(ctx, id)
		switch found := fmt.Sprintf("%d events wait for the SIEM %s", waiting, id.Name); {
		case err != nil:
			checks.Warn("siem", fmt.Sprintf("the consumer of %s does not answer: %s", id, err), "read the master's log")
		case waiting > siemNotice:
			checks.Warn("siem", found, "check that `pgpillar audit forward`, or the SIEM's own reader, is running; delete the key of a SIEM that is no longer used")
		default:
			checks.Pass("siem", found)
		}
	}
	return checks
}
