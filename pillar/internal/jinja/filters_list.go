package jinja

import (
	"slices"
	"strings"
)

func listFilter(name string) function {
	switch name {
	case "list":
		return func(c *call) Value { return &List{c.collect(c.subject())} }
	case "length", "count":
		return lengthFilter
	case "first":
		return func(c *call) Value { return c.orNoItem(c.next(c.iterate(c.subject())), name) }
	case "last":
		return lastFilter
	case "reverse":
		return reverseFilter
	case "join":
		return joinFilter
	case "sort":
		return sortFilter
	case "dictsort":
		return dictsortFilter
	case "sorted_ignorecase":
		return func(c *call) Value {
			return &List{c.sorted(c.subject(), func(v Value) Value { return c.lower(c.asText(v, "each item")) }, false)}
		}
	case "groupby":
		return groupbyFilter
	case "items":
		return itemsFilter
	case "min", "max":
		return func(c *call) Value { return c.extreme(choose(name == "min", "<", ">")) }
	case "sum":
		return sumFilter
	case "map":
		return mapFilter
	case "select", "reject", "selectattr", "rejectattr":
		return func(c *call) Value { return c.selection(name[0] == 's', strings.HasSuffix(name, "attr")) }
	case "batch":
		return batchFilter
	case "zip":
		return zipFilter
	case "sequence":
		return sequenceFilter
	}
	return nil
}

func lengthFilter(c *call) Value {
	v := c.subject()
	n, ok := c.size(v)
	if !ok {
		_, lazy := v.(*iterator)
		c.wrongKind(v, "%s has no length%s", v.kind(), choose(lazy, `; add "| list"`, ""))
	}
	return Int(n)
}

func (r *run) orNoItem(item Value, which string) Value {
	if item == nil {
		return r.undefined("the " + which + " item of an empty sequence")
	}
	return item
}

func lastFilter(c *call) Value {
	v := c.subject()
	switch v.(type) {
	case *iterator, *set:
		c.fail(`%s has no last item; add "| list"`, v.kind())
	}
	var last Value
	if items := c.elements(v); len(items) > 0 {
		last = items[len(items)-1]
	}
	return c.orNoItem(last, "last")
}

func reverseFilter(c *call) Value {
	v := c.subject()
	if _, ok := v.(String); ok {
		return c.slice(v, None{}, None{}, Int(-1))
	}
	items := c.collect(v)
	slices.Reverse(items)
	switch v.(type) {
	case *iterator, *set:
		return &List{items}
	}
	return overItems(&items)
}

func joinFilter(c *call) Value {
	items, separator, get := c.subject(), c.str(c.optional("d", String(""))), c.getter(c.nullable("attribute"), nil)
	return c.join(items, separator, func(v Value) string { return c.str(get(v)) })
}

// folding takes the argument case_sensitive, and returns what makes a key of a value.
func (c *call) folding() func(Value) Value {
	if c.flag("case_sensitive", false) {
		return itself
	}
	return func(v Value) Value {
		if s, ok := v.(String); ok {
			return c.lower(c.inspect(s))
		}
		return v
	}
}

func sortFilter(c *call) Value {
	items, reverse, fold := c.subject(), c.flag("reverse", false), c.folding()
	attribute := c.nullable("attribute")
	getters := []func(Value) Value{c.getter(attribute, nil)}
	if paths, ok := attribute.(String); ok {
		getters = nil
		for path := range strings.SplitSeq(string(paths), ",") {
			c.allocate(4 * objectBytes)
			getters = append(getters, c.getter(String(path), nil))
		}
	}
	return &List{c.sorted(items, func(item Value) Value {
		key := c.newTuple(make([]Value, len(getters))...)
		for i, get := range getters {
			key.items[i] = fold(get(item))
		}
		return key
	}, reverse)}
}

func dictsortFilter(c *call) Value {
	d, fold := c.dict("value"), c.folding()
	by := slices.Index([]string{"key", "value"}, c.optionalText("by", "key"))
	if by < 0 {
		c.fail(`%s sorts by "key" or by "value"`, c.name)
	}
	key := func(pair Value) Value { return fold(c.elements(pair)[by]) }
	return &List{c.sorted(&view{d, "items"}, key, c.flag("reverse", false))}
}

func groupbyFilter(c *call) Value {
	items, get, fold := c.subject(), c.getter(c.required("attribute"), c.nullable("default")), c.folding()
	key := func(item Value) Value { return fold(get(item)) }
	var groups []Value
	var members *List
	for _, item := range c.sorted(items, key, false) {
		if members == nil || !c.equal(key(members.items[0]), key(item)) {
			members = &List{}
			group := c.newTuple(get(item), members)
			group.fields = []string{"grouper", "list"}
			groups = c.push(groups, group)
		}
		members.items = c.push(members.items, item)
	}
	return &List{groups}
}

func itemsFilter(c *call) Value {
	v := c.subject()
	return c.deferred(func() *iterator {
		if isUndefined(v) {
			return overText("")
		}
		return c.overDict(c.asDict(v, "value"), "items")
	})
}

// deferred is a generator that, like Python's, does nothing until it is first asked for an item.
func (r *run) deferred(start func() *iterator) *iterator {
	var started *iterator
	return r.generate(func() Value {
		if started == nil {
			started = start()
		}
		return r.next(started)
	})
}

// itemsOrNothing is how map and select read their input: what is false has no items.
func (r *run) itemsOrNothing(v Value) *iterator {
	return r.deferred(func() *iterator { return r.iterate(choose[Value](r.truth(v), v, String(""))) })
}

func (c *call) extreme(beats string) Value {
	var best Value
	for item := range c.each(c.subject()) {
		if best == nil || c.compare(beats, item, best) {
			best = item
		}
	}
	if best == nil {
		c.fail("%s needs at least one item", c.name)
	}
	return best
}

func sumFilter(c *call) Value {
	items, get, total := c.subject(), c.getter(c.nullable("attribute"), nil), c.optional("start", Int(0))
	if _, ok := total.(String); ok {
		c.fail("%s cannot add strings; use join", c.name)
	}
	for item := range c.each(items) {
		total = c.arithmetic("+", total, get(item))
	}
	return total
}

// delegate takes the name of a filter or test and all arguments after it, and returns its application to an item.
func (c *call) delegate(family string, named func(string) function) func(Value) Value {
	name := c.text(family)
	f, title, args, keywords := named(name), "the "+family+" "+shown(name), c.rest(), c.keywords
	c.keywords = nil
	return func(item Value) Value {
		return (&call{c.run, title, append([]Value{item}, args...), slices.Clone(keywords)}).apply(f)
	}
}

func mapFilter(c *call) Value {
	source := c.itemsOrNothing(c.subject())
	var change func(Value) Value
	if len(c.args) == 0 {
		change = c.getter(c.required("attribute"), c.nullable("default"))
	} else {
		change = c.delegate("filter", filterNamed)
	}
	return c.generate(func() Value {
		if item := c.next(source); item != nil {
			return change(item)
		}
		return nil
	})
}

func (c *call) selection(wanted, byAttribute bool) Value {
	source, get, test := c.itemsOrNothing(c.subject()), itself, itself
	if byAttribute {
		get = c.getter(c.required("attribute"), nil)
	}
	if len(c.args) > 0 {
		test = c.delegate("test", testNamed)
	}
	return c.keep(source, func(item Value) bool { return c.truth(test(get(item))) == wanted })
}

func batchFilter(c *call) Value {
	v, size, filler := c.subject(), c.count("linecount"), c.nullable("fill_with")
	if size < 1 {
		c.refuse("a batch of less than one item")
	}
	source := c.deferred(func() *iterator { return c.iterate(v) })
	return c.generate(func() Value {
		var batch []Value
		for len(batch) < size {
			item := c.next(source)
			if item == nil && len(batch) > 0 {
				item = filler
			}
			if item == nil {
				break
			}
			batch = c.push(batch, item)
		}
		return choose[Value](batch == nil, nil, &List{batch})
	})
}

func zipFilter(c *call) Value {
	var sources []*iterator
	for _, v := range c.rest() {
		c.allocate(objectBytes)
		sources = append(sources, c.iterate(v))
	}
	return c.generate(func() Value {
		row := c.newTuple(make([]Value, len(sources))...)
		for i, source := range sources {
			if row.items[i] = c.next(source); row.items[i] == nil {
				return nil
			}
		}
		return row
	})
}

func sequenceFilter(c *call) Value {
	switch v := c.subject().(type) {
	case *List, *tuple, *set, *Dict:
		return v
	default:
		return NewList(v)
	}
}
