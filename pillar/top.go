package pillar

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pgpillar/pgpillar/pillar/internal/target"
)

const topName = "top.sls"

// topFile is a top file, checked in full: a fault under a target that does not
// match is still a fault, so that it shows on whichever cluster is tried first.
type topFile struct {
	rules    []*rule
	includes []*Node
	// optional holds the names listed with ignore_missing. As in Salt, that goes
	// for the name wherever else it is used.
	optional []string
	warnings []*Error
	// cost is that of all the targets.
	cost int
}

// rule is a target and what it gets.
type rule struct {
	expression    string
	target        Target
	order         int64
	ignoreMissing bool
	names         []*Node
}

// chosen returns the SLS names that the top files give to the cluster.
func (r *rendering) chosen() []*Node {
	var matched []*rule
	subject := r.cluster.subject()
	for _, rule := range r.rules() {
		if rule.target.matcher(subject) {
			matched = append(matched, rule)
		}
	}
	slices.SortStableFunc(matched, func(a, b *rule) int { return cmp.Compare(a.order, b.order) })
	var names []*Node
	seen := map[string]bool{}
	for _, rule := range matched {
		for _, name := range rule.names {
			if !seen[name.Text] {
				seen[name.Text] = true
				names = append(names, name)
			}
		}
	}
	return names
}

// rules returns those of top.sls and of the top files that it includes.
func (r *rendering) rules() []*rule {
	f, err := r.tree.file(topName)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no pillar root holds this file, which says what each cluster gets; check the folder and pillar_roots")
	}
	if err != nil {
		r.fail(Position{File: topName}, err)
		return nil
	}
	main := r.top(f)
	rules := main.rules
	done := map[*file]bool{f: true}
	for _, item := range main.includes {
		for included := range r.find(item.Text, item.Position) {
			if done[included.file] {
				continue
			}
			done[included.file] = true
			top := r.top(included.file)
			if len(top.includes) > 0 {
				r.warn(top.includes[0].Position, "as in Salt, an included top file cannot include others; list this in "+f.path)
			}
			rules = r.overlay(rules, top.rules, item.Position)
		}
	}
	return rules
}

// overlay adds later rules. As in Salt, one that repeats a target takes its place.
func (r *rendering) overlay(rules, later []*rule, at Position) []*rule {
	r.merger.work += len(rules) / 8
	index := make(map[string]int, len(later))
	for i, rule := range later {
		index[rule.expression] = i
	}
	rules, later = slices.Clone(rules), slices.Clone(later)
	for i, rule := range rules {
		if j, found := index[rule.expression]; found {
			r.warn(at, fmt.Sprintf("this top file repeats the target %.200q, and its list replaces the earlier one", rule.expression))
			rules[i], later[j] = later[j], nil
		}
	}
	return append(rules, slices.DeleteFunc(later, func(rule *rule) bool { return rule == nil })...)
}

func (r *rendering) top(f *file) *topFile {
	root := r.data(f, "", nil)
	top, err := r.tree.tops.get(f.name, root, func() (*topFile, error) { return r.tree.readTop(root) })
	if err != nil {
		r.fail(Position{File: f.path}, err)
		return &topFile{}
	}
	r.merger.work += top.cost
	r.warnings = append(r.warnings, top.warnings...)
	for _, name := range top.optional {
		r.optional[name] = true
	}
	return top
}

func (t *Tree) readTop(root *Node) (*topFile, error) {
	top := &topFile{}
	for _, entry := range root.Entries {
		switch {
		case entry.Key == "include":
			top.includes = entry.Value.list()
			if i := slices.IndexFunc(top.includes, func(n *Node) bool { return !n.isName() }); i >= 0 {
				return nil, top.includes[i].Position.Errorf("a top file includes others by name alone")
			}
		case entry.Value.Kind != Map && entry.Value.Kind != Null:
			return nil, entry.Position.Errorf("%.80q must be an environment that holds targets; put the targets under %q", entry.Key, saltenv+":")
		case entry.Key != saltenv:
			top.warnings = append(top.warnings, &Error{entry.Position,
				fmt.Sprintf("the environment %.80q is ignored: only %s is served; target G@env:NAME there", entry.Key, saltenv)})
		default:
			if err := t.readRules(top, entry.Value); err != nil {
				return nil, err
			}
		}
	}
	return top, nil
}

func (t *Tree) readRules(top *topFile, targets *Node) error {
	for _, entry := range targets.Entries {
		rule, err := t.readRule(entry)
		if err != nil {
			return err
		}
		if top.cost += rule.target.cost; top.cost > maxTargetCost {
			return entry.Position.Errorf("the targets are longer than the limit of %d words and characters of patterns; choose clusters by their grains", maxTargetCost)
		}
		top.rules = append(top.rules, rule)
		if rule.ignoreMissing {
			for _, name := range rule.names {
				top.optional = append(top.optional, name.Text)
			}
		}
	}
	return nil
}

func (t *Tree) readRule(entry Entry) (*rule, error) {
	rule, kind := &rule{expression: entry.Key}, target.Compound
	for _, item := range entry.Value.list() {
		if item.isName() {
			rule.names = append(rule.names, item)
		} else if item.Kind != Map {
			return nil, item.Position.Errorf("expected the name of an SLS file")
		}
		for _, option := range item.Entries {
			switch value := typed(option.Value.Text); {
			case option.Key == "match" && value.Kind == String:
				kind = value.Text
			case option.Key == "order" && value.Kind == Int:
				rule.order = value.Int
			case option.Key == "ignore_missing" && value.Kind == Bool:
				rule.ignoreMissing = value.Bool
			default:
				return nil, option.Position.Errorf("cannot use the option %.80q; a target takes SLS names, match: MATCHER, order: NUMBER and ignore_missing: true", option.Key)
			}
		}
	}
	var err error
	rule.target, err = t.targets.get([2]string{kind, entry.Key}, func() (Target, error) {
		return parseTarget(kind, entry.Key, t.options.Nodegroups)
	})
	if err != nil {
		return nil, entry.Position.Errorf("%v", err)
	}
	return rule, nil
}

// isName is true for any scalar with a text: 2024 names 2024.sls.
func (n *Node) isName() bool { return n.Text != "" && n.Kind != Null && n.Kind != Hidden }
