package jinja

import (
	"iter"
	"slices"
	"unicode/utf8"
)

// tuple is Python's tuple. The groups of groupby have names for their fields.
type tuple struct {
	items  []Value
	fields []string
}

// numbers is the result of range.
type numbers struct{ items []Value }

// set keeps the order in which its items came, where Python's order is arbitrary.
type set struct{ items []Value }

// view is the result of keys, values or items. It follows changes to its dict.
type view struct {
	dict *Dict
	part string
}

// iterator yields its items once, and then nil.
type iterator struct{ next func() Value }

func (*tuple) kind() string    { return "a tuple" }
func (*numbers) kind() string  { return "a range" }
func (*set) kind() string      { return "a set" }
func (v *view) kind() string   { return "the " + v.part + " of a dict" }
func (*iterator) kind() string { return "a generator" }

func (r *run) newTuple(items ...Value) *tuple {
	r.allocateItems(len(items))
	return &tuple{items: items}
}

// push appends within the limits.
func (r *run) push(items []Value, item Value) []Value {
	r.checkItems(len(items) + 1)
	// Room for the slice to grow, and for an item that nothing else has paid for.
	r.allocate(objectBytes)
	r.step(1)
	return append(items, item)
}

// sequenceItems gives the items of a list or tuple.
func sequenceItems(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.items, true
	case *tuple:
		return v.items, true
	}
	return nil, false
}

// indexedItems gives the items of what can be subscripted with an integer, but for a string.
func indexedItems(v Value) ([]Value, bool) {
	if n, ok := v.(*numbers); ok {
		return n.items, true
	}
	return sequenceItems(v)
}

// size reports false for a value that has no length.
func (r *run) size(v Value) (int, bool) {
	switch v := v.(type) {
	case String:
		return utf8.RuneCountInString(r.inspect(v)), true
	case *Dict:
		return len(v.entries), true
	case *view:
		return len(v.dict.entries), true
	case *set:
		return len(v.items), true
	}
	items, ok := indexedItems(v)
	return len(items), ok || isLenient(v)
}

func (r *run) truth(v Value) bool {
	switch v := v.(type) {
	case Bool:
		return bool(v)
	case None:
		return false
	case Int:
		return v != 0
	case Float:
		return v != 0
	case String:
		return v != ""
	}
	if n, sized := r.size(v); sized {
		return n > 0
	}
	r.defined(v)
	return true
}

// overItems reads the slice anew at each turn, as a loop sees what its body appends.
func overItems(items *[]Value) *iterator {
	i := 0
	return &iterator{func() Value {
		if i >= len(*items) {
			return nil
		}
		i++
		return (*items)[i-1]
	}}
}

func overText(text string) *iterator {
	return &iterator{func() Value {
		_, n := utf8.DecodeRuneInString(text)
		if n == 0 {
			return nil
		}
		c := text[:n]
		text = text[n:]
		return String(c)
	}}
}

func (r *run) overDict(d *Dict, part string) *iterator {
	i, size := 0, len(d.entries)
	return &iterator{func() Value {
		if i > size {
			return nil
		}
		if len(d.entries) != size {
			r.fail(`a dict changed size while a loop ran over it; loop over a copy, made with "| list"`)
		}
		if i++; i > size {
			return nil
		}
		switch e := d.entries[i-1]; part {
		case "keys":
			return e.key
		case "values":
			return e.value
		default:
			return r.newTuple(e.key, e.value)
		}
	}}
}

// iteratorOf returns nil for a value that has no items.
func (r *run) iteratorOf(v Value) *iterator {
	switch v := v.(type) {
	case *iterator:
		return v
	case *List:
		return overItems(&v.items)
	case *tuple:
		return overItems(&v.items)
	case *numbers:
		return overItems(&v.items)
	case *set:
		return overItems(&v.items)
	case *Dict:
		return r.overDict(v, "keys")
	case *view:
		return r.overDict(v.dict, v.part)
	case String:
		return overText(r.inspect(v))
	case *secrets:
		r.refuse("listing the keys of a secret in Vault")
	}
	if isLenient(v) {
		return overText("")
	}
	r.defined(v)
	return nil
}

func (r *run) iterate(v Value) *iterator {
	it := r.iteratorOf(v)
	if it == nil {
		r.fail("cannot loop over %s", v.kind())
	}
	return it
}

func (r *run) next(it *iterator) Value {
	r.enter()
	item := it.next()
	r.leave()
	return item
}

func (r *run) each(v Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		it := r.iterate(v)
		for item := r.next(it); item != nil; item = r.next(it) {
			if !yield(item) {
				return
			}
		}
	}
}

// generate makes an iterator that a template may hold on to.
func (r *run) generate(next func() Value) *iterator {
	r.allocate(4 * objectBytes)
	return &iterator{next}
}

func (r *run) keep(source *iterator, wanted func(Value) bool) *iterator {
	return r.generate(func() Value {
		for {
			if item := r.next(source); item == nil || wanted(item) {
				return item
			}
		}
	})
}

// collect returns the items of v in a new slice.
func (r *run) collect(v Value) []Value {
	if items, ok := indexedItems(v); ok {
		r.allocateItems(len(items))
		return slices.Clone(items)
	}
	var items []Value
	for item := range r.each(v) {
		items = r.push(items, item)
	}
	return items
}

// elements returns the items of v in a slice that must not be changed.
func (r *run) elements(v Value) []Value {
	if items, ok := indexedItems(v); ok {
		return items
	}
	return r.collect(v)
}
