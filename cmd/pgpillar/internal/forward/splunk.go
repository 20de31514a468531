package forward

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	collectorPath  = "/services/collector"
	requestTimeout = time.Minute
	// indexTimeout is how long a batch may take to be indexed before it counts as lost.
	indexTimeout  = 5 * time.Minute
	maxAckWait    = 10 * time.Second
	maxAnswerSize = 64 << 10
)

type splunk struct {
	collector, tokenFile string
	files                mtls.Files

	client         *http.Client
	token, channel string
}

// splunkAnswer is what any of the collector's endpoints says.
type splunkAnswer struct {
	Text  string          `json:"text"`
	Code  *int            `json:"code"`
	AckID *uint64         `json:"ackId"`
	Acks  map[uint64]bool `json:"acks"`
}

// NewSplunk returns a sink that posts to an HTTP Event Collector.
func NewSplunk(address, tokenFile string, files mtls.Files) (Sink, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "https" || base.Hostname() == "" || base.User != nil || strings.ContainsAny(address, "?#") {
		// The address is not repeated, as it may hold a token.
		return nil, errors.New("the Splunk address must be like https://splunk.example.com:8088, with no user or query")
	}
	base.Path, _, _ = strings.Cut(base.Path, collectorPath)
	s := &splunk{collector: base.JoinPath(collectorPath).String(), tokenFile: tokenFile, files: files}
	return s, s.open()
}

// open reads the files and starts a new channel, so that an old acknowledgement cannot be mistaken for a new one.
func (s *splunk) open() error {
	text, err := os.ReadFile(s.tokenFile)
	if err != nil {
		return err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return fmt.Errorf("%s must hold the collector's token and nothing else", s.tokenFile)
	}
	config, err := clientTLS(s.files)
	if err != nil {
		return err
	}
	// A load balancer's cookie sends the query about a batch to the indexer that got the batch.
	jar, err := cookiejar.New(nil)
	s.token, s.channel, s.client = words[0], uuid.NewString(), &http.Client{
		Transport: &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: maxAckWait},
		Jar:       jar,
		Timeout:   requestTimeout,
		// Following one could drop the body, or take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return err
}

func (s *splunk) deliver(ctx context.Context, records []record) error {
	if s.client == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	answer, err := s.post(ctx, "/event", envelopes(records))
	if err == nil && answer.AckID != nil {
		err = s.awaitIndexed(ctx, *answer.AckID)
	}
	if err != nil {
		s.client.CloseIdleConnections()
		s.client = nil
	}
	return err
}

// envelopes are put together as text, so that the stored JSON goes in unchanged.
func envelopes(records []record) []byte {
	var out bytes.Buffer
	quoter := json.NewEncoder(&out)
	quoter.SetEscapeHTML(false)
	for _, r := range records {
		out.WriteString(`{"source":"pgpillar",`)
		if at := r.event.Time.UnixMilli(); at > 0 {
			fmt.Fprintf(&out, `"time":%d.%03d,`, at/1000, at%1000)
		}
		if json.Valid(r.body) {
			fmt.Fprintf(&out, `"sourcetype":"pgpillar:audit","event":%s`, r.body)
		} else {
			out.WriteString(`"sourcetype":"pgpillar:cef","event":`)
			_ = quoter.Encode(string(r.body)) // A string into a buffer cannot fail.
		}
		out.WriteString("}\n")
	}
	return out.Bytes()
}

func (s *splunk) awaitIndexed(ctx context.Context, id uint64) error {
	deadline := time.Now().Add(indexTimeout)
	waits := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: maxAckWait}
	for wait := waits.NextBackOff(); time.Now().Before(deadline); wait = waits.NextBackOff() {
		program.Feed()
		daemon.Sleep(ctx, wait)
		answer, err := s.post(ctx, "/ack", fmt.Appendf(nil, `{"acks":[%d]}`, id))
		if err != nil || answer.Acks[id] {
			return err
		}
	}
	return fmt.Errorf("%s took a batch and did not index it within %s; behind a load balancer, sessions must be sticky", s.collector, indexTimeout)
}

func (s *splunk) post(ctx context.Context, endpoint string, body []byte) (answer splunkAnswer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.collector+endpoint, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Splunk "+s.token)
	request.Header.Set("X-Splunk-Request-Channel", s.channel)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	// A page from a proxy does not confirm delivery, even with status 200.
	understood := json.NewDecoder(io.LimitReader(response.Body, maxAnswerSize)).Decode(&answer) == nil && (answer.Code != nil || answer.Acks != nil)
	if response.StatusCode == http.StatusOK && understood {
		return answer, nil
	}
	said := strings.ReplaceAll(answer.Text, s.token, "(the token)")
	return answer, fmt.Errorf("%s answered %d %.200q; %s", request.URL, response.StatusCode, said, s.advice(response.StatusCode, understood))
}

func (s *splunk) advice(status int, understood bool) string {
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return "raise max_content_length in its limits.conf"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return "it is busy or down"
	case !understood || status == http.StatusNotFound:
		return "check that this is the address of an HTTP Event Collector"
	}
	return "check the token in " + s.tokenFile + ", and that it is enabled and has a default index"
}
