package jinja

// builtinGlobal returns a new value of a global that every template has, or nil.
func builtinGlobal(name string) Value {
	switch name {
	case "salt":
		return &saltModule{}
	case "pillar", "grains", "opts":
		return NewDict()
	case "range":
		return newBuiltin(rangeFunction)
	case "dict", "odict":
		return newBuiltin(func(c *call) Value { return c.fill(c.newDict()) })
	case "namespace":
		return newBuiltin(func(c *call) Value { return &namespace{c.fill(c.newDict())} })
	case "cycler":
		return newBuiltin(newCycler)
	case "joiner":
		return newBuiltin(newJoiner)
	case "ifelse":
		return newBuiltin(matchIfElse)
	case "raise":
		return newBuiltin(func(c *call) Value {
			message := c.str(c.required("msg"))
			c.fail("the template raised %q", message[:min(len(message), maxPath)])
			return nil
		})
	case "lipsum", "show_full_context":
		return newBuiltin(nil)
	}
	return nil
}

// namespace holds attributes that "set" can change from within a loop.
type namespace struct{ fields *Dict }

func (*namespace) kind() string { return "a namespace" }

func rangeFunction(c *call) Value {
	bounds := []int64{0, 0, 1}
	given := c.rest()
	if len(given) < 1 || len(given) > 3 {
		c.fail("range takes one to three integers")
	}
	for i, v := range given {
		n, ok := integer(v)
		if !ok {
			c.mustBe(v, "each argument", "an integer")
		}
		bounds[choose(len(given) == 1, 1, i)] = n
	}
	next, stop, step := bounds[0], bounds[1], bounds[2]
	if step == 0 {
		c.fail("the step of a range cannot be 0")
	}
	var items []Value
	for step > 0 && next < stop || step < 0 && next > stop {
		if len(items) == maxRange {
			c.fail("a range has more than %d items", maxRange)
		}
		items = append(items, Int(next))
		next = int64(c.intArithmetic("+", next, step).(Int))
	}
	c.allocateItems(len(items))
	return &numbers{items}
}

type cycler struct {
	items []Value
	at    int
}

func (*cycler) kind() string { return "a cycler" }

func newCycler(c *call) Value {
	if len(c.args) == 0 {
		c.fail("cycler needs something to cycle through")
	}
	return &cycler{items: c.rest()}
}

func (y *cycler) attribute(r *run, name string) Value {
	switch name {
	case "current":
		return y.items[y.at]
	case "reset":
		return r.bound(procedure(func(*call) { y.at = 0 }))
	case "next":
		return r.bound(func(*call) Value {
			current := y.items[y.at]
			y.at = (y.at + 1) % len(y.items)
			return current
		})
	}
	return nil
}

func newJoiner(c *call) Value {
	separator := c.optional("sep", String(", "))
	var next Value = String("")
	return newBuiltin(func(*call) Value {
		current := next
		next = separator
		return current
	})
}
