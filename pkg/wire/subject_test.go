package wire

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

func TestAnyNameStaysOneTokenOfASubject(t *testing.T) {
	names := []string{"", "=", "a", "a.b", "a=2eb", "*", ">", "a b", "a\r\nPUB", "Мария", "\x00\xff"}
	seen := map[string]bool{}
	for _, cluster := range names {
		for _, name := range names {
			want := mtls.Identity{Kind: mtls.Agent, Cluster: cluster, Name: name}
			subject := up.prefix(want) + "pull"
			if seen[subject] || strings.Count(subject, ".") != 6 || strings.ContainsAny(subject, "*> \r\n") {
				t.Errorf("%q gives the subject %q", want, subject)
			}
			seen[subject] = true
			if got, verb, ok := up.parse(subject); !ok || got != want || verb != "pull" {
				t.Errorf("%q is read as %q, %q, %v", subject, got, verb, ok)
			}
		}
	}
}

func TestAnIdentityHasOneSpelling(t *testing.T) {
	for _, subject := range []string{"agent.=61.n.pull", "agent.a=2E.n.pull", "agent.a=zz.n.pull", "agent.a=.n.pull", "agent.a.n"} {
		if peer, _, ok := up.parse(string(up) + subject); ok {
			t.Errorf("%s is read as %s", subject, peer)
		}
	}
}
