package wire

// Approval is who must agree to a change, and who has.
type Approval struct {
	// Content identifies what is approved. It changes whenever that does.
	Content string `json:"content,omitempty"`
	// Authors cannot approve. They are not known for a revision that is not merged.
	Authors []string `json:"authors"`
	Seats   []Seat   `json:"seats"`
}

// Seat is one approval that a change needs.
type Seat struct {
	// Name is an approver group, or "champion of TEAM".
	Name string `json:"name"`
	// Eligible are those who may fill it.
	Eligible []string `json:"eligible"`
	// FilledBy is empty while the seat is open.
	FilledBy []string `json:"filled_by,omitempty"`
}
