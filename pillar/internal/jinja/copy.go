package jinja

// deepCopy keeps what was shared within v shared within the copy.
func (r *run) deepCopy(v Value) Value { return r.copyOnce(v, map[Value]Value{}) }

func (r *run) copyOnce(v Value, copies map[Value]Value) Value {
	r.enter()
	defer r.leave()
	switch v.(type) {
	case *List, *Dict, *tuple:
		if copied, ok := copies[v]; ok {
			return copied
		}
		r.step(4)
	}
	copyItems := func(items []Value) []Value {
		r.allocateItems(len(items))
		copied := make([]Value, len(items))
		for i, item := range items {
			copied[i] = r.copyOnce(item, copies)
		}
		return copied
	}
	switch original := v.(type) {
	case *List:
		list := &List{}
		copies[v] = list
		list.items = copyItems(original.items)
		return list
	case *tuple:
		copies[v] = &tuple{copyItems(original.items), original.fields}
		return copies[v]
	case *Dict:
		d := r.newDict()
		copies[v] = d
		for _, e := range original.entries {
			r.set(d, e.key, r.copyOnce(e.value, copies))
		}
		return d
	}
	return v
}
