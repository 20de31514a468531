package store

import "github.com/pgpillar/pgpillar/pkg/mtls"

// Consumer says through which of the trail's consumers a SIEM reads. It is kept by identity and
// outlasts the key, so that a new key for the same identity goes on where the old one stopped.
type Consumer struct {
	Identity mtls.Identity `json:"identity"`
	Name     string        `json:"name"`
}
