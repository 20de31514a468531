package audit

import (
	"fmt"
	"strings"
)

// Change is one team's part of a release.
type Change struct {
	// Team is empty for the platform's resources.
	Team    string   `json:"team"`
	Commits []Commit `json:"commits"`
	// The rest is set where approvals are needed.
	Authors   []string          `json:"authors,omitempty"`
	Approvers []string          `json:"approvers,omitempty"`
	Reasons   map[string]string `json:"reasons,omitempty"`
	Content   string            `json:"content,omitempty"`
	// State is, for a change that is held back, its word in `status` or Rejection. After a run it is Applied, Partial or "failed".
	// Needs are the open seats with who may fill them, and Problem is the first reason why it is held back.
	State   string   `json:"state,omitempty"`
	Needs   []string `json:"needs,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// The states of a Change that `status` does not have.
const (
	Rejection = "rejected"
	Applied   = "applied"
	// Partial is applied, except for users whose secrets cannot be read.
	Partial = "partly applied"
)

// Commit is one that made a change.
type Commit struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Author is git's field, which proves nothing. Authors were established by the forge, a signature or a vouch.
	Author  string   `json:"author,omitempty"`
	Authors []string `json:"authors,omitempty"`
	Ticket  string   `json:"ticket,omitempty"`
	// URL is that of the pull request.
	URL string `json:"url,omitempty"`
}

// String is the start of the hash, the subject and the ticket.
func (c Commit) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%.8s %s", c.Commit, c.Subject))
	if !strings.Contains(c.Subject, c.Ticket) {
		text += " [" + c.Ticket + "]"
	}
	return text
}

// Excerpt makes text from git fit for an event: short, valid UTF-8, and without the zero byte that PostgreSQL cannot store.
func Excerpt(text string) string {
	return fmt.Sprintf("%.200s", strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD"))
}
