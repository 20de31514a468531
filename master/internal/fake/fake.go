// Package fake stands in for NATS, git and the agents in unit tests of the master's services. Only tests import it.
package fake

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Must is for set-up that cannot fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Master is what every service needs.
type Master struct {
	Store    *store.Store
	Trail    *Trail
	Recorder trail.Recorder
	Agents   *agents.Directory
	Workers  *daemon.Workers
	Log      *slog.Logger

	t      testing.TB
	agents sync.Map
}

// NewMaster has no agents. Its workers stop with the test.
func NewMaster(t testing.TB) *Master {
	m := &Master{t: t, Store: Must(store.InMemory(t.Context())), Trail: &Trail{}, Workers: daemon.NewWorkers(t.Context()), Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(m.Workers.Stop)
	m.Recorder = trail.Recorder{Appender: m.Trail, Log: m.Log}
	m.Agents = agents.NewDirectory(m.Store, func(e store.Enrolment) agents.Agent {
		agent, _ := m.agents.Load(e.Identity)
		return agent.(*Agent)
	})
	return m
}

func (m *Master) enrol(e store.Enrolment) {
	if err := m.Store.Enrolments.Put(m.t.Context(), e.Identity.String(), e); err != nil {
		m.t.Fatal(err)
	}
}

// AddAgent enrols one. The first of a cluster is its primary.
func (m *Master) AddAgent(cluster, name string) *Agent {
	agent := &Agent{ID: mtls.Identity{Kind: mtls.Agent, Cluster: cluster, Name: name}}
	agent.state.Report.Primary = len(m.Agents.Nodes(cluster)) == 0
	m.agents.Store(agent.ID, agent)
	m.enrol(store.Enrolment{Identity: agent.ID})
	return agent
}

// AddOperator enrols one, and returns a function that signs approvals with its key.
func (m *Master) AddOperator(name string, role enrolment.Role) (sign func(cluster, content string) protocol.ApproveRequest) {
	key, template := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), &x509.Certificate{}
	cert := Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	m.enrol(store.Enrolment{Identity: Operator(name), Role: role, Fingerprint: name, PublicKey: Must(x509.MarshalPKIXPublicKey(key.Public()))})
	return func(cluster, content string) protocol.ApproveRequest {
		request := protocol.ApproveRequest{Cluster: cluster, Content: content, Certificate: cert}
		request.Signature = Must(ecdsa.SignASN1(rand.Reader, key, request.Digest()))
		return request
	}
}

// Operator is the identity of one.
func Operator(name string) mtls.Identity { return mtls.Identity{Kind: mtls.Operator, Name: name} }

// Trail keeps events in memory.
type Trail struct {
	mu     sync.Mutex
	events []audit.Event
	full   error
}

// SetFull makes the trail refuse events, or take them again.
func (t *Trail) SetFull(full bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.full = nil
	if full {
		t.full = trail.ErrFull
	}
}

// Room is nil unless the trail is full.
func (t *Trail) Room(context.Context, string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.full
}

// RecordAll keeps the events, unless the trail is full.
func (t *Trail) RecordAll(_ context.Context, events []audit.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.full == nil || len(events) == 0 {
		t.events = append(t.events, events...)
		return nil
	}
	return t.full
}

// Want fails the test unless the events since the last call have exactly these types. It returns them.
func (t *Trail) Want(test testing.TB, types ...audit.Type) []audit.Event {
	test.Helper()
	events := t.Take()
	var got []audit.Type
	for _, event := range events {
		got = append(got, event.Type)
	}
	if !slices.Equal(got, types) {
		test.Fatalf("the trail has %v, want %v", got, types)
	}
	return events
}

// Take returns the events since the last call.
func (t *Trail) Take() (events []audit.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	events, t.events = t.events, nil
	return events
}
