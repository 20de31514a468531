package jinja

import "strings"

// tag parses a tag whose name was just taken, up to the closing delimiter of its last part.
func (p *parser) tag(t token) action {
	switch t.text {
	case "if":
		return p.ifTag(t)
	case "for":
		return p.forTag(t)
	case "break", "continue":
		return p.jumpTag(t)
	case "set":
		return p.setTag(t)
	case "do":
		e := p.tuple(p.expression)
		return func(r *run, s *scope) flow {
			r.eval(e, s)
			return proceed
		}
	case "print":
		return printAction(p.expression(), t.line)
	case "with":
		return p.withTag(t)
	case "filter":
		return p.filterTag(t)
	case "macro":
		return p.macroTag(t)
	case "call":
		return p.callTag(t)
	case "include":
		return p.includeTag()
	case "import":
		return p.importTag()
	case "from":
		return p.fromTag()
	case "import_yaml", "import_json", "import_text":
		return p.importDataTag(strings.TrimPrefix(t.text, "import_"))
	case "load_yaml", "load_json", "load_text":
		return p.loadDataTag(t)
	}
	if t.text == "else" || t.text == "elif" || strings.HasPrefix(t.text, "end") {
		p.fail("unexpected %q: no open tag takes it", t.text)
	}
	p.fail("the tag %s is not supported", t.text)
	return nil
}

func (p *parser) ifTag(t token) action {
	var conditions []*expr
	var branches [][]statement
	end := "elif"
	for end == "elif" {
		conditions = append(conditions, p.tuple(p.or))
		var branch []statement
		branch, end = p.block(t, "endif", "elif", "else")
		branches = append(branches, branch)
	}
	var otherwise []statement
	if end == "else" {
		otherwise, _ = p.block(t, "endif")
	}
	return func(r *run, s *scope) flow {
		for i, condition := range conditions {
			if r.truth(r.eval(condition, s)) {
				return r.execute(branches[i], s)
			}
		}
		return r.execute(otherwise, s)
	}
}

// assignment stores a value in a name, or unpacks it into several.
type assignment func(*run, *scope, Value)

func (p *parser) assignableName() string {
	name := p.name()
	if keywordValue(name) != nil {
		p.fail("cannot assign to %s", name)
	}
	return name
}

func (p *parser) target() assignment {
	first := p.singleTarget()
	if !p.at(",") {
		return first
	}
	parts := []assignment{first}
	for p.accept(",") && !p.at(")") {
		parts = append(parts, p.singleTarget())
	}
	return func(r *run, s *scope, v Value) {
		items := r.elements(v)
		if len(items) != len(parts) {
			r.fail("cannot unpack %s of length %d into %d names", v.kind(), len(items), len(parts))
		}
		r.step(len(parts))
		for i, assign := range parts {
			assign(r, s, items[i])
		}
	}
}

func (p *parser) singleTarget() assignment {
	if p.accept("(") {
		p.nest()
		defer p.unnest()
		inner := p.target()
		p.expect(")")
		return inner
	}
	name := p.assignableName()
	return func(r *run, s *scope, v Value) { r.define(s, name, v) }
}

func (p *parser) setTarget() assignment {
	if !p.atNameBefore(".") {
		return p.target()
	}
	name := p.name()
	p.take()
	field := String(p.name())
	return func(r *run, s *scope, v Value) {
		holder := r.lookup(name, s)
		ns, ok := holder.(*namespace)
		if !ok {
			r.wrongKind(holder, "%s is %s; only a namespace() has attributes that can be set", name, holder.kind())
		}
		r.set(ns.fields, field, v)
	}
}

func (p *parser) setTag(t token) action {
	assign := p.setTarget()
	if p.accept("=") {
		value := p.tuple(p.expression)
		return func(r *run, s *scope) flow {
			assign(r, s, r.eval(value, s))
			return proceed
		}
	}
	filter := p.filters()
	return p.capturing(t, "endset", func(r *run, s *scope, out *output) { assign(r, s, filter(r, s, out.value())) })
}

// capturing parses a block whose output goes to use, unless a break or continue cuts it short.
func (p *parser) capturing(t token, end string, use func(*run, *scope, *output)) action {
	body, _ := p.block(t, end)
	return func(r *run, s *scope) flow {
		var next flow
		out := r.capture(func() { next = r.execute(body, s.child()) })
		if next == proceed {
			r.line = t.line
			use(r, s, out)
		}
		return next
	}
}

func (p *parser) filterTag(t token) action {
	filter := p.filters(p.filter())
	return p.capturing(t, "endfilter", func(r *run, s *scope, out *output) {
		r.printCaptured(r.str(filter(r, s, out.value())), out)
	})
}

func (p *parser) withTag(t token) action {
	var targets []assignment
	var values []*expr
	for !p.atClose() {
		if len(targets) > 0 {
			p.expect(",")
		}
		targets = append(targets, p.target())
		p.expect("=")
		values = append(values, p.expression())
	}
	body, _ := p.block(t, "endwith")
	return func(r *run, s *scope) flow {
		inner := s.child()
		for i, assign := range targets {
			assign(r, inner, r.eval(values[i], s))
		}
		return r.execute(body, inner)
	}
}
