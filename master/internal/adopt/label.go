package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/states"
)

var notInLabels = regexp.MustCompile(`[^\pL\pN]+`)

// named labels each grant by its database, its first recipient and what it is about. Where that fits several, the label also says where.
func named(grants []states.Grant) map[string]states.Grant {
	all, sharing, counts := map[string]states.Grant{}, map[string][]states.Grant{}, map[string]int{}
	for _, g := range grants {
		sharing[label(g)] = append(sharing[label(g)], g)
	}
	for _, g := range grants {
		name := label(g)
		if alike := sharing[name]; len(alike) > 1 {
			name = tidy(name + "_" + distinction(g, alike[0], alike[len(alike)-1]))
		}
		for base := name; all[name].To != nil; name = fmt.Sprintf("%s_%d", base, counts[base]+1) {
			counts[base]++
		}
		all[name] = g
	}
	return all
}

func tidy(label string) string { return strings.Trim(notInLabels.ReplaceAllString(label, "_"), "_") }

func label(g states.Grant) string {
	label := g.To[0] + "_" + subject(g)
	if !strings.HasPrefix(label, g.Database+"_") {
		label = g.Database + "_" + label
	}
	return tidy(label)
}

func subject(g states.Grant) string {
	var prefix string
	if g.FutureOnly {
		prefix = "future_"
	}
	if len(g.Columns) > 0 {
		return "columns"
	}
	for _, class := range slices.Concat(states.ObjectClasses(), states.SchemalessClasses(), []states.Class{states.ClassSchema}) {
		if _, has := g.Privileges[class]; has {
			return prefix + cmp.Or(string(g.Access), string(class))
		}
	}
	return prefix + cmp.Or(string(g.Access), string(states.ClassDatabase))
}

// distinction is a few words that set a grant apart from two others with its label, of which it may be one.
func distinction(g, first, last states.Grant) string {
	differs := func(list func(states.Grant) []string) bool {
		return len(list(g)) > 0 && (!slices.Equal(list(g), list(first)) || !slices.Equal(list(g), list(last)))
	}
	switch {
	case differs(func(g states.Grant) []string { return g.Schemas }):
		return "in_" + strings.ReplaceAll(g.Schemas[0], "*", "all")
	case differs(func(g states.Grant) []string { return g.Objects }):
		name, _, _ := strings.Cut(g.Objects[0], "(")
		return name
	case differs(func(g states.Grant) []string { return g.Creators }):
		return "of_" + g.Creators[0]
	}
	return ""
}
