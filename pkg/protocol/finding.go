package protocol

import (
	"cmp"
	"fmt"
	"time"
)

// Level says what a finding does.
type Level string

// The levels of a policy.
const (
	// Advisory warns.
	Advisory Level = "advisory"
	// SoftMandatory blocks until an authorised operator overrides it.
	SoftMandatory Level = "soft-mandatory"
	// HardMandatory blocks.
	HardMandatory Level = "hard-mandatory"
)

// Place is a line of a file in the pillar repository. Either part may be unknown.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Compare orders places as they stand in the files.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// Finding is one denial by one policy.
type Finding struct {
	Policy string `json:"policy"`
	Level  Level  `json:"level"`
	// Address is that of the resource, if the policy names one.
	Address string `json:"address,omitempty"`
	Message string `json:"message"`
	Place
	// Exception is the entry of policy.yaml, and Override the operator's word, that lets it pass.
	Exception *Waiver `json:"exception,omitempty"`
	Override  *Waiver `json:"override,omitempty"`
	// Observed lets it pass because the cluster is in observe mode.
	Observed bool `json:"observed,omitempty"`
}

// Waiver says who is responsible for letting a finding pass, and why.
type Waiver struct {
	Owner   string    `json:"owner"`
	Reason  string    `json:"reason"`
	Expires time.Time `json:"expires,omitzero"`
}

// Blocks tells whether the finding blocks a release.
func (f Finding) Blocks() bool {
	return f.Level != Advisory && f.Exception == nil && f.Override == nil && !f.Observed
}

// String is the finding as one message: where, what, and by which policy.
func (f Finding) String() string {
	switch {
	case f.Line > 0:
		return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Text())
	case f.File != "":
		return f.File + ": " + f.Text()
	}
	return f.Text()
}

// Text is String without the place.
func (f Finding) Text() string {
	var waived string
	if w := f.Exception; w != nil {
		waived = fmt.Sprintf("; excepted by %s until %s: %s", w.Owner, w.Expires.Format(time.DateOnly), w.Reason)
	} else if w := f.Override; w != nil {
		waived = fmt.Sprintf("; overridden by %s: %s", w.Owner, w.Reason)
	} else if f.Observed && f.Level != Advisory {
		waived = "; it will block once the cluster leaves observe mode"
	}
	return fmt.Sprintf("%s (policy %s, %s%s)", f.Message, f.Policy, f.Level, waived)
}

// Fault is an error or a warning about the files, with its place apart from its text.
type Fault struct {
	Place
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

// SameAs tells whether two findings say the same about the same resource.
func (f Finding) SameAs(other Finding) bool {
	return f.Policy == other.Policy && f.Address == other.Address && f.Message == other.Message
}
