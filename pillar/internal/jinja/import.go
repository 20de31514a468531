package jinja

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// module is a template that has run: its variables and macros, and what it printed.
type module struct {
	scope *scope
	out   *output
}

func (*module) kind() string { return "an imported template" }

// export returns nil for a name that the module does not offer.
func (m *module) export(name string) Value {
	if strings.HasPrefix(name, "_") || m.scope.imported[name] {
		return nil
	}
	return m.scope.names[name]
}

const maxPath = 1024

func (r *run) resolve(name Value) string {
	text, ok := name.(String)
	if !ok {
		r.wrongKind(name, "the name of a template must be a string, not %s", name.kind())
	}
	written, folder := r.inspect(text), ""
	if first, _, _ := strings.Cut(written, "/"); first == "." || first == ".." {
		folder = folderOf(r.template.source.Name)
	}
	return r.inTree(folder, written)
}

// inTree returns the clean name of a file that is written as seen from a folder.
func (r *run) inTree(folder, written string) string {
	if len(written) > maxPath {
		r.fail("the name of a template is longer than %d bytes", maxPath)
	}
	resolved := path.Clean(path.Join(folder, written))
	if !fs.ValidPath(resolved) {
		r.fail("%q is outside the pillar tree", written)
	}
	return resolved
}

// loadSteps stands for a look into a folder or a repository.
const loadSteps = 300

// find returns nil for a file that does not exist.
func (r *run) find(name string) *template {
	t, known := r.templates[name]
	if known {
		return t
	}
	r.step(loadSteps)
	source, err := r.env.Load(name)
	switch {
	case err == nil:
		t = r.parse(source)
	case !errors.Is(err, fs.ErrNotExist):
		r.fail("cannot read %q: %v", name, err)
	}
	r.templates[name] = t
	return t
}

// fileExists is pillar.file_exists. Unlike that of an import, its path always starts at the pillar root.
func fileExists(c *call) Value {
	written, saltenv := c.text("path"), c.optional("saltenv", None{})
	name := c.inTree("", written)
	if c.truth(saltenv) && !c.equal(saltenv, String("base")) || strings.HasSuffix(written, "/") {
		return Bool(false)
	}
	exists, known := c.probed[name]
	if !known {
		c.step(loadSteps)
		var err error
		if exists, err = c.env.Exists(name); err != nil {
			c.fail("cannot look for %q: %v", name, err)
		}
		c.probed[name] = exists
	}
	return Bool(exists)
}

// firstOf returns the first of the named templates that exists.
func (r *run) firstOf(names []Value, optional bool) *template {
	var tried []string
	for _, name := range names {
		resolved := r.resolve(name)
		if t := r.find(resolved); t != nil {
			return t
		}
		if len(tried) < 5 {
			tried = append(tried, strconv.Quote(resolved))
		}
	}
	if !optional {
		r.fail(`there is no file %s; names start at the pillar root, or at this file's folder with "./"`, strings.Join(tried, " or "))
	}
	return nil
}

// instantiate runs a template. Without context that happens once in a render,
// and all who import it share its variables.
func (r *run) instantiate(t *template, s *scope, withContext bool) *module {
	if m := r.modules[t]; m != nil && !withContext {
		return m
	}
	outer := &scope{names: templateLocation(t.source.Name)}
	if withContext {
		outer = r.snapshot(s)
	}
	m := &module{scope: outer.child()}
	r.within(t, func() {
		r.line = 1
		m.out = r.capture(func() { r.execute(t.body, m.scope) })
	})
	if !withContext {
		r.modules[t] = m
	}
	return m
}

func (r *run) importModule(name *expr, s *scope, withContext bool) *module {
	m := r.instantiate(r.firstOf([]Value{r.eval(name, s)}, false), s, withContext)
	r.retain(m.scope)
	return m
}

func (p *parser) atContext() bool { return p.at("with", "context") || p.at("without", "context") }

func (p *parser) context(otherwise bool) bool {
	if !p.atContext() {
		return otherwise
	}
	with := p.take().text == "with"
	p.take()
	return with
}

func (p *parser) includeTag() action {
	name := p.expression()
	optional := p.accept("ignore", "missing")
	withContext := p.context(true)
	return func(r *run, s *scope) flow {
		v := r.eval(name, s)
		names, several := sequenceItems(v)
		if !several {
			names = []Value{v}
		}
		if t := r.firstOf(names, optional); t != nil {
			out := r.instantiate(t, s, withContext).out
			r.printCaptured(out.text.String(), out)
		}
		return proceed
	}
}

// importClause parses "NAME as ALIAS [with context]".
func (p *parser) importClause() (load func(*run, *scope) *module, alias string) {
	name := p.expression()
	p.expect("as")
	alias = p.assignableName()
	withContext := p.context(false)
	return func(r *run, s *scope) *module { return r.importModule(name, s, withContext) }, alias
}

func (p *parser) importTag() action {
	load, alias := p.importClause()
	return func(r *run, s *scope) flow {
		r.defineImported(s, alias, load(r, s))
		return proceed
	}
}

func (p *parser) fromTag() action {
	source := p.expression()
	p.expect("import")
	var names, aliases []string
	for more := true; more && !p.atContext(); more = p.accept(",") {
		name := p.assignableName()
		if strings.HasPrefix(name, "_") {
			p.fail("%s cannot be imported, as it starts with an underscore", name)
		}
		alias := name
		if p.accept("as") {
			alias = p.assignableName()
		}
		names, aliases = append(names, name), append(aliases, alias)
	}
	withContext := p.context(false)
	return func(r *run, s *scope) flow {
		m := r.importModule(source, s, withContext)
		r.step(3 * len(names))
		for i, name := range names {
			v := m.export(name)
			if v == nil {
				v = &undefined{at: r.position(), subject: name, complaint: "is not defined by the file that it is imported from"}
			}
			r.defineImported(s, aliases[i], v)
		}
		return proceed
	}
}

func (p *parser) importDataTag(format string) action {
	load, alias := p.importClause()
	return func(r *run, s *scope) flow {
		out := load(r, s).out
		r.define(s, alias, r.decode(format, out.text.String(), out.lines))
		return proceed
	}
}

func (p *parser) loadDataTag(t token) action {
	p.expect("as")
	assign, format := p.target(), strings.TrimPrefix(t.text, "load_")
	return p.capturing(t, "endload", func(r *run, s *scope, out *output) {
		assign(r, s, r.decode(format, out.text.String(), out.lines))
	})
}
