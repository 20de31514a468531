package wire

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/internal/compression"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func (e *exchange) newMaster() *Conn {
	return NewMasterConn(e.connect(), 1, func() bool { return true })
}

func list(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

func TestTheMasterRefusesRequestsThatAreTooLarge(t *testing.T) {
	t.Parallel()
	e := newExchange(t)
	var handled atomic.Int64
	master := e.newMaster()
	const publish Verb[[]audit.Event, struct{}] = "publish"
	publish.AllowLargeRequests(master)
	publish.Handle(master, func(context.Context, mtls.Identity, []audit.Event) (struct{}, error) {
		handled.Add(1)
		return struct{}{}, nil
	})
	e.listen(master, func() { handled.Add(1) })
	text := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	for _, c := range []struct{ verb, body, want string }{
		{string(echo), text(maxRequestSize), "limit of 256 KiB"},
		{string(echo), text(2 * maxWholeSize), "limit of 256 KiB"},
		{string(stillServing), text(2 * maxWholeSize), "limit of 256 KiB"},
		{string(publish), `[{"id":` + text(maxReportSize) + `}]`, "limit of 8 MiB"},
		{string(publish), list("{}", 250_000), "would take more than"},
	} {
		_, err := Verb[json.RawMessage, any](c.verb).Ask(t.Context(), e.agent, json.RawMessage(c.body))
		if !strings.Contains(fmt.Sprint(err), c.want) || handled.Load() > 0 {
			t.Fatalf("%s of %d bytes was handled %d times, with the error %v", c.verb, len(c.body), handled.Load(), err)
		}
	}
	if _, err := publish.Ask(t.Context(), e.agent, []audit.Event{{ID: strings.Repeat("x", 2*maxWholeSize)}}); err != nil || handled.Load() != 1 {
		t.Errorf("a large event gives %v", err)
	}
}

func TestTheMasterRefusesAnswersThatAreTooLarge(t *testing.T) {
	t.Parallel()
	e := newExchange(t)
	agent := newConn(e.connect(), up, down, mtls.Identity{Kind: mtls.Agent, Cluster: "b", Name: "n"})
	const small Verb[string, string] = "small"
	const large Verb[string, []audit.Event] = "large"
	small.Handle(agent, func(context.Context, mtls.Identity, string) (string, error) {
		return strings.Repeat("x", maxReportSize), nil
	})
	Verb[string, json.RawMessage](large).Handle(agent, func(_ context.Context, _ mtls.Identity, element string) (json.RawMessage, error) {
		return json.RawMessage(list(element, max(8, 3_000_000/len(element)))), nil
	})
	e.must(agent.Listen(t.Context()))
	master := e.newMaster()
	large.AllowLargeAnswers(master)
	e.listen(master, func() {})
	if text, err := small.Call(t.Context(), master, agent.self, ""); text != "" || !strings.Contains(fmt.Sprint(err), "limit of 8 MiB") {
		t.Errorf("a large answer gives %v", err)
	}
	if events, err := large.Call(t.Context(), master, agent.self, `{"id":"`+strings.Repeat("x", 1<<20+1)+`"}`); len(events) != 8 {
		t.Errorf("one that is allowed gives %v", err)
	}
	if events, err := large.Call(t.Context(), master, agent.self, "{}"); events != nil || !strings.Contains(fmt.Sprint(err), "would take more than") {
		t.Errorf("one that grows when it is decoded gives %v", err)
	}
}

func TestAChunkCannotBeAParcel(t *testing.T) {
	t.Parallel()
	e := newExchange(t)
	agent := newConn(e.connect(), up, down, mtls.Identity{Kind: mtls.Agent, Cluster: "b", Name: "n"})
	var chunks atomic.Int64
	fetchChunk.Handle(agent, func(context.Context, mtls.Identity, chunkRequest) (chunk, error) {
		chunks.Add(1)
		return chunk{Data: make([]byte, maxWholeSize)}, nil
	})
	e.must(agent.Listen(t.Context()))
	if _, err := e.master(1, func() {}).fetchChunks(t.Context(), agent.self, "any", compression.MaxSize); !strings.Contains(fmt.Sprint(err), "limit of 900 KiB") || chunks.Load() != 1 {
		t.Errorf("after %d chunks the error is %v", chunks.Load(), err)
	}
}

func TestTheDecodedSizeGoesByTheType(t *testing.T) {
	t.Parallel()
	type large struct{ Text [1000]byte }
	type embedded struct {
		List []large `json:"list"`
	}
	type message struct {
		embedded
		Numbers  []int
		Pointers []*large
		Map      map[string]large
	}
	for body, fits := range map[string]bool{
		`{"numbers":` + list("1", 100) + `}`:                      true,
		`{"unknown":` + list("{}", 100) + `}`:                     true,
		`{"list":` + list("{}", 5) + `}`:                          true,
		`{"list":` + list("{}", 100) + `}`:                        false,
		`{"L\u0049st":` + list("null", 100) + `}`:                 false,
		`{"pointers":` + list("{}", 100) + `}`:                    false,
		`{"map":{` + strings.Repeat(`"a":0,`, 100) + `"b":null}}`: false,
		`{"list":[`: false,
	} {
		if err := checkDecodedSize([]byte(body), reflect.TypeFor[message](), 20_000); (err == nil) != fits {
			t.Errorf("%.30s gives %v", body, err)
		}
	}
}

func TestParcelsThatNobodyCollectsPushOutOnlyTheirPeersOldest(t *testing.T) {
	t.Parallel()
	var p chunkedPayloads
	body, idle, other := make([]byte, maxUnread/8), mtls.Identity{Name: "idle"}, mtls.Identity{Name: "other"}
	rand.Read(body)
	others := p.keep(other, body)
	var ids []string
	for range 9 {
		ids = append(ids, p.keep(idle, body))
	}
	kept := func(peer mtls.Identity, id string) bool {
		_, err := p.chunk(t.Context(), peer, chunkRequest{id})
		return err == nil
	}
	if kept(idle, ids[0]) || !kept(idle, ids[7]) || !kept(idle, ids[8]) || !kept(other, others) {
		t.Errorf("the idle peer has %d parcels, and the other %d", len(p.unread[idle]), len(p.unread[other]))
	}
}

func TestRequestsOverTheLimitWaitAndHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	const requests, atOnce = 6, 2
	e, finish := newExchange(t), make(chan struct{})
	var started atomic.Int64
	master := e.newMaster()
	echo.Limit(master, atOnce)
	e.listen(master, func() {
		if started.Add(1) <= atOnce {
			<-finish
		}
	})
	var asking sync.WaitGroup
	for range requests {
		asking.Go(func() {
			if err := <-e.ask(); err != nil {
				t.Error(err)
			}
		})
	}
	slots := master.slots[string(echo)]
	testbed.Eventually(t, func() error {
		slots.mu.Lock()
		defer slots.mu.Unlock()
		if own := slots.peers[e.agent.self]; own == nil || own.users < requests || started.Load() < atOnce {
			return fmt.Errorf("not all %d requests have come", requests)
		}
		return nil
	})
	other := e.listen(newConn(e.connect(), up, down, mtls.Identity{Kind: mtls.Operator, Name: "other"}), func() {})
	if _, err := echo.Ask(t.Context(), other, ""); err != nil || started.Load() != atOnce+1 {
		t.Errorf("%d requests have started, and another peer's gives %v", started.Load(), err)
	}
	close(finish)
	asking.Wait()
}
