package store

import (
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Master is the record of the master itself.
type Master struct {
	Format int   `json:"format"`
	Epoch  int64 `json:"epoch"`
	// Head is the last commit that was accepted as the branch's head.
	Head string `json:"head,omitempty"`
	// Rules is the latest commit that has the accepted rules, and RulesDigest their digest.
	Rules       string `json:"rules,omitempty"`
	RulesDigest string `json:"rules_digest,omitempty"`
}

// Release describes a cluster's current release.
type Release struct {
	Generation bundle.Generation `json:"generation"`
	// Digest is a keyed hash of the content, to tell whether another differs.
	Digest  string        `json:"digest"`
	Commit  string        `json:"commit"`
	Author  string        `json:"author"`
	Actor   string        `json:"actor"`
	Trigger audit.Trigger `json:"trigger"`
	// LastGood is the commit to make the release from again. It is later than
	// Commit if, say, the same secrets have since been encrypted to a new key.
	LastGood string `json:"last_good"`
	// Listed says that the commit had a fleet.yaml.
	Listed bool `json:"listed"`
	// Generated says, by user, where in Vault a generated password is kept.
	Generated map[string]string `json:"generated,omitempty"`
	// Left says, by user, where its earlier generated passwords are.
	Left map[string][]string `json:"left,omitempty"`

	// State is a keyed hash of the desired state with its secrets as references, which is what people approve.
	State   string          `json:"state,omitempty"`
	Destroy []states.Object `json:"destroy,omitempty"`
}

// Consent is what people have agreed to, for a cluster or for the rules.
type Consent struct {
	// State is what was agreed to. When it changes, all goes but the overrides that a release has used.
	State     string     `json:"state,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	Overrides []Override `json:"overrides,omitempty"`
	// Excepted is a keyed hash of the exceptions whose use was last recorded.
	Excepted string `json:"excepted,omitempty"`
}

// Approval counts while its certificate is enrolled. Its signature is in the audit trail.
type Approval struct {
	Operator    string `json:"operator"`
	Fingerprint string `json:"fingerprint"`
	Content     string `json:"content"`
}

// Override lifts one finding, for as long as each release has it.
type Override struct {
	// Finding is a keyed hash of the finding and of what it is about.
	Finding string `json:"finding"`
	protocol.Waiver
	Released bool `json:"released,omitempty"`
}

// Vouch names the authors of a commit as platform approvers stated them. It is only ever added to.
type Vouch struct {
	Commit  string   `json:"commit"`
	Authors []string `json:"authors"`
	By      []string `json:"by"`
}
