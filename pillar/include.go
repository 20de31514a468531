package pillar

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// include is a request for a file, from the top file or from another file.
type include struct {
	sls slsFile
	// defaults holds variables for the template, or is nil.
	defaults *Node
	// path is where the data will stand in the pillar.
	path []string
	// by stands for the files that ask.
	by *source
}

// use tells apart the uses of a file that can give different data.
type use struct {
	file                *file
	sls, defaults, path string
}

func (r *rendering) useOf(in include) use {
	u := use{file: in.sls.file, sls: strings.TrimSuffix(in.sls.name, "."), path: strings.Join(in.path, ":")}
	if in.defaults != nil {
		u.defaults = r.merger.identity(in.defaults)
	}
	return u
}

// layer is a file at one place in the order of merging.
type layer struct {
	source *source
	// below holds what the file includes.
	below []*layer
	path  []string
	// keys are those of the include's key option, which stands at the given place.
	keys []string
	at   Position
}

// load renders a file and those that it includes.
func (r *rendering) load(in include) *layer {
	u := r.useOf(in)
	s, again := r.loaded[u]
	if i := slices.IndexFunc(r.open, func(open *source) bool { return open.file == u.file }); i >= 0 {
		s, again = r.open[i], true
	} else if !again {
		s = r.read(u.file, in.sls.name, in.defaults)
		r.loaded[u] = s
	}
	s.by = append(s.by, in.by)
	l := &layer{source: s, path: in.path}
	// As in Salt, a file that is included again brings its own keys but not its
	// includes. That also ends a cycle.
	if again && len(r.open) > 0 {
		return l
	}
	r.open = append(r.open, s)
	for _, item := range s.data.Get("include").list() {
		l.below = append(l.below, r.follow(item, in, s)...)
	}
	r.open = r.open[:len(r.open)-1]
	return l
}

// flatten returns a file's data, laid over that of the files that it includes.
func (r *rendering) flatten(l *layer) *Node {
	var data []*Node
	for _, included := range l.below {
		// Salt does not nest a file that holds nothing.
		if inner := r.flatten(included); len(inner.Entries) > 0 {
			data = append(data, r.nest(inner, included, l.source))
		}
	}
	return r.merge(append(data, r.own(l.source)), l.path, Position{l.source.file.path, 1})
}

func (n *Node) without(key string) *Node {
	if n.Get(key) == nil {
		return n
	}
	rest := *n
	rest.Entries = slices.DeleteFunc(slices.Clone(n.Entries), func(e Entry) bool { return e.Key == key })
	return &rest
}

// follow loads the files that one item of an include list names.
func (r *rendering) follow(item *Node, from include, by *source) []*layer {
	options, err := readInclude(item, from.defaults)
	if err != nil {
		r.fail(item.Position, err)
		return nil
	}
	in := include{defaults: options.defaults, path: slices.Concat(from.path, options.keys), by: by}
	var layers []*layer
	for in.sls = range r.find(from.sls.absolute(options.name), item.Position) {
		if !r.spend(size{values: 2 * len(options.keys), depth: len(in.path)}, item.Position) {
			break
		}
		l := r.load(in)
		l.keys, l.at = options.keys, item.Position
		layers = append(layers, l)
	}
	return layers
}

type includeOptions struct {
	name     string
	keys     []string
	defaults *Node
}

// readInclude reads NAME, which passes on the defaults of the including file, or
// NAME: {key: A:B, defaults: {...}}.
func readInclude(item, inherited *Node) (includeOptions, error) {
	if item.isName() {
		return includeOptions{name: item.Text, defaults: inherited}, nil
	}
	if len(item.Entries) != 1 || item.Entries[0].Value.Kind != Map && item.Entries[0].Value.Kind != Null {
		return includeOptions{}, item.Position.Errorf("an include is a name, or a name with key and defaults indented below it")
	}
	options := includeOptions{name: item.Entries[0].Key}
	for _, option := range item.Entries[0].Value.Entries {
		switch value := option.Value; {
		case option.Key == "key" && value.isName():
			options.keys = strings.Split(value.Text, ":")
		case option.Key == "defaults" && value.Kind == Map:
			options.defaults = value
		case (option.Key == "key" || option.Key == "defaults") && value.Text == "" && value.Kind == String,
			(option.Key == "key" || option.Key == "defaults") && value.Kind == Null:
		default:
			return options, option.Position.Errorf("cannot use the option %.80q; an include takes key: NAME and a map of defaults", option.Key)
		}
	}
	return options, nil
}

// absolute resolves a name that s includes: ".x" is beside s, "..x" a folder up,
// and "." the init.sls beside s.
func (s slsFile) absolute(name string) string {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name
	}
	folder := path.Dir(s.file.name)
	for range len(name) - len(rest) - 1 {
		if folder == "." {
			return name // Above the root, and so refused as no name.
		}
		folder = path.Dir(folder)
	}
	if folder == "." {
		return cmp.Or(rest, "init")
	}
	return strings.ReplaceAll(folder, "/", ".") + "." + rest
}

// nest puts the data of an included layer under its keys.
func (r *rendering) nest(data *Node, l *layer, includer *source) *Node {
	if len(l.keys) == 0 || r.stopped() {
		return data
	}
	via := except(r.contributors(includer, l), l.at.File)
	for _, key := range slices.Backward(l.keys) {
		data = &Node{Kind: Map, Position: l.at, Entries: []Entry{{Key: key, Position: l.at, Value: data, via: via}}}
	}
	return data
}
