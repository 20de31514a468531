package store

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// The tables of tokens, by identity, and of requests, by their Name.
const (
	TokenTable   = "token"
	RequestTable = "request"
)

// Token is a join token. Its key is not kept.
type Token struct {
	Identity mtls.Identity `json:"identity"`
	// Fingerprint is that of its certificate.
	Fingerprint string    `json:"fingerprint"`
	Expires     time.Time `json:"expires"`
	By          string    `json:"by"`
	// Left is how many more keys may be presented with it.
	Left   int  `json:"left"`
	Accept bool `json:"accept,omitempty"`
}

// Request is a key that is pending, rejected or denied.
type Request struct {
	Enrolment Enrolment          `json:"enrolment"`
	State     enrolment.KeyState `json:"state"`
	Expires   time.Time          `json:"expires,omitzero"`
	// Restored is an operator's or a SIEM's key that was enrolled in a backup. It waits with no end.
	Restored bool `json:"restored,omitempty"`
}

// Name is what it is kept by.
func (r Request) Name() string { return r.Enrolment.Identity.String() + " " + r.Enrolment.Fingerprint }
