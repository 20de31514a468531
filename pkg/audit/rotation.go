package audit

// The events of a rotation. Their subject is the user, and their role the login concerned.
const (
	// PasswordPending is a new password that is stored, and not yet published.
	PasswordPending Type = "pgpillar.password.pending.v1"
	// PasswordRotated is its publication.
	PasswordRotated Type = "pgpillar.password.rotated.v1"
	// PasswordRetired is the previous login being disabled.
	PasswordRetired Type = "pgpillar.password.retired.v1"
)

// BySchedule is a rotation that the pillar calls for.
const BySchedule Trigger = "schedule"
