package testbed

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Collector stands in for Splunk's HTTP Event Collector, which cannot run in the
// tests. With acknowledgement, it indexes a batch only when asked about it for the second time.
type Collector struct {
	URL, CAFile, Token string

	acknowledges bool
	mu           sync.Mutex
	queued       map[string][]*collected
	indexed      string
}

type collected struct {
	lines string
	asked int
}

// StartCollector serves on loopback until the test ends.
func StartCollector(t testing.TB, acknowledges bool) *Collector {
	t.Helper()
	c := &Collector{CAFile: filepath.Join(t.TempDir(), "ca.pem"), Token: rand.Text(), acknowledges: acknowledges, queued: map[string][]*collected{}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "indexer", Value: "1"})
		status, answer := c.answer(r)
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	if err := mtls.WriteCertificate(c.CAFile, server.Certificate().Raw); err != nil {
		t.Fatal(err)
	}
	c.URL = server.URL
	return c
}

// Indexed is the JSON of each event, one a line.
func (c *Collector) Indexed() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.indexed
}

func (c *Collector) answer(r *http.Request) (int, string) {
	body, _ := io.ReadAll(r.Body)
	channel := r.Header.Get("X-Splunk-Request-Channel")
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case r.Header.Get("Authorization") != "Splunk "+c.Token:
		return http.StatusForbidden, `{"text":"Invalid token","code":4}`
	case len(body) > 1_000_000:
		return http.StatusRequestEntityTooLarge, "<html></html>"
	case c.acknowledges && uuid.Validate(channel) != nil:
		return http.StatusBadRequest, `{"text":"Data channel is missing","code":10}`
	case r.URL.Path == "/services/collector/event":
		return c.take(channel, body)
	case r.URL.Path != "/services/collector/ack":
		return http.StatusNotFound, `{"text":"Not found","code":404}`
	case !c.acknowledges || len(r.Cookies()) == 0:
		return http.StatusBadRequest, `{"text":"ACK is disabled","code":14}`
	}
	return http.StatusOK, c.confirm(channel, body)
}

func (c *Collector) take(channel string, body []byte) (int, string) {
	var lines string
	for decoder := json.NewDecoder(bytes.NewReader(body)); decoder.More(); {
		var envelope struct {
			Source, Sourcetype string
			Time               float64
			Event              json.RawMessage
		}
		if decoder.DisallowUnknownFields(); decoder.Decode(&envelope) != nil || envelope.Event == nil {
			return http.StatusBadRequest, `{"text":"Invalid data format","code":6}`
		}
		lines += string(envelope.Event) + "\n"
	}
	if !c.acknowledges {
		c.indexed += lines
		return http.StatusOK, `{"text":"Success","code":0}`
	}
	c.queued[channel] = append(c.queued[channel], &collected{lines: lines})
	return http.StatusOK, fmt.Sprintf(`{"text":"Success","code":0,"ackId":%d}`, len(c.queued[channel])-1)
}

func (c *Collector) confirm(channel string, body []byte) string {
	var question struct{ Acks []int }
	_ = json.Unmarshal(body, &question)
	acks := map[int]bool{}
	for _, id := range question.Acks {
		if acks[id] = false; id < len(c.queued[channel]) {
			batch := c.queued[channel][id]
			if batch.asked++; batch.asked == 2 {
				c.indexed, acks[id] = c.indexed+batch.lines, true
			}
		}
	}
	text, _ := json.Marshal(acks)
	return fmt.Sprintf(`{"acks":%s}`, text)
}
