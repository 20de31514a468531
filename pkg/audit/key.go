package audit

// The types of event about enrolment, besides KeyIssued and KeyDeleted.
const (
	// TokenIssued is a new join token.
	TokenIssued Type = "pgpillar.key.token.v1"
	// KeyRequested is a node asking to join. A second key for a known name is refused.
	KeyRequested Type = "pgpillar.key.requested.v1"
	// KeyRejected is an admin turning such a request down.
	KeyRejected Type = "pgpillar.key.rejected.v1"
	// KeyRenewed is a new certificate for a key that is enrolled.
	KeyRenewed Type = "pgpillar.key.renewed.v1"
	// RolledOver is a step in replacing the authority and the signing key.
	RolledOver Type = "pgpillar.key.rollover.v1"
)
