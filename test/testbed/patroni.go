package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// Patroni is a cluster on loopback that ends with its test.
type Patroni struct {
	Members []*PatroniMember

	t           testing.TB
	scope, etcd string
	dcs         *os.Process
}

// NewPatroni starts the etcd of a cluster that has no members yet.
func NewPatroni(t testing.TB, scope string) *Patroni {
	t.Helper()
	NeedsServer(t)
	p := &Patroni{t: t, scope: scope}
	p.etcd, p.dcs = startEtcd(t)
	return p
}

// KillDCS ends the cluster's etcd for good.
func (p *Patroni) KillDCS() {
	p.t.Helper()
	if err := p.dcs.Kill(); err != nil {
		p.t.Fatal(err)
	}
}

// StartPatroni starts a cluster, and waits until every replica streams. The overlays are as for AddMember.
func StartPatroni(t testing.TB, scope string, members int, overlays ...string) *Patroni {
	t.Helper()
	p := NewPatroni(t, scope)
	for range members {
		p.AddMember(overlays...)
	}
	p.AwaitHealthy()
	return p
}

// StartStandbyCluster starts a cluster of one member that follows the present leader of p.
func (p *Patroni) StartStandbyCluster(t testing.TB, scope string, overlays ...string) *Patroni {
	t.Helper()
	host, port, _ := strings.Cut(p.Leader().Addr, ":")
	follow := fmt.Sprintf("bootstrap: {dcs: {standby_cluster: {host: %s, port: %s, create_replica_methods: [basebackup]}}}", host, port)
	return StartPatroni(t, scope, 1, append([]string{follow}, overlays...)...)
}

// Promote makes a standby cluster one that takes writes, and does not wait for that.
func (p *Patroni) Promote() {
	p.t.Helper()
	p.EditConfig(`{"standby_cluster": null}`)
}

// EditConfig merges JSON into the cluster's shared settings, and does not wait for the members to take it up.
func (p *Patroni) EditConfig(patch string) {
	p.t.Helper()
	if _, err := call(http.MethodPatch, "http://"+p.Leader().API+"/config", patch); err != nil {
		p.t.Fatal(err)
	}
}

type patroniStatus struct {
	Role, State string
	Replication []struct {
		Name  string `json:"application_name"`
		State string
	}
}

func (p *Patroni) findLeader() (*PatroniMember, patroniStatus, error) {
	for _, m := range p.Members {
		var status patroniStatus
		answer, err := call(http.MethodGet, "http://"+m.API+"/leader", "")
		if err == nil && json.Unmarshal(answer, &status) == nil && status.State == "running" && status.Role != "replica" {
			return m, status, nil
		}
	}
	return nil, patroniStatus{}, errors.New("no member leads")
}

// await is slower than Eventually, as each question costs Patroni milliseconds.
func (p *Patroni) await(check func(*PatroniMember, patroniStatus) error) *PatroniMember {
	p.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		leader, status, err := p.findLeader()
		if err == nil {
			err = check(leader, status)
		}
		if err == nil {
			return leader
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for Patroni: %v", err)
		}
	}
}

// Leader waits until a member holds the lock and has finished its promotion.
func (p *Patroni) Leader() *PatroniMember {
	p.t.Helper()
	return p.await(func(*PatroniMember, patroniStatus) error { return nil })
}

// AwaitHealthy waits until every other member is in Patroni's hands and streams from the leader, and returns the leader.
func (p *Patroni) AwaitHealthy() *PatroniMember {
	p.t.Helper()
	return p.await(func(leader *PatroniMember, status patroniStatus) error {
		streams := map[string]bool{}
		for _, replica := range status.Replication {
			streams[replica.Name] = replica.State == "streaming"
		}
		for _, m := range p.Others(leader) {
			if !streams[m.Name] {
				return fmt.Errorf("%s does not stream from %s", m.Name, leader.Name)
			}
			if _, err := call(http.MethodGet, "http://"+m.API+"/replica", ""); err != nil {
				return err
			}
		}
		return nil
	})
}

// Others returns the members but one.
func (p *Patroni) Others(but *PatroniMember) (others []*PatroniMember) {
	for _, m := range p.Members {
		if m != but {
			others = append(others, m)
		}
	}
	return others
}

// Switchover makes a replica the leader, and returns as soon as it is.
func (p *Patroni) Switchover(to *PatroniMember) {
	p.t.Helper()
	// Patroni answers only a second or two after the fact.
	answered := make(chan error, 1)
	answered <- errors.New("not asked yet")
	var last error
	p.await(func(leader *PatroniMember, _ patroniStatus) error {
		if leader == to {
			return nil
		}
		select {
		case last = <-answered:
			go func() {
				_, err := call(http.MethodPost, "http://"+leader.API+"/switchover", fmt.Sprintf(`{"leader": %q, "candidate": %q}`, leader.Name, to.Name))
				answered <- err
			}()
		default:
		}
		return errors.Join(fmt.Errorf("%s still leads", leader.Name), last)
	})
}
