package jinja

import "slices"

// macroCode is a compiled macro, or the body of a "call" tag.
type macroCode struct {
	params []parameter
	body   []statement
	// A macro takes these extras only if its body mentions them.
	varargs, kwargs, caller bool
}

type parameter struct {
	name     string
	fallback *expr // or nil
}

// macro is code with the scope in which it was defined.
type macro struct {
	code     *macroCode
	template *template
	scope    *scope
}

func (*macro) kind() string { return "a macro" }

func (r *run) newMacro(code *macroCode, s *scope) *macro {
	r.retain(s)
	return &macro{code, r.template, s}
}

func (p *parser) parameters() (params []parameter) {
	p.expect("(")
	seen := map[string]bool{}
	p.separated(")", func() {
		param := parameter{name: p.assignableName()}
		if seen[param.name] {
			p.fail("the parameter %s is named twice", param.name)
		}
		seen[param.name] = true
		if p.accept("=") {
			param.fallback = p.expression()
		} else if len(params) > 0 && params[len(params)-1].fallback != nil {
			p.fail("the parameter %s needs a default, as the one before it has one", param.name)
		}
		params = append(params, param)
	})
	return params
}

func (p *parser) macroBody(t token, params []parameter, end string) *macroCode {
	mentioned := func(name string) func() bool {
		before := p.mentions[name]
		return func() bool {
			return p.mentions[name] > before && !slices.ContainsFunc(params, func(param parameter) bool { return param.name == name })
		}
	}
	varargs, kwargs, caller := mentioned("varargs"), mentioned("kwargs"), mentioned("caller")
	outer := p.inLoop
	p.inLoop = false
	body, _ := p.block(t, end)
	p.inLoop = outer
	return &macroCode{params, body, varargs(), kwargs(), caller()}
}

func (p *parser) macroTag(t token) action {
	name := p.assignableName()
	code := p.macroBody(t, p.parameters(), "endmacro")
	return func(r *run, s *scope) flow {
		r.define(s, name, r.newMacro(code, s))
		return proceed
	}
}

func (p *parser) callTag(t token) action {
	var params []parameter
	if p.at("(") {
		params = p.parameters()
	}
	callee := p.variable()
	for p.accept(".") {
		callee = p.attribute(callee)
	}
	if !p.at("(") {
		p.fail(`a "call" tag on anything but a named macro and its arguments is not supported`)
	}
	list := p.arguments()
	code := p.macroBody(t, params, "endcall")
	return func(r *run, s *scope) flow {
		f := r.eval(callee, s)
		c := r.prepare(callee.label, list, s)
		c.addKeyword("caller", r.newMacro(code, s))
		r.printComputed(r.str(c.invoke(f)))
		return proceed
	}
}

// bind takes the arguments, and returns the parameters that are left to their defaults.
func (m *macro) bind(c *call, s *scope) (omitted []parameter) {
	c.step(len(m.code.params))
	for _, param := range m.code.params {
		v := c.optional(param.name, nil)
		if v == nil {
			v = c.undefined("the argument " + param.name)
			omitted = append(omitted, param)
		}
		c.define(s, param.name, v)
	}
	if m.code.caller {
		c.define(s, "caller", c.keyword("caller", c.undefined("caller")))
	}
	if m.code.varargs {
		c.define(s, "varargs", &tuple{items: c.rest()})
	}
	if m.code.kwargs {
		c.define(s, "kwargs", c.restKeywords())
	}
	c.finish()
	return omitted
}

func (m *macro) call(c *call) Value {
	s := m.scope.child()
	omitted := m.bind(c, s)
	return c.capture(func() {
		c.within(m.template, func() {
			for _, param := range omitted {
				if param.fallback != nil {
					c.define(s, param.name, c.eval(param.fallback, s))
				}
			}
			c.execute(m.code.body, s)
		})
	}).value()
}
