package jinja

// Value is a value of a template. Callers build None, Bool, Int, Float, String,
// *List and *Dict; the other kinds never leave a render.
type Value interface {
	// kind names the type in messages, with its article.
	kind() string
}

// None is Python's None, and YAML's null.
type None struct{}

// Bool is Python's bool, which also counts as the integer 0 or 1.
type Bool bool

// Int is Python's int, as far as 64 bits go.
type Int int64

// Float is Python's float.
type Float float64

// String is Python's str, in UTF-8.
type String string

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
