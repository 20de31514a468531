package jinja

// Value is a value of a template. Callers build None, Bool, Int, Float, String,
// *List and *Dict; the other kinds never leave a render.
type Value interface {
	// kind names the type in messages, with its article.
	kind() string
}

// The scalar values.
type (
	None   struct{}
	Bool   bool
	Int    int64
	Float  float64
	String string
)

// List is Python's list.
type List struct{ items []Value }

// NewList returns a list that takes over items.
func NewList(items ...Value) *List { return &List{items} }

func (None) kind() string   { return "none" }
func (Bool) kind() string   { return "a boolean" }
func (Int) kind() string    { return "an integer" }
func (Float) kind() string  { return "a float" }
func (String) kind() string { return "a string" }
func (*List) kind() string  { return "a list" }
func (*Dict) kind() string  { return "a dict" }
