package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// maxListed is how many details a message has, and how many names of a list a chat shows.
const maxListed = 10

// message is one notification, and the data of its CloudEvent.
type message struct {
	Kind     Kind          `json:"kind"`
	Title    string        `json:"title"`
	Clusters []string      `json:"clusters"`
	Teams    []string      `json:"teams"`
	Commit   *audit.Commit `json:"commit,omitempty"`
	Details  []string      `json:"details,omitempty"`
	// Needs says who must act, and Command with what.
	Needs   []string `json:"needs,omitempty"`
	Command string   `json:"command"`

	time time.Time
	// keys identify what it says, so that none of that is sent again.
	keys []string
}

func (m *message) add(n notice, key string) {
	if m.keys == nil {
		m.Kind, m.Title, m.Command, m.time, m.Clusters, m.Teams = n.kind, n.title, n.command, n.time, []string{}, []string{}
	}
	if n.commit.Commit != "" {
		m.Commit = &n.commit
	}
	insert := func(list *[]string, item string) {
		if i, found := slices.BinarySearch(*list, item); !found && item != "" {
			*list = slices.Insert(*list, i, item)
		}
	}
	insert(&m.keys, key)
	insert(&m.Clusters, n.cluster)
	insert(&m.Teams, n.team)
	if len(m.Details) < maxListed {
		insert(&m.Details, fmt.Sprintf("%.300s", n.detail))
	}
	m.Needs = states.Union(m.Needs, n.needs)
}

var plainCluster = regexp.MustCompile(`^\w[\w.-]*$`)

// finish puts the cluster into the command. Without a target, approve lists all that waits, and the others take every cluster.
func (m *message) finish() {
	if len(m.Clusters) == 1 && plainCluster.MatchString(m.Clusters[0]) {
		m.Command = strings.Replace(m.Command, "%s", m.Clusters[0], 1)
	}
	m.Command = strings.NewReplacer(" --cluster %s", "", "history %s", "history '*'", " %s", "").Replace(m.Command)
}

// id is the same each time that a message is sent.
func (m *message) id() string { return keyOf(m.keys...) }

func keyOf(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// encode gives the body of the request, and its headers.
func (m *message) encode(format string, key secret.Text) ([]byte, http.Header, error) {
	if format == formatSlack {
		body, err := json.Marshal(struct {
			Text string `json:"text"`
		}{m.chatText()})
		return body, http.Header{"Content-Type": {"application/json"}}, err
	}
	body, err := json.Marshal(struct {
		SpecVersion     string    `json:"specversion"`
		ID              string    `json:"id"`
		Source          string    `json:"source"`
		Type            string    `json:"type"`
		Time            time.Time `json:"time"`
		DataContentType string    `json:"datacontenttype"`
		Data            *message  `json:"data"`
	}{"1.0", m.id(), audit.MasterSource, "pgpillar.notify." + string(m.Kind) + ".v1", m.time, "application/json", m})
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write(body)
	return body, http.Header{"Content-Type": {"application/cloudevents+json"}, "Pgpillar-Signature": {"sha256=" + hex.EncodeToString(mac.Sum(nil))}}, err
}

func (m *message) chatText() string {
	lines := []string{"pgpillar: " + m.Title}
	list := func(label string, items []string) {
		var shown []string
		for _, item := range items[:min(len(items), maxListed)] {
			shown = append(shown, literal(item))
		}
		if more := len(items) - len(shown); more > 0 {
			shown = append(shown, fmt.Sprintf("and %d more", more))
		}
		if shown != nil {
			lines = append(lines, label+": "+strings.Join(shown, ", "))
		}
	}
	list("Clusters", m.Clusters)
	list("Teams", m.Teams)
	if m.Commit != nil {
		list("Commit", []string{m.Commit.String()})
	}
	list("Details", m.Details)
	list("Who must act", m.Needs)
	return strings.Join(append(lines, "Run: `"+m.Command+"`"), "\n")
}

// linkable matches where a chat would see a mention, a channel or an address.
var linkable = regexp.MustCompile(`[@#~]|:/|\.\pL`)

// literal puts users' text into a code span, where Mattermost makes no link or mention. Slack
// still does there, so its control characters are escaped, and a zero-width space breaks up the rest.
func literal(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
	text = linkable.ReplaceAllStringFunc(text, func(found string) string { return found[:1] + "\u200b" + found[1:] })
	return "`" + strings.NewReplacer("`", "'", "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text) + "`"
}
