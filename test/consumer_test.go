package test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func (f *fleet) namedSIEM(name string) *siem { return &siem{fleet: f, home: f.issue("siem/" + name)} }

func (s *siem) config() string { return filepath.Join(s.home, "siem.yaml") }

// wantFrom forwards once, and must get the trail from the event with that index to its end. It returns the next index.
func (s *siem) wantFrom(index int, flags ...string) int {
	s.t.Helper()
	file := testbed.WriteFile(s.t, filepath.Join(s.t.TempDir(), "trail"), "")
	s.once(0, append(flags, "--file", file)...)
	stored := s.stored()
	if diff := cmp.Diff(strings.Join(stored[index:], ""), readFile(s.t, file)); diff != "" {
		s.t.Fatalf("from event %d on (-want +got):\n%s", index, diff)
	}
	return len(stored)
}

func TestEachSIEMGetsEveryEvent(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	main, trial, long := f.siem(), f.namedSIEM("trial.eu"), f.namedSIEM(strings.Repeat("é", 50))
	main.feed(50, "early")
	trialAt := trial.wantFrom(0)
	wantIn(t, mustGet(t, f.http+"/metrics"), fmt.Sprintln("pgpillar_master_audit_backlog_events", trialAt))
	mainAt := main.wantFrom(0)
	wantIn(t, readFile(t, main.config()), "consumer: siem\n")
	wantIn(t, readFile(t, trial.config()), "consumer: siem-trial=2eeu\n")
	long.wantFrom(0)

	t.Log("A deleted SIEM is not behind. With a new key, it goes on where it stopped.")
	f.want(0, "key", "delete", "siem/trial.eu")
	f.want(0, "key", "delete", "siem/é*", "--yes")
	mainAt = main.wantFrom(mainAt)
	wantIn(t, mustGet(t, f.http+"/metrics"), "pgpillar_master_audit_backlog_events 0\n")
	f.master.Stop()
	f.start()
	trial = f.namedSIEM("trial.eu")
	f.want(0, "key", "issue", "siem/main", "--replace", "--out", main.home)
	trial.wantFrom(trialAt)

	t.Log("A configuration that names another's consumer moves neither.")
	edit(t, trial.config(), "consumer: .*", "consumer: siem")
	trial.once(1, "--file", f.path("unused"), "--since", "1h").Says(t, "write `consumer: siem-trial=2eeu`")
	main.wantFrom(mainAt)
}

func TestASIEMCannotUseAnothersConsumer(t *testing.T) {
	t.Parallel()
	for own, other := range map[string]string{"siem": "siem-trial", "siem-trial": "siem"} {
		// Each direction has a fleet of its own, so that the other consumer has never been read.
		f := startFleet(t, twoClusters())
		homes := map[string]*siem{"siem": f.siem(), "siem-trial": f.namedSIEM("trial")}
		store := must(jetstream.New(f.dialAsMaster("STORE").Conn))
		c := must(f.dialAs(homes[own].home, nats.CustomInboxPrefix("_INBOX_"+own)))
		next := "pgpillar.siem.CONSUMER.MSG.NEXT.AUDIT."
		for _, subject := range []string{next + other, "pgpillar.siem.CONSUMER.INFO.AUDIT." + other, "$JS.ACK.AUDIT." + other + ".1.1.1.0.0"} {
			c.send(&nats.Msg{Subject: subject})
			c.awaitDenial("Publish", subject)
		}
		inboxes := []string{"_INBOX_" + other + ".>", ">"}
		if other == "siem" {
			inboxes = append(inboxes, "_INBOX.>")
		}
		for _, subject := range inboxes {
			c.listen(subject)
			c.awaitDenial("Subscription", subject)
		}

		// NATS does not check a reply subject against permissions.
		c.send(&nats.Msg{Subject: next + own, Reply: next + other})
		c.send(&nats.Msg{Subject: next + own, Reply: "$JS.ACK.AUDIT." + other + ".1.1.1.0.0"})
		consumer := must(must(jetstream.NewWithAPIPrefix(c.Conn, "pgpillar.siem")).Consumer(t.Context(), "AUDIT", own))
		must(consumer.Next())
		if info := must(store.Consumer(t.Context(), "AUDIT", other)).CachedInfo(); info.Delivered.Consumer > 0 || info.NumWaiting > 0 {
			t.Errorf("%s has moved the consumer %s to %+v", own, other, info)
		}
	}
}

// An older master kept no record of consumers, and its siem.yaml named none.
func TestSIEMsThatSharedAConsumerKeepTheirPosition(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	first, second := f.siem(), f.namedSIEM("a-later-one")
	at := first.wantFrom(0)
	store := must(jetstream.New(f.dialAsMaster("STORE").Conn))
	if err := store.DeleteConsumer(t.Context(), "AUDIT", "siem-a-later-one"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{storeStream, copyStream} {
		stream := must(store.Stream(t.Context(), name))
		for subject := range must(stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))).State.Subjects {
			if strings.Contains(subject, ".consumer.") {
				if err := stream.Purge(t.Context(), jetstream.WithPurgeSubject(subject)); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	f.master.Stop()
	f.start()
	wantIn(t, f.master.Log(), "peer=siem/main consumer=siem\n", "peer=siem/a-later-one consumer=siem-a-later-one\n")
	for _, s := range []*siem{first, second} {
		edit(t, s.config(), "consumer: .*", "")
		s.wantFrom(at)
	}
}

func TestForwardSinceReplaysAndNeverSkips(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	s, other := f.siem(), f.namedSIEM("other")
	s.feed(5, "old")
	since := time.Now().UTC().Format(time.RFC3339Nano)
	s.feed(3, "new")
	firstNew := slices.IndexFunc(f.events(func(audit.Event) bool { return true }), func(e audit.Event) bool { return e.Data.SQL == "new" })

	end := other.wantFrom(0)
	s.wantFrom(0, "--since", since)
	s.wantFrom(firstNew, "--since", since)
	s.once(1, "--file", f.path("unused"), "--since", "2999-01-01").Says(t, "in the future")
	s.wantFrom(end)
	other.wantFrom(end)

	t.Log("A restore keeps each position, and a replay goes back past it.")
	s.feed(2, "only one has read this")
	otherEnd := other.wantFrom(end)
	f.restore(f.backUp())
	f.acceptRestored()
	s.wantFrom(end)
	other.wantFrom(otherEnd)
	s.wantFrom(firstNew, "--since", since)
}

func TestAForwardersMetricsShowThatItIsStuck(t *testing.T) {
	t.Parallel()
	collector := testbed.StartCollector(t, false)
	s := startFleet(t, twoClusters()).siem()
	edit(t, s.config(), "# http:\n.*", "http: {listen: '127.0.0.1:0'}")
	token := testbed.WriteFile(t, s.path("token"), "not-the-token\n")
	forwarder := s.forward("--splunk", collector.URL, "--token-file", token, "--ca-file", collector.CAFile)
	base := "http://" + awaitLog(t, forwarder, `serving metrics" http=(\S+)`)[1]
	await := func(values ...string) {
		t.Helper()
		testbed.Eventually(t, func() error {
			metrics := mustGet(t, base+"/metrics")
			for _, value := range values {
				if !strings.Contains(metrics, "\npgpillar_forwarder_"+value+"\n") {
					return fmt.Errorf("no %s in:\n%s", value, metrics)
				}
			}
			return nil
		})
	}
	awaitLog(t, forwarder, "Invalid token")
	count := len(s.stored())
	await("failing 1", "events_delivered_total 0", fmt.Sprint("backlog_events ", count))
	wantIn(t, ready(base).Error(), "delivering events")

	testbed.WriteFile(t, token, collector.Token+"\n")
	await("failing 0", fmt.Sprint("events_delivered_total ", count), "backlog_events 0")
	testbed.Eventually(t, func() error { return ready(base) })
	rows := slices.Sorted(maps.Keys(documented(t, "metrics.md", "The forwarder")))
	if diff := cmp.Diff(rows, served(mustGet(t, base+"/metrics"), "pgpillar_forwarder_")); diff != "" {
		t.Errorf("fix the forwarder's table in docs/metrics.md (-there +served):\n%s", diff)
	}
}
