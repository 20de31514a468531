package jinja

import (
	"slices"
	"strconv"
)

// function is a filter, test, method or global. It takes its arguments from the
// call in their order; the value before a filter or test is the first.
type function func(*call) Value

// builtin is a function as a value. Unlike a func, its pointer can be compared.
type builtin struct{ function function }

func (*builtin) kind() string { return "a function" }

func newBuiltin(f function) Value { return &builtin{f} }

// bound pays for a function that an expression makes anew each time.
func (r *run) bound(f function) Value {
	r.allocate(objectBytes)
	return newBuiltin(f)
}

// call holds the arguments that a function has not yet taken.
type call struct {
	*run
	// name is what messages call the function.
	name     string
	args     []Value
	keywords []keyword
}

type keyword struct {
	name  string
	value Value
}

func (c *call) findKeyword(name string) int {
	c.step(len(c.keywords) * (1 + len(name)/64) / 4)
	return slices.IndexFunc(c.keywords, func(k keyword) bool { return k.name == name })
}

func (c *call) addKeyword(name string, v Value) {
	if c.findKeyword(name) >= 0 {
		c.fail("%s got the argument %s twice", c.name, shown(name))
	}
	c.keywords = append(c.keywords, keyword{name, v})
}

// shown quotes a name that a template may have computed.
func shown(name string) string { return strconv.Quote(name[:min(len(name), maxName)]) }

// apply runs f, which is nil for a function that we do not have.
func (c *call) apply(f function) Value {
	if f == nil {
		c.refuse("%s", c.name)
	}
	c.step(2)
	// What a call returns may keep its arguments alive, or be a small object itself.
	c.allocate(itemBytes * (1 + len(c.args) + len(c.keywords)))
	v := f(c)
	c.finish()
	return v
}

func (c *call) invoke(callee Value) Value {
	switch f := callee.(type) {
	case *builtin:
		return c.apply(f.function)
	case *macro:
		return c.apply(f.call)
	case *loop:
		return c.apply(f.recurse)
	}
	c.wrongKind(callee, "%s is %s, which cannot be called", c.name, callee.kind())
	return nil
}

// finish fails if an argument was not taken.
func (c *call) finish() {
	if len(c.args) > 0 {
		c.fail("%s got more arguments than it takes", c.name)
	}
	if len(c.keywords) > 0 {
		c.fail("%s got the argument %s, which is given twice or is not supported", c.name, shown(c.keywords[0].name))
	}
}

// keyword takes an argument that can only be given by name.
func (c *call) keyword(name string, fallback Value) Value {
	i := c.findKeyword(name)
	if i < 0 {
		return fallback
	}
	v := c.keywords[i].value
	c.keywords = slices.Delete(c.keywords, i, i+1)
	return v
}

func (c *call) optional(name string, fallback Value) Value {
	if len(c.args) == 0 {
		return c.keyword(name, fallback)
	}
	v := c.args[0]
	c.args = c.args[1:]
	return v
}

// nullable takes an optional argument, and is nil if that is omitted or none.
func (c *call) nullable(name string) Value {
	if v := c.optional(name, nil); v != (None{}) {
		return v
	}
	return nil
}

func (c *call) required(name string) Value {
	v := c.optional(name, nil)
	if v == nil {
		c.fail("%s needs the argument %q", c.name, name)
	}
	return v
}

// subject takes the value before a filter or test.
func (c *call) subject() Value { return c.required("value") }

// subjectText takes that value as it would print.
func (c *call) subjectText() string { return c.inspect(String(c.str(c.subject()))) }

func (c *call) rest() []Value {
	rest := c.args
	c.args = nil
	return rest
}

func (c *call) restKeywords() *Dict {
	d := c.newDict()
	for _, k := range c.keywords {
		c.set(d, String(k.name), k.value)
	}
	c.keywords = nil
	return d
}

func (c *call) mustBe(v Value, name, wanted string) {
	c.wrongKind(v, "%s needs %s for %q, not %s", c.name, wanted, name, v.kind())
}

// asString accepts a string that may hold a secret, to be passed on as it is.
func (c *call) asString(v Value, name string) String {
	s, ok := v.(String)
	if !ok {
		c.mustBe(v, name, "a string")
	}
	return s
}

func (c *call) asText(v Value, name string) string { return c.inspect(c.asString(v, name)) }

// asInt clamps what it accepts, so that sums and products of counts cannot overflow.
func (c *call) asInt(v Value, name string) int {
	n, ok := integer(v)
	if !ok {
		c.mustBe(v, name, "an integer")
	}
	return clamp(n)
}

func clamp(n int64) int { return int(max(-1<<29, min(n, 1<<29))) }

func (c *call) asDict(v Value, name string) *Dict {
	d, ok := v.(*Dict)
	if !ok {
		c.mustBe(v, name, "a dict")
	}
	return d
}

func (c *call) text(name string) string { return c.asText(c.required(name), name) }
func (c *call) dict(name string) *Dict  { return c.asDict(c.required(name), name) }
func (c *call) count(name string) int   { return c.asInt(c.required(name), name) }

func (c *call) optionalText(name, fallback string) string {
	return c.asText(c.optional(name, String(fallback)), name)
}

func (c *call) optionalCount(name string, fallback int) int {
	return c.asInt(c.optional(name, Int(fallback)), name)
}

func (c *call) flag(name string, fallback bool) bool {
	return c.truth(c.optional(name, Bool(fallback)))
}

// inspect gives the text of a string to code that looks into it or changes it.
// Done to a placeholder, that would quietly give a wrong password.
func (r *run) inspect(s String) string {
	r.scan(len(s))
	if HasReference(string(s)) {
		r.fail("a secret from Vault can be passed on and printed, but not examined or changed")
	}
	return string(s)
}
