package pillar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/jinja"
	"github.com/pgpillar/pgpillar/pillar/internal/pattern"
	"github.com/pgpillar/pgpillar/pillar/internal/target"
)

// rendering is the work on one cluster. After an error it goes on with the other
// files, so that one run shows the faults of them all.
type rendering struct {
	ctx     context.Context
	tree    *Tree
	cluster Cluster
	grains  jinja.Value
	subject target.Cluster
	merger  merger
	budget  jinja.Budget

	// everyTarget takes all the targets of the top files as matching, to see which files they lead to.
	everyTarget bool
	// optional holds the names that may be missing.
	optional map[string]bool
	loaded   map[use]*source
	// open holds the files whose includes are being followed, outermost first.
	open   []*source
	broken map[*file]bool
	asked  map[question]bool
	// current is the file to blame for a panic.
	current Position

	size     size
	includes int
	// paid is how much of the includes and of the merger's work the budget has been charged.
	paid struct{ includes, work int }
	// exhausted is set once a limit is passed.
	exhausted bool
	errors    []error
	warnings  []*Error
}

func newRendering(ctx context.Context, t *Tree, cluster Cluster) *rendering {
	return &rendering{
		ctx: ctx, tree: t, cluster: cluster, merger: merger{appendLists: t.options.MergeLists},
		grains: templateValue(cluster.grains()), subject: cluster.subject(),
		optional: map[string]bool{}, loaded: map[use]*source{}, broken: map[*file]bool{}, asked: map[question]bool{},
		current: Position{File: topName},
	}
}

func (r *rendering) pillar() *Node {
	if err := r.tree.checkRoots(); err != nil {
		r.fail(Position{File: "fleet.yaml"}, err)
		return nil
	}
	// All files are loaded before any is merged, as a later one may include an earlier one.
	var layers []*layer
	for _, choice := range r.chosen() {
		for sls := range r.find(choice.name.Text, choice.name.Position) {
			layers = append(layers, r.load(include{sls: sls, by: choice.by}))
		}
	}
	if len(layers) == 0 || len(r.errors) > 0 {
		return &Node{Kind: Map, Position: Position{File: topName}}
	}
	data := make([]*Node, len(layers))
	for i, l := range layers {
		data[i] = r.flatten(l)
	}
	return r.merge(data, nil, Position{topName, 1})
}

func (r *rendering) stopped() bool {
	return r.exhausted || len(r.errors) >= maxErrors || r.ctx.Err() != nil
}

// fail records an error, at the given place unless it has its own.
func (r *rendering) fail(at Position, err error) {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		fault = &Error{at, err.Error()}
	}
	if !r.stopped() && !slices.ContainsFunc(r.errors, func(known error) bool { return known.Error() == fault.Error() }) {
		r.errors = append(r.errors, fault)
	}
}

func (r *rendering) warn(at Position, message string) {
	r.warnings = append(r.warnings, &Error{at, message})
}

// spend counts toward the limits of the cluster, and reports whether to go on.
func (r *rendering) spend(more size, at Position) bool {
	r.size.add(more)
	includes, work := r.includes-r.paid.includes, r.merger.work-r.paid.work
	r.paid.includes, r.paid.work = r.includes, r.merger.work
	overdrawn := r.budget.Spend(includes*includeSteps+work*workSteps, work*workBytes)
	err := pillarLimits().check(r.size, at, "with this file the cluster's pillar")
	switch {
	case r.includes > maxIncludes:
		err = at.Errorf("the cluster's pillar names files more than the limit of %d times", maxIncludes)
	case len(r.open) > maxIncludeDepth:
		err = at.Errorf("includes are nested deeper than the limit of %d", maxIncludeDepth)
	case r.merger.work > maxWork:
		err = at.Errorf("merging the cluster's pillar takes more than the limit of %d steps; include large files once, from %s", maxWork, topName)
	case err == nil:
		err = overdrawn
	}
	if err != nil {
		r.fail(at, err)
		r.exhausted = true
	}
	return !r.stopped()
}

// charge is spend for work that only the budget bounds.
func (r *rendering) charge(steps, bytes int, at Position) {
	if err := r.budget.Spend(steps, bytes); err != nil {
		r.fail(at, err)
		r.exhausted = true
	}
}

func (r *rendering) merge(layers []*Node, path []string, at Position) *Node {
	if r.stopped() {
		return layers[0]
	}
	merged := r.merger.maps(layers, slices.Clip(path))
	r.spend(size{}, at)
	return merged
}

// read renders a file. Its data is empty if it is faulty.
func (r *rendering) read(f *file, sls string, defaults *Node) *source {
	s := &source{file: f, data: &Node{Kind: Map, Position: Position{f.path, 1}}}
	if !r.broken[f] && !r.stopped() {
		data, err := r.evaluate(s, sls, defaults)
		if err != nil {
			r.broken[f] = true
			r.fail(Position{f.path, 1}, err)
			r.exhausted = r.exhausted || r.budget.Err() != nil
		} else if r.spend(data.size, Position{f.path, 1}) && data.node.Kind == Map {
			s.data = data.node
		}
	}
	return s
}

// slsFile is a file and the dotted name that found it.
type slsFile struct {
	name string
	file *file
}

// find yields the files that a name or a wildcard stands for. It reads them one
// by one, so that a limit stops it before they are all in memory.
func (r *rendering) find(wanted string, at Position) iter.Seq[slsFile] {
	return func(yield func(slsFile) bool) {
		for _, name := range r.names(wanted, at) {
			if r.includes++; !r.spend(size{}, at) {
				return
			}
			f, err := r.sls(name)
			switch {
			case errors.Is(err, fs.ErrNotExist):
				r.missing(name, r.optional[wanted], at)
			case err != nil:
				r.fail(at, fmt.Errorf("cannot read SLS %.200q: %w", name, err))
			case !yield(slsFile{name, f}):
				return
			}
		}
	}
}

func (r *rendering) names(wanted string, at Position) []string {
	if !r.spend(size{}, at) {
		return nil
	}
	names, err := r.expand(strings.ReplaceAll(wanted, "/", "."))
	if err != nil {
		r.fail(at, fmt.Errorf("cannot expand %.200q: %w", wanted, err))
	} else if len(names) == 0 {
		if r.includes++; !r.optional[wanted] {
			r.fail(at, fmt.Errorf("no SLS file matches %.200q; if that is expected, list it in %s with ignore_missing: true", wanted, topName))
		}
	}
	return names
}

func (r *rendering) expand(wanted string) ([]string, error) {
	prefix := pattern.Literal(wanted)
	if prefix == wanted {
		return []string{wanted}, nil
	}
	matches, err := pattern.Glob(wanted)
	if err != nil {
		return nil, err
	}
	candidates, err := r.named(prefix)
	r.merger.work += len(wanted) + len(candidates)
	var names []string
	for _, candidate := range candidates {
		if matches(candidate.Name) {
			names = append(names, candidate.Name)
		}
	}
	return slices.Compact(names), err
}

// missing reports a name that has no file, with the likely cause.
func (r *rendering) missing(name string, optional bool, at Position) {
	// An unreadable tree only costs the hint.
	if near, _ := r.named(name); len(near) > 0 && near[0].Name == name {
		message := fmt.Sprintf("SLS %q cannot reach %q: a dot in a name stands for a folder, and a link must lead to a file; rename or fix it", name, near[0].Path)
		if optional {
			r.warn(at, message)
		} else {
			r.fail(at, errors.New(message))
		}
		return
	}
	stem := strings.ReplaceAll(name, ".", "/")
	switch {
	case optional:
	case strings.HasSuffix(name, ".sls"):
		r.fail(at, fmt.Errorf("SLS %.200q not found; leave out the .sls", name))
	default:
		r.fail(at, fmt.Errorf("SLS %.200q not found: no pillar root holds %.200q or %.200q", name, stem+".sls", stem+"/init.sls"))
	}
}
