package jinja

import "slices"

func setFilter(name string) function {
	switch name {
	case "unique":
		return func(c *call) Value {
			v := c.subject()
			return c.distinct(c.collect(v), yieldsSet(v))
		}
	case "union", "intersect", "difference", "symmetric_difference":
		return func(c *call) Value { return c.combine(name, c.subject(), c.required("other")) }
	}
	return nil
}

// yieldsSet tells the inputs, those that Python can hash, for which Salt's filters give a set and not a list.
func yieldsSet(v Value) bool {
	switch v := v.(type) {
	case *List, *Dict, *set:
		return false
	case *view:
		return v.part == "values"
	}
	return true
}

// members answers "is it among these?" quickly, also for items that cannot be keys.
type members struct {
	hashed Dict
	others List
}

func (m *members) has(r *run, item Value) bool {
	if hash := r.hash(item); hash != nil {
		return m.hashed.find(hash) >= 0
	}
	return r.contains(&m.others, item)
}

func (m *members) add(r *run, item Value) {
	if r.hash(item) != nil {
		r.set(&m.hashed, item, None{})
	} else {
		m.others.items = r.push(m.others.items, item)
	}
}

// distinct drops the repeats from items, which it takes over.
func (r *run) distinct(items []Value, asSet bool) Value {
	var seen members
	items = slices.DeleteFunc(items, func(item Value) bool {
		if seen.has(r, item) {
			return true
		}
		seen.add(r, item)
		return false
	})
	if !asSet {
		return &List{items}
	}
	if len(seen.others.items) > 0 {
		r.fail(`a set cannot hold %s; add "| list" before the filter`, seen.others.items[0].kind())
	}
	return &set{items}
}

// among returns those of the items that are, or are not, in others.
func (r *run) among(items, others []Value, wanted bool) (kept []Value) {
	var known members
	for _, other := range others {
		known.add(r, other)
	}
	for _, item := range items {
		if known.has(r, item) == wanted {
			kept = r.push(kept, item)
		}
	}
	return kept
}

func (c *call) combine(operation string, a, b Value) Value {
	asSet := yieldsSet(a) && yieldsSet(b)
	switch b.(type) {
	case String, *iterator:
		// Salt would look for substrings, or use the generator up on the first item.
		c.fail(`%s with %s is not supported; give it a list`, c.name, b.kind())
	}
	x, y := c.collect(a), c.collect(b)
	switch operation {
	case "union":
		x = append(x, y...)
	case "symmetric_difference":
		x = append(c.among(x, y, false), c.among(y, x, false)...)
	default:
		x = c.among(x, y, operation == "intersect")
	}
	return c.distinct(x, asSet)
}
