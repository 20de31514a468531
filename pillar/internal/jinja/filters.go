package jinja

// filterNamed returns nil for a filter that we do not have. Where Salt replaces
// one of Jinja's (min, max, unique, tojson), this is Salt's.
func filterNamed(name string) function {
	for _, family := range [...]func(string) function{valueFilter, textFilter, listFilter, setFilter, dataFilter, regexFilter, addressFilter} {
		if f := family(name); f != nil {
			return f
		}
	}
	return nil
}

func valueFilter(name string) function {
	switch name {
	case "default", "d":
		return defaultFilter
	case "int":
		return intFilter
	case "float":
		return floatFilter
	case "round":
		return roundFilter
	case "abs":
		return absFilter
	case "to_bool":
		return toBoolFilter
	case "is_list":
		return testNamed("list")
	case "traverse":
		return func(c *call) Value { return c.traverseArguments(c.subject(), None{}) }
	}
	return nil
}

func defaultFilter(c *call) Value {
	v, fallback := c.subject(), c.optional("default_value", String(""))
	if alsoFalse := c.flag("boolean", false); isUndefined(v) || alsoFalse && !c.truth(v) {
		return fallback
	}
	return v
}

func toBoolFilter(c *call) Value {
	switch v := c.defined(c.subject()).(type) {
	case String:
		word := c.lower(c.inspect(v))
		return Bool(word == "yes" || word == "true" || word == "1")
	case *List, *Dict, *set:
		return Bool(c.truth(v))
	default:
		n, _ := integer(v)
		return Bool(n > 0)
	}
}
