package form

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
)

// AnyName is the key that Describe tries in a map of things by name.
const AnyName = "sample"

// maxDepth ends the description of a reader that calls itself. Anything is valid below it.
const maxDepth = 16

// templatePattern finds Jinja in a key or a value.
const templatePattern = `\{[{%]`

// Document is a kind of file that Describe can make a schema for.
type Document struct {
	// Read reads the tree as it would a user's file, and must use the given report.
	Read func(report Report, root *pillar.Node)
	// Fragment says that a file is a template, and is merged with others. So no key
	// is required, any value may be null, and any text may hold Jinja.
	Fragment bool
	// Names lists, by the dotted path of a map, the names that are read in a way of their own.
	Names map[string][]string
}

// Describe finds the schema of a document from its readers. For each place in the
// document, it runs them on small trees with one sample value in that place, and records
// which methods of Value they call on it. A sample that they call none on is valid
// unless they report a fault in it.
//
// So a reader that takes a word or a key without those methods must use Value.Is or Value.HasAny.
func Describe(d Document) *Schema { return d.describe(nil) }

// place leads from the root to a value, through keys and listItem.
type place []string

const listItem = "[]"

func (at place) below(key string) place { return append(slices.Clone(at), key) }

func (d Document) try(at place, sample pillar.Node) *probe {
	p := &probe{node: &sample}
	root := p.node
	for _, key := range slices.Backward(at) {
		if key == listItem {
			root = &pillar.Node{Kind: pillar.List, Items: []*pillar.Node{root}}
		} else {
			root = &pillar.Node{Kind: pillar.Map, Entries: []pillar.Entry{{Key: key, Value: root}}}
		}
	}
	d.Read(Report{probe: p}, root)
	return p
}

func (d Document) describe(at place) *Schema {
	s := &Schema{}
	if len(at) > maxDepth {
		return s
	}
	// An editor completes a key for the first of its types.
	d.describeScalar(at, s)
	d.describeMap(at, s)
	d.describeList(at, s)
	if d.Fragment || d.try(at, pillar.Node{}).takesEmpty() {
		s.Type = append(s.Type, typeNull)
	}
	if len(s.Type) == 0 {
		return Never()
	}
	if reflect.DeepEqual(s, &Schema{Type: []Type{typeString, typeNumber, typeBoolean, typeObject, typeArray, typeNull}}) {
		return &Schema{}
	}
	return s
}

func (d Document) describeMap(at place, s *Schema) {
	empty := d.try(at, pillar.Node{Kind: pillar.Map})
	full := d.try(at, pillar.Node{Kind: pillar.Map, Entries: []pillar.Entry{{Key: AnyName, Value: &pillar.Node{}}}})
	switch {
	case full.fixed:
		s.Properties, s.AdditionalProperties = d.describeKeys(at, full.keys), Never()
		switch {
		case d.Fragment:
			s.PatternProperties = map[string]*Schema{templatePattern: {}}
		case len(empty.required) > 0:
			s.Required = full.required
		case len(full.required) > 0:
			// Here {} is an empty list, and not an item that lacks its keys.
			s.If, s.Then = &Schema{MinProperties: 1}, &Schema{Required: full.required}
		}
	case full.named:
		s.Properties, s.AdditionalProperties = d.describeKeys(at, d.Names[strings.Join(at, ".")]), d.describe(at.below(AnyName))
	case full.ignored(), full.searched && len(full.scalars) == 0:
		// The reader may want a key that the sample lacks, so any map has to pass.
	case empty.takesEmpty(), d.Fragment:
		// To an editor, {{ name }} without quotes is an empty map.
		s.AdditionalProperties = Never()
	default:
		return
	}
	s.Type = append(s.Type, typeObject)
}

func (d Document) describeKeys(at place, keys []string) map[string]*Schema {
	var schemas map[string]*Schema
	if len(keys) > 0 {
		schemas = map[string]*Schema{}
	}
	for _, key := range keys {
		schemas[key] = d.describe(at.below(key))
	}
	return schemas
}

func (d Document) describeList(at place, s *Schema) {
	empty := d.try(at, pillar.Node{Kind: pillar.List})
	full := d.try(at, pillar.Node{Kind: pillar.List, Items: []*pillar.Node{{Kind: pillar.String, Text: AnyName}}})
	switch {
	case full.listed:
		s.Items = d.describe(at.below(listItem))
	case full.ignored():
	case empty.takesEmpty():
		s.MaxItems = new(0)
	default:
		return
	}
	s.Type = append(s.Type, typeArray)
}

func (d Document) describeScalar(at place, s *Schema) {
	var all scalarForm
	for _, sample := range []struct {
		node pillar.Node
		// ifIgnored is what is valid if no reader minds the node.
		ifIgnored scalarForm
	}{
		{pillar.Node{Kind: pillar.String, Text: AnyName}, scalarForm{anyText: true}},
		{pillar.Node{Kind: pillar.Int, Text: "1", Int: 1}, scalarForm{anyNumber: true}},
		{pillar.Node{Kind: pillar.Bool, Text: "true", Bool: true}, trueForm()},
		{pillar.Node{Kind: pillar.Bool, Text: "false"}, falseForm()},
	} {
		p := d.try(at, sample.node)
		// The second test is for a keyword such as "off", which is no text to YAML.
		if p.ignored() || sample.node.Kind == pillar.Bool && !p.faulty {
			all = all.or(sample.ifIgnored)
		}
		for _, form := range append(p.scalars, scalarForm{words: p.words}) {
			all = all.or(form)
		}
	}
	if d.Fragment && all.takesText() {
		all.patterns = append(all.patterns, templatePattern)
	}
	all.addTo(s)
}
