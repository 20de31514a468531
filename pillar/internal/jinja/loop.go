package jinja

// forLoop is a compiled "for" tag.
type forLoop struct {
	assign          assignment
	condition       *expr // or nil
	recursive       bool
	body, otherwise []statement
}

func (p *parser) forTag(t token) action {
	f := &forLoop{assign: p.target()}
	p.expect("in")
	source := p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	f.recursive = p.accept("recursive")
	outer := p.inLoop
	p.inLoop = true
	var end string
	f.body, end = p.block(t, "endfor", "else")
	p.inLoop = outer
	if end == "else" {
		f.otherwise, _ = p.block(t, "endfor")
	}
	return func(r *run, s *scope) flow { return f.run(r, s, r.eval(source, s), 0) }
}

func (p *parser) jumpTag(t token) action {
	if !p.inLoop {
		p.fail("%q is outside a loop", t.text)
	}
	jump := breakLoop
	if t.text == "continue" {
		jump = continueLoop
	}
	return func(*run, *scope) flow { return jump }
}

// selected yields the items that meet the loop's condition. It tests each as late
// as it can, as the body may change what the condition reads.
func (f *forLoop) selected(r *run, s *scope, source Value) *iterator {
	items := r.iterate(source)
	if f.condition == nil {
		return items
	}
	return r.keep(items, func(item Value) bool {
		inner := s.child()
		r.step(2)
		f.assign(r, inner, item)
		return r.truth(r.eval(f.condition, inner))
	})
}

func (f *forLoop) run(r *run, s *scope, source Value, depth int) flow {
	line := r.line
	state := &loop{tag: f, template: r.template, depth: depth, items: f.selected(r, s, source), index: -1}
	// A template may keep the loop variable, and with it all that the loop still needs.
	r.allocate(4 * objectBytes)
	if f.recursive || f.condition != nil {
		state.scope = s
		r.retain(s)
	}
	completed := false
	for ; state.advance(r); r.line = line {
		r.step(3)
		inner := s.child()
		r.define(inner, "loop", state)
		f.assign(r, inner, state.current)
		next := r.execute(f.body, inner)
		if next == breakLoop {
			break
		}
		completed = completed || next == proceed
	}
	// Jinja runs "else" unless some turn reached the end of the body.
	if completed {
		return proceed
	}
	return r.execute(f.otherwise, s.child())
}

// loop is the variable of that name.
type loop struct {
	tag      *forLoop
	template *template
	scope    *scope
	depth    int

	items *iterator
	// ahead holds the items that "last" or "length" made us fetch early.
	ahead             []Value
	index             int
	previous, current Value
	lastChanged       Value
}

func (*loop) kind() string { return "a loop" }

func (l *loop) advance(r *run) bool {
	var item Value
	if len(l.ahead) > 0 {
		item, l.ahead = l.ahead[0], l.ahead[1:]
	} else if item = r.next(l.items); item == nil {
		return false
	}
	l.previous, l.current = l.current, item
	l.index++
	return true
}

// upcoming returns the next item, or nil.
func (l *loop) upcoming(r *run) Value {
	if len(l.ahead) == 0 {
		item := r.next(l.items)
		if item == nil {
			return nil
		}
		l.ahead = []Value{item}
	}
	return l.ahead[0]
}

func (l *loop) remaining(r *run) int {
	for item := range r.each(l.items) {
		l.ahead = r.push(l.ahead, item)
	}
	return len(l.ahead)
}

// attribute returns nil for one that is undefined.
func (l *loop) attribute(r *run, name string) Value {
	switch name {
	case "index":
		return Int(l.index + 1)
	case "index0":
		return Int(l.index)
	case "revindex":
		return Int(l.remaining(r) + 1)
	case "revindex0":
		return Int(l.remaining(r))
	case "length":
		return Int(l.index + 1 + l.remaining(r))
	case "first":
		return Bool(l.index == 0)
	case "last":
		return Bool(l.upcoming(r) == nil)
	case "depth":
		return Int(l.depth + 1)
	case "depth0":
		return Int(l.depth)
	case "previtem":
		return l.previous
	case "nextitem":
		return l.upcoming(r)
	case "cycle":
		return r.bound(l.cycle)
	case "changed":
		return r.bound(l.changed)
	}
	return nil
}

func (l *loop) cycle(c *call) Value {
	choices := c.rest()
	if len(choices) == 0 {
		c.fail("%s needs something to cycle through", c.name)
	}
	return choices[l.index%len(choices)]
}

func (l *loop) changed(c *call) Value {
	now := &tuple{items: c.rest()}
	changed := l.lastChanged == nil || !c.equal(l.lastChanged, now)
	l.lastChanged = now
	return Bool(changed)
}

func (l *loop) recurse(c *call) Value {
	if !l.tag.recursive {
		c.fail(`only a loop marked "recursive" can be called`)
	}
	source := c.required("iterable")
	return c.capture(func() {
		c.within(l.template, func() { l.tag.run(c.run, l.scope, source, l.depth+1) })
	}).value()
}
