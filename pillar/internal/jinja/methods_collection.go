package jinja

import "slices"

// sequenceMethod has what lists and tuples share.
func sequenceMethod(sequence Value, name string) function {
	switch name {
	case "index":
		return func(c *call) Value { return Int(c.indexIn(sequence)) }
	case "count":
		return func(c *call) Value {
			wanted, n := c.required("value"), 0
			for item := range c.each(sequence) {
				n += choose(c.equal(item, wanted), 1, 0)
			}
			return Int(n)
		}
	}
	return nil
}

func (c *call) indexIn(sequence Value) int {
	wanted := c.required("value")
	c.noBounds()
	i := slices.IndexFunc(c.elements(sequence), func(item Value) bool { return c.equal(item, wanted) })
	if i < 0 {
		c.fail("%s did not find the value", c.name)
	}
	return i
}

// procedure is a function that returns none.
func procedure(do func(*call)) function {
	return func(c *call) Value {
		do(c)
		return None{}
	}
}

func listMethod(l *List, name string) function {
	switch name {
	case "append":
		return procedure(func(c *call) { l.items = c.push(l.items, c.required("item")) })
	case "extend":
		return procedure(func(c *call) { c.extend(l, c.required("iterable")) })
	case "insert":
		return procedure(l.insert)
	case "remove":
		return procedure(func(c *call) { l.removeAt(c.run, c.indexIn(l)) })
	case "pop":
		return l.pop
	case "clear":
		return procedure(func(*call) { l.items = nil })
	case "reverse":
		return procedure(func(c *call) {
			c.scan(len(l.items))
			slices.Reverse(l.items)
		})
	case "sort":
		return procedure(func(c *call) { l.items = c.sorted(l, itself, c.truth(c.keyword("reverse", Bool(false)))) })
	case "copy":
		return func(c *call) Value { return &List{c.collect(l)} }
	}
	return sequenceMethod(l, name)
}

func (r *run) extend(l *List, more Value) {
	for _, item := range r.elements(more) {
		l.items = r.push(l.items, item)
	}
}

func (l *List) insert(c *call) {
	i, _ := position(int64(c.count("index")), len(l.items))
	i = max(0, min(i, len(l.items)))
	item := c.required("item")
	c.scan(len(l.items) - i)
	l.items = c.push(l.items, nil)
	copy(l.items[i+1:], l.items[i:])
	l.items[i] = item
}

// removeAt leaves the old last slot filled, as a slice taken earlier may still be read.
func (l *List) removeAt(r *run, i int) {
	r.scan(len(l.items) - i)
	l.items = append(l.items[:i], l.items[i+1:]...)
}

func (l *List) pop(c *call) Value {
	i, ok := position(int64(c.optionalCount("index", -1)), len(l.items))
	if !ok {
		c.fail("%s found no item at that index", c.name)
	}
	item := l.items[i]
	l.removeAt(c.run, i)
	return item
}

func dictMethod(d *Dict, name string) function {
	switch name {
	case "keys", "values", "items":
		return func(*call) Value { return &view{d, name} }
	case "get", "setdefault":
		return func(c *call) Value {
			key, fallback := c.required("key"), c.optional("default", None{})
			if v := c.get(d, key); v != nil {
				return v
			}
			if name == "setdefault" {
				c.set(d, key, fallback)
			}
			return fallback
		}
	case "update":
		return procedure(func(c *call) { c.fill(d) })
	case "pop":
		return d.pop
	case "clear":
		return procedure(func(*call) { *d = Dict{} })
	case "copy":
		return func(c *call) Value { return c.update(c.newDict(), d) }
	case "popitem", "fromkeys":
		return unsupported
	}
	return nil
}

func (d *Dict) pop(c *call) Value {
	i, fallback := d.find(c.mustHash(c.required("key"))), c.optional("default", nil)
	if i < 0 {
		if fallback == nil {
			c.fail("%s did not find the key, and has no default", c.name)
		}
		return fallback
	}
	v := d.entries[i].value
	c.remove(d, i)
	return v
}

// update sets in d the entries of a dict, or a list of pairs.
func (r *run) update(d *Dict, source Value) *Dict {
	if other, ok := source.(*Dict); ok {
		for _, e := range other.entries {
			r.set(d, e.key, e.value)
		}
		return d
	}
	for item := range r.each(source) {
		pair := r.elements(item)
		if len(pair) != 2 {
			r.fail("a dict is made of pairs, not of %s of length %d", item.kind(), len(pair))
		}
		r.set(d, pair[0], pair[1])
	}
	return d
}

// fill takes the arguments of dict() and of update.
func (c *call) fill(d *Dict) *Dict {
	if len(c.args) > 0 {
		c.update(d, c.defined(c.required("source")))
	}
	return c.update(d, c.restKeywords())
}
