package jinja

import "strings"

// builder builds a string within the limits.
type builder struct {
	r    *run
	text strings.Builder
}

func (b *builder) write(s string) {
	b.r.checkText(b.text.Len() + len(s))
	// A growing buffer holds up to twice its text.
	b.r.allocate(2 * len(s))
	b.r.step(1 + len(s)/64)
	b.text.WriteString(s)
}

func (b *builder) repeat(s string, n int) { b.write(string(b.r.repeatText(s, int64(n)))) }

func (b *builder) value() String { return String(b.text.String()) }

func (r *run) builder() *builder { return &builder{r: r} }

// output is rendered text with the origin of each line, which is where its first
// visible character was written.
type output struct {
	builder
	lines []Position
	// settled is whether the last line has a visible character.
	settled bool
}

// capture collects what code prints.
func (r *run) capture(code func()) *output {
	outer, inner := r.out, &output{builder: builder{r: r}, lines: []Position{r.position()}}
	r.out = inner
	code()
	r.out = outer
	return inner
}

// print adds text whose nth line, counted from 0, comes from origin(n).
func (o *output) print(text string, origin func(n int) Position) {
	o.write(text)
	n := 0
	for line := range strings.Lines(text) {
		o.r.step(1)
		if !o.settled {
			o.lines[len(o.lines)-1] = origin(n)
			o.settled = strings.TrimLeft(line, " \t") != ""
		}
		if strings.HasSuffix(line, "\n") {
			o.r.allocate(objectBytes)
			o.lines = append(o.lines, origin(n))
			o.settled = false
		}
		n++
	}
}

// printSource adds text that stands in the template from the current line on.
func (r *run) printSource(text string) {
	r.out.print(text, func(n int) Position { return Position{r.template.source.File, r.line + n} })
}

// printComputed adds text that the current line computed.
func (r *run) printComputed(text string) {
	r.out.print(text, func(int) Position { return r.position() })
}

// printCaptured adds text that was made from an earlier output. The origins
// carry over if the lines still pair up.
func (r *run) printCaptured(text string, from *output) {
	if strings.Count(text, "\n")+1 != len(from.lines) {
		r.printComputed(text)
		return
	}
	r.out.print(text, func(n int) Position { return from.lines[n] })
}
