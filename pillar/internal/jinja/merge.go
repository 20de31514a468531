package jinja

func (r *run) copyDict(d *Dict) *Dict { return r.deepCopy(d).(*Dict) }

// mergeInto changes dest as Salt's recursive update does, and returns it.
func (r *run) mergeInto(dest, source *Dict, mergeLists bool) *Dict {
	r.enter()
	defer r.leave()
	for _, e := range source.entries {
		r.set(dest, e.key, r.merged(r.get(dest, e.key), e.value, mergeLists))
	}
	return dest
}

func (r *run) merged(old, update Value, mergeLists bool) Value {
	switch old := old.(type) {
	case *Dict:
		if d, ok := update.(*Dict); ok {
			return r.mergeInto(old, d, mergeLists)
		}
	case *List:
		if l, ok := update.(*List); ok && mergeLists {
			return &List{append(r.collect(r.deepCopy(old)), r.among(l.items, old.items, false)...)}
		}
	}
	return update
}

// strategy takes the arguments that end slsutil.merge and slsutil.merge_all.
func (c *call) strategy() func(a, b *Dict) *Dict {
	name, renderer, mergeLists := c.optionalText("strategy", "smart"), c.optionalText("renderer", "yaml"), c.flag("merge_lists", false)
	if name != "recurse" && name != "overwrite" && (name != "smart" || containsAny(renderer, "yamlex")) {
		c.refuse("a merge strategy other than smart, recurse and overwrite")
	}
	return func(a, b *Dict) *Dict {
		for _, e := range b.entries {
			// Salt changes its first argument here.
			if name == "overwrite" && c.get(a, e.key) != nil {
				c.set(a, e.key, e.value)
			}
		}
		return c.mergeInto(c.copyDict(a), b, mergeLists)
	}
}

func mergeAll(c *call) Value {
	items, merge, result := c.required("lst"), c.strategy(), c.newDict()
	for item := range c.each(items) {
		result = merge(result, c.asDict(item, "each item"))
	}
	return result
}

func slsutilUpdate(c *call) Value {
	dest, source, recursive, mergeLists := c.dict("dest"), c.dict("upd"), c.flag("recursive_update", true), c.flag("merge_lists", false)
	if !recursive {
		return c.update(dest, source)
	}
	return c.mergeInto(dest, source, mergeLists)
}

func defaultsMerge(c *call) Value {
	// An empty file gives none, which Salt takes for an empty dict unless it is to be changed.
	dest, source := c.required("dest"), c.asDict(orElse(c.nullable("src"), c.newDict()), "src")
	mergeLists := c.flag("merge_lists", false)
	if !c.flag("in_place", true) {
		dest = choose[Value](is[None](dest), c.newDict(), c.deepCopy(dest))
	}
	return c.mergeInto(c.asDict(dest, "dest"), source, mergeLists)
}
