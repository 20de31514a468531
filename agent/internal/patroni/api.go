package patroni

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	askTimeout = 2 * time.Second
	maxAnswer  = 1 << 20
)

// State is what Patroni says of its node.
type State struct {
	// Role is "primary" also where Patroni says "master".
	Role, State string
	// Timeline is 0 when Patroni does not know it.
	Timeline int
	Paused   bool
	Leads    bool
	// Why tells people why the node does not lead.
	Why string
	// MayLead is true in place of Leads where Patroni cannot tell whether this primary is the leader.
	MayLead bool
}

// findAPI goes by restapi.listen, as connect_address can be a name that moves between nodes.
// Patroni asks for restapi.authentication only on requests that change something; see ReplaceHBA.
func (m *Member) findAPI(c *config, s Settings) (err error) {
	if m.api, err = apiURL(c, s.URL); err != nil {
		return err
	}
	transport := &http.Transport{}
	if m.api.Scheme == "https" {
		if transport.TLSClientConfig, err = newTrust(c, s, m.api.Hostname()).config(); err != nil {
			return err
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	m.client = &http.Client{Transport: transport, Timeout: askTimeout, CheckRedirect: stay}
	return nil
}

func apiURL(c *config, override string) (*url.URL, error) {
	if override != "" {
		api, err := url.Parse(override)
		if err != nil || api.Host == "" || api.Scheme != "http" && api.Scheme != "https" {
			return nil, errors.New("patroni.url must look like http://127.0.0.1:8008, or the same with https")
		}
		return api, nil
	}
	listen := c.get("restapi.listen")
	if listen == "" {
		return nil, c.lacks("restapi.listen")
	}
	host, port, err := localAddress(listen, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: restapi.listen: %w", c.source, err)
	}
	api := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(port))}
	if c.get("restapi.certfile") != "" {
		api.Scheme = "https"
	}
	return api, nil
}

// Ask finds out whether this node leads now. After an error, nothing is known.
func (m *Member) Ask(ctx context.Context) (State, error) {
	status, answer, err := m.primary(ctx)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return State{}, fmt.Errorf("no answer from Patroni at %s: %w", m.api.Redacted(), err)
	}
	if answer.Role == "master" {
		answer.Role = "primary"
	}
	why := m.whyNot(status, answer)
	return State{Role: answer.Role, State: answer.State, Timeline: answer.Timeline, Paused: answer.Pause, Leads: why == "", Why: why, MayLead: why == whyUnsure}, nil
}

// whyUnsure is for the one case in which Patroni answers 200 on every primary, also on one that has been replaced.
const whyUnsure = "Patroni is paused and cannot see the leader lock in its DCS, so it cannot tell whether this primary leads; only locks and expiry are carried out"

type answer struct {
	Role, State string
	Timeline    int
	Pause       bool
	// Unlocked is true if no member holds the leader lock, or the DCS cannot be read.
	Unlocked bool `json:"cluster_unlocked"`
	// Older versions give no name.
	Patroni struct{ Scope, Name label }
}

// label is a name, which is a number in JSON where it is one in patroni.yml.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = label(data)
	}
	return nil
}

func (m *Member) primary(ctx context.Context) (status int, a answer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.api.JoinPath("primary").String(), nil)
	if err != nil {
		return 0, a, err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return 0, a, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && (json.Unmarshal(body, &a) != nil || a.State == "") {
		err = fmt.Errorf("the answer, with status %d, is not Patroni's", response.StatusCode)
	}
	return response.StatusCode, a, err
}

func (m *Member) whyNot(status int, a answer) string {
	switch scope, name := string(a.Patroni.Scope), string(a.Patroni.Name); {
	case scope != "" && scope != m.Scope:
		return fmt.Sprintf("the Patroni at %s belongs to cluster %q, not to %q", m.api.Redacted(), scope, m.Scope)
	case name != "" && name != m.Name:
		return fmt.Sprintf("the Patroni at %s is member %q, not %q", m.api.Redacted(), name, m.Name)
	case a.Role == "standby_leader":
		return "this is a standby cluster, which gets its changes from the cluster that it follows"
	case a.State != "running":
		return fmt.Sprintf("Patroni says that PostgreSQL's state is %q", a.State)
	case status == http.StatusOK && a.Role == "primary" && a.Pause && a.Unlocked:
		return whyUnsure
	case status == http.StatusOK && a.Role == "primary":
		return ""
	case status == http.StatusOK:
		return "Patroni has not finished promoting this node"
	case a.Role == "primary":
		return "PostgreSQL takes writes, but Patroni does not hold the leader lock"
	}
	return "this node is a replica"
}
