package audit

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
}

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
