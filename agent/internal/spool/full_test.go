package spool_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/spool"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/test/testbed"
)

var errAway = errors.New("the master is away")

// node is a spool on a small disk, and a master that keeps what it is sent.
type node struct {
	*spool.Spool
	t     *testing.T
	disk  *testbed.Disk
	added int
	sent  []audit.Event
}

func newNode(t *testing.T) *node {
	n := &node{t: t, disk: testbed.MountDisk(t, 4<<20)}
	n.restart()
	return n
}

func (n *node) restart() {
	n.t.Helper()
	var err error
	if n.Spool, err = spool.Open(filepath.Join(n.disk.Dir, "events")); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) next(message string) error {
	n.added++
	return n.Add(audit.New("test", audit.SessionsEnded, fmt.Sprint(n.added), audit.Data{Message: message}))
}

func (n *node) add(count int) {
	n.t.Helper()
	for range count {
		if err := n.next(""); err != nil {
			n.t.Fatal(err)
		}
	}
}

// drain lets the master take up to limit events, and calls during as it takes each.
func (n *node) drain(limit int, during func()) {
	n.t.Helper()
	err := n.Drain(n.t.Context(), func(_ context.Context, events []audit.Event) error {
		if limit--; limit < 0 {
			return errAway
		}
		n.sent = append(n.sent, events...)
		during()
		return nil
	})
	if err != nil && !errors.Is(err, errAway) {
		n.t.Fatal(err)
	}
}

// wantAll drains, and checks that each event has come once, in order and in one chain.
func (n *node) wantAll() {
	n.t.Helper()
	if waiting := n.Len(); waiting != n.added-len(n.sent) {
		n.t.Errorf("%d events wait, want %d", waiting, n.added-len(n.sent))
	}
	if n.drain(n.added, func() {}); len(n.sent) != n.added || n.Len() != 0 {
		n.t.Fatalf("%d of %d events were sent, and %d wait", len(n.sent), n.added, n.Len())
	}
	var last audit.Link
	for i, event := range n.sent {
		want, err := audit.Extend(last, event.Chain, []audit.Event{event})
		if err != nil || event.Link != want || event.Subject != fmt.Sprint(i+1) {
			n.t.Fatalf("event %d is %s with the link %+v, want %+v: %v", i+1, event.Subject, event.Link, want, err)
		}
		last = event.Link
	}
}

func TestAFullDiskLosesNoEventThroughRestarts(t *testing.T) {
	n := newNode(t)
	n.add(1)
	n.disk.Fill()
	n.add(3)
	n.restart()
	n.add(1)
	n.drain(3, func() {})
	n.restart()
	n.wantAll()

	t.Log("The chain goes on from an event that never had a file.")
	n.restart()
	n.add(2)
	n.disk.Free()
	n.add(1)
	n.restart()
	n.wantAll()
}

func TestEventsKeepTheirOrderWhenRoomReturnsDuringADrain(t *testing.T) {
	n := newNode(t)
	n.disk.Fill()
	n.add(3)
	n.drain(3, func() {
		n.disk.Free()
		n.add(1)
		n.disk.Fill()
		n.add(1)
	})
	n.restart()
	n.wantAll()
}

func TestTheReserveIsUsedAgainOnceItsEventsAreSent(t *testing.T) {
	n := newNode(t)
	n.disk.Fill()
	for range 30 {
		if err := n.next(strings.Repeat("x", 100<<10)); err != nil {
			t.Fatal(err)
		}
		n.restart()
		n.wantAll()
	}
}

func TestEventsBeyondTheReserveWaitInMemory(t *testing.T) {
	for name, then := range map[string]func(*node){
		"and are sent from there": func(*node) {},
		"and get files once there is room": func(n *node) {
			n.disk.Free()
			n.drain(0, nil)
			n.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.disk.Fill()
			var err error
			for range 15 {
				err = n.next(strings.Repeat("x", 100<<10))
			}
			if err == nil || !strings.Contains(err.Error(), "only in memory") {
				t.Errorf("an event that is not on disk gave %v", err)
			}
			then(n)
			n.wantAll()
		})
	}
}
