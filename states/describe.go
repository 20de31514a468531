package states

// Description is a server as it is, in the terms of a pillar. It holds no password.
type Description struct {
	// Desired has one small grant for each role, schema and class, which the reader may fold.
	Desired Desired `json:"desired"`
	// Notes say what a pillar cannot express, and what was done about it.
	Notes []string `json:"notes,omitempty"`
}
