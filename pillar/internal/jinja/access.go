package jinja

import (
	"slices"
	"strings"
)

// attribute is "object.name": a method or attribute first, then a key.
func (r *run) attribute(object Value, name, label string) Value {
	if v := r.member(r.defined(object), name); v != nil {
		return v
	}
	if v := r.element(object, String(name)); v != nil {
		return v
	}
	return r.undefined(label)
}

// item is "object[key]": a key or index first, then a method or attribute.
func (r *run) item(object, key Value, label string) Value {
	if v := r.element(r.defined(object), r.defined(key)); v != nil {
		return v
	}
	if name, ok := key.(String); ok {
		if v := r.member(object, string(name)); v != nil {
			return v
		}
	}
	return r.undefined(label)
}

// member returns what Python's getattr would, or nil.
func (r *run) member(object Value, name string) Value {
	var method function
	switch object := object.(type) {
	case String:
		method = stringMethod(object, name)
	case *List:
		method = listMethod(object, name)
	case *Dict:
		method = dictMethod(object, name)
	case *tuple:
		if i := slices.Index(object.fields, name); i >= 0 {
			return object.items[i]
		}
		method = sequenceMethod(object, name)
	case *loop:
		return object.attribute(r, name)
	case *module:
		return object.export(name)
	case *namespace:
		return r.get(object.fields, String(name))
	case *cycler:
		return object.attribute(r, name)
	case *saltModule:
		return r.saltMember(object, name)
	case *secrets:
		method = object.method(name)
	case *macro, *set, *numbers:
		r.refuse("the attribute %s of %s", shown(name), object.kind())
	}
	if method == nil {
		return nil
	}
	return r.bound(method)
}

// unsupported stands for a method that Python has and we do not.
func unsupported(c *call) Value {
	c.refuse("the method %s", c.name)
	return nil
}

// element returns what Python's subscript would, or nil.
func (r *run) element(object, key Value) Value {
	switch object := object.(type) {
	case *Dict:
		if hash := r.hash(key); hash != nil {
			return object.lookup(hash)
		}
		return nil
	case *secrets:
		return object.reference(r, key)
	}
	n, isIndex := integer(key)
	if !isIndex {
		return nil
	}
	if text, ok := object.(String); ok {
		runes := r.runes(text)
		if i, ok := position(n, len(runes)); ok {
			return String(runes[i])
		}
	}
	items, _ := indexedItems(object)
	if i, ok := position(n, len(items)); ok {
		return items[i]
	}
	return nil
}

func (r *run) runes(text String) []rune { return []rune(r.inspect(text)) }

// position resolves an index that may count from the end.
func position(index int64, length int) (int, bool) {
	i := clamp(index)
	if i < 0 {
		i += length
	}
	return i, i >= 0 && i < length
}

// sliceBound resolves one end of a slice to between low and high.
func (r *run) sliceBound(v Value, omitted, length, low, high int) int {
	if v == (None{}) {
		return omitted
	}
	n, ok := integer(v)
	if !ok {
		r.wrongKind(v, "a slice needs integers, not %s", v.kind())
	}
	i, _ := position(n, length)
	return max(low, min(i, high))
}

func sliceOf[T any](r *run, items []T, start, stop, step Value) []T {
	n, stride := len(items), 1
	if step != (None{}) {
		given, ok := integer(step)
		if !ok || given == 0 {
			r.wrongKind(step, "the step of a slice must be an integer other than 0")
		}
		stride = clamp(given)
	}
	var from, count int
	if stride > 0 {
		from = r.sliceBound(start, 0, n, 0, n)
		count = (r.sliceBound(stop, n, n, 0, n) - from + stride - 1) / stride
	} else {
		from = r.sliceBound(start, n-1, n, -1, n-1)
		count = (from - r.sliceBound(stop, -1, n, -1, n-1) - stride - 1) / -stride
	}
	part := make([]T, max(0, count))
	for i := range part {
		part[i] = items[from+i*stride]
	}
	return part
}

func (r *run) slice(object, start, stop, step Value) Value {
	if text, ok := object.(String); ok {
		return r.newText(string(sliceOf(r, r.runes(text), start, stop, step)))
	}
	items, ok := indexedItems(object)
	if !ok {
		r.wrongKind(object, "slicing %s is not supported", object.kind())
	}
	part := sliceOf(r, items, start, stop, step)
	r.allocateItems(len(part))
	return sameKind(object, part)
}

// sameKind puts items in a list, tuple or range, whichever model is.
func sameKind(model Value, items []Value) Value {
	switch model.(type) {
	case *tuple:
		return &tuple{items: items}
	case *numbers:
		return &numbers{items}
	}
	return &List{items}
}

// newText pays for a string that is at most a few times as long as what it was made from.
func (r *run) newText(text string) String {
	r.allocateText(len(text))
	return String(text)
}

// getter follows the "attribute" argument of a filter, such as "owner.name" or 0.
// Both path and fallback may be nil.
func (c *call) getter(path, fallback Value) func(Value) Value {
	var keys []Value
	label := "the attribute given to " + c.name
	if text, ok := path.(String); ok {
		label = "the attribute " + shown(string(text))
		for part := range strings.SplitSeq(c.inspect(text), ".") {
			var key Value = String(part)
			if n, ok := c.parseInt(part, 10); ok && isDigits(part) {
				key = n
			}
			keys = c.push(keys, key)
		}
	} else if path != nil {
		keys = []Value{path}
	}
	return func(v Value) Value {
		for _, key := range keys {
			c.step(1)
			if v = c.item(v, key, label); fallback != nil && isUndefined(v) {
				v = fallback
			}
		}
		return v
	}
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
