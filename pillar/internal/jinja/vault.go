package jinja

// secrets is a path in Vault whose key is yet to be chosen.
type secrets struct{ path string }

func (*secrets) kind() string { return "a whole secret from Vault" }

func readSecret(c *call) Value {
	whole, key := &secrets{c.text("path")}, c.nullable("key")
	if whole.path == "" || len(whole.path) > maxPath {
		c.fail("%s needs a path of 1 to %d bytes", c.name, maxPath)
	}
	if len(c.args)+len(c.keywords) > 0 {
		c.fail("%s with more than a path and a key is not supported: a missing secret is an error, never a default", c.name)
	}
	if key == nil {
		return whole
	}
	return whole.reference(c.run, key)
}

func (s *secrets) reference(r *run, key Value) Value {
	name, ok := key.(String)
	if !ok || name == "" || len(name) > maxPath {
		r.wrongKind(key, "the key of a secret must be a string of 1 to %d bytes", maxPath)
	}
	placeholder := Reference{s.path, r.inspect(name)}.placeholder()
	r.allocateText(len(placeholder))
	return placeholder
}

// method keeps the methods of a dict from being taken for keys.
func (s *secrets) method(name string) function {
	if name != "get" {
		return choose(dictMethod(nil, name) == nil, nil, unsupported)
	}
	return func(c *call) Value {
		key := c.required("key")
		if len(c.args)+len(c.keywords) > 0 {
			c.refuse("a default for a secret")
		}
		return s.reference(c.run, key)
	}
}
