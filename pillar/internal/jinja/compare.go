package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

func (r *run) compare(operator string, a, b Value) bool {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	}
	order, ordered := r.order(a, b)
	switch {
	case !ordered:
		return false
	case order == 0:
		return strings.HasSuffix(operator, "=")
	}
	return order < 0 == (operator[0] == '<')
}

// orderNumbers is exact, also between a large integer and a float. NaN has no order.
func orderNumbers(a, b Value) (order int, ordered bool) {
	i, aIsInt := integer(a)
	j, bIsInt := integer(b)
	if aIsInt && bIsInt {
		return cmp.Compare(i, j), true
	}
	x, _ := number(a)
	y, _ := number(b)
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return 0, false
	case x == y && aIsInt:
		return new(big.Float).SetInt64(i).Cmp(big.NewFloat(y)), true
	case x == y && bIsInt:
		return big.NewFloat(x).Cmp(new(big.Float).SetInt64(j)), true
	}
	return cmp.Compare(x, y), true
}

// sameSequences gives the items of two lists, or of two tuples.
func sameSequences(a, b Value) (x, y []Value, ok bool) {
	x, ok = sequenceItems(a)
	y, _ = sequenceItems(b)
	return x, y, ok && a.kind() == b.kind()
}

func (r *run) checkComparable(v Value) {
	switch v := v.(type) {
	case String:
		r.inspect(v)
	case *view, *set, *numbers, *secrets:
		r.fail(`comparing %s is not supported; add "| list"`, v.kind())
	case *undefined:
		if !v.lenient {
			r.defined(v)
		}
	}
}

func (r *run) equal(a, b Value) bool {
	r.enter()
	defer r.leave()
	// A secret is surely not none, and asking so is common.
	if _, isText := a.(String); isText && b == (None{}) {
		return false
	}
	r.checkComparable(a)
	r.checkComparable(b)
	if isNumber(a) && isNumber(b) {
		order, ordered := orderNumbers(a, b)
		return ordered && order == 0
	}
	if a == b {
		return true
	}
	if x, y, ok := sameSequences(a, b); ok {
		return slices.EqualFunc(x, y, r.equal)
	}
	x, aIsDict := a.(*Dict)
	y, bIsDict := b.(*Dict)
	if !aIsDict || !bIsDict {
		return isLenient(a) && isLenient(b)
	}
	return len(x.entries) == len(y.entries) && !slices.ContainsFunc(x.entries, func(e entry) bool {
		other := r.get(y, e.key)
		return other == nil || !r.equal(e.value, other)
	})
}

func (r *run) order(a, b Value) (order int, ordered bool) {
	r.enter()
	defer r.leave()
	r.checkComparable(r.defined(a))
	r.checkComparable(r.defined(b))
	if isNumber(a) && isNumber(b) {
		return orderNumbers(a, b)
	}
	if x, ok := a.(String); ok {
		if y, ok := b.(String); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, y, ok := sameSequences(a, b)
	if !ok {
		r.fail("cannot order %s and %s", a.kind(), b.kind())
	}
	for i := range min(len(x), len(y)) {
		if !r.equal(x[i], y[i]) {
			return r.order(x[i], y[i])
		}
	}
	return cmp.Compare(len(x), len(y)), true
}

func (r *run) contains(container, item Value) bool {
	switch container := container.(type) {
	case String:
		part, ok := item.(String)
		if !ok {
			r.wrongKind(item, "cannot look for %s in a string", item.kind())
		}
		return strings.Contains(r.inspect(container), r.inspect(part))
	case *Dict:
		return r.get(container, item) != nil
	case *view:
		if container.part == "keys" {
			return r.contains(container.dict, item)
		}
	case *set:
		r.mustHash(item)
	case *saltModule:
		name, ok := item.(String)
		return ok && r.env.saltFunctions()[string(name)] != nil
	}
	for member := range r.each(container) {
		if r.equal(member, item) {
			return true
		}
	}
	return false
}

// sorted returns the items in the order of their keys. Equal ones keep their order.
func (r *run) sorted(source Value, key func(Value) Value, reverse bool) []Value {
	items := r.collect(source)
	r.allocateItems(len(items))
	pairs := make([][2]Value, len(items))
	for i, item := range items {
		pairs[i] = [2]Value{key(item), item}
	}
	slices.SortStableFunc(pairs, func(a, b [2]Value) int {
		if reverse {
			a, b = b, a
		}
		order, ordered := r.order(a[0], b[0])
		if !ordered {
			r.refuse("sorting NaN")
		}
		return order
	})
	for i, pair := range pairs {
		items[i] = pair[1]
	}
	return items
}

func itself(v Value) Value { return v }
