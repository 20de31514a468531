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
}

// use tells apart the uses of a file that can give different data.
type use struct {
	file           *file
	defaults, path string
}

func (r *rendering) useOf(in include) use {
	u := use{file: in.sls.file, path: strings.Join(in.path, ":")}
	if in.defaults != nil {
		u.defaults = r.merger.identity(in.defaults)
	}
	return u
}

// load returns a file's data, laid over that of the files that it includes.
func (r *rendering) load(in include) *Node {
	u := r.useOf(in)
	// As in Salt, a file that is included again brings its own keys but not its
	// includes. That also ends a cycle.
	if i := slices.IndexFunc(r.open, func(open use) bool { return open.file == u.file }); i >= 0 {
		return r.loaded[r.open[i]]
	}
	if own, again := r.loaded[u]; again && len(r.open) > 0 {
		return own
	}
	data := r.data(in.sls.file, in.sls.name, in.defaults)
	own := data.without("include")
	r.loaded[u] = own
	r.open = append(r.open, u)
	defer func() { r.open = r.open[:len(r.open)-1] }()

	var layers []*Node
	for _, item := range data.Get("include").list() {
		layers = append(layers, r.follow(item, in)...)
	}
	return r.merge(append(layers, own), in.path, Position{u.file.path, 1})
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
func (r *rendering) follow(item *Node, from include) []*Node {
	options, err := readInclude(item, from.defaults)
	if err != nil {
		r.fail(item.Position, err)
		return nil
	}
	in := include{defaults: options.defaults, path: slices.Concat(from.path, options.keys)}
	var layers []*Node
	for in.sls = range r.find(from.sls.absolute(options.name), item.Position) {
		if !r.spend(size{values: 2 * len(options.keys), depth: len(in.path)}, item.Position) {
			break
		}
		// Salt does not nest a file that holds nothing.
		if data := r.load(in); len(data.Entries) > 0 {
			layers = append(layers, nest(data, options.keys, item.Position))
		}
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

func nest(data *Node, keys []string, at Position) *Node {
	for _, key := range slices.Backward(keys) {
		data = &Node{Kind: Map, Position: at, Entries: []Entry{{Key: key, Position: at, Value: data}}}
	}
	return data
}
