package jinja

// testNamed returns what follows "is", or nil for a test that we do not have.
func testNamed(name string) function {
	if is := kindTest(name); is != nil {
		return func(c *call) Value { return Bool(is(c.subject())) }
	}
	if operator := testOperator(name); operator != "" {
		return func(c *call) Value { return Bool(c.compare(operator, c.subject(), c.required("other"))) }
	}
	switch name {
	case "odd":
		return func(c *call) Value { return c.leaves(c.subject(), Int(2), 1) }
	case "even":
		return func(c *call) Value { return c.leaves(c.subject(), Int(2), 0) }
	case "divisibleby":
		return func(c *call) Value { return c.leaves(c.subject(), c.required("num"), 0) }
	case "lower", "upper":
		return func(c *call) Value { return Bool(c.classify(c.subjectText(), "is"+name)) }
	case "iterable":
		return func(c *call) Value { return Bool(c.iteratorOf(c.subject()) != nil) }
	case "sameas":
		return sameasTest
	case "match":
		return func(c *call) Value { return Bool(c.firstMatch(true) != None{}) }
	}
	return nil
}

func is[T Value](v Value) bool {
	_, ok := v.(T)
	return ok
}

func kindTest(name string) func(Value) bool {
	switch name {
	case "defined":
		return func(v Value) bool { return !isUndefined(v) }
	case "undefined":
		return isUndefined
	case "none":
		return is[None]
	case "boolean":
		return is[Bool]
	case "true", "false":
		return func(v Value) bool { return v == Bool(name == "true") }
	case "integer":
		return is[Int]
	case "float":
		return is[Float]
	case "number":
		return isNumber
	case "string":
		return is[String]
	case "list":
		return is[*List]
	case "mapping":
		return func(v Value) bool { return is[*Dict](v) || is[*secrets](v) }
	case "sequence":
		return func(v Value) bool {
			_, indexed := indexedItems(v)
			return indexed || is[String](v) || is[*Dict](v) || isLenient(v)
		}
	case "callable":
		return func(v Value) bool { return is[*builtin](v) || is[*macro](v) || is[*loop](v) || isUndefined(v) }
	}
	return nil
}

func testOperator(name string) string {
	switch name {
	case "==", "eq", "equalto":
		return "=="
	case "!=", "ne":
		return "!="
	case "<", "lt", "lessthan":
		return "<"
	case "<=", "le":
		return "<="
	case ">", "gt", "greaterthan":
		return ">"
	case ">=", "ge":
		return ">="
	case "in":
		return "in"
	}
	return ""
}

func (r *run) leaves(v, divisor Value, remainder Int) Value {
	return Bool(r.equal(r.arithmetic("%", v, divisor), remainder))
}

func sameasTest(c *call) Value {
	v, other := c.subject(), c.required("other")
	switch v.(type) {
	case String, Int, Float, *tuple:
		// Whether two of these are one object is an accident in Python.
		if v.kind() == other.kind() {
			c.refuse("sameas on %s", v.kind())
		}
	}
	return Bool(v == other)
}
