package states

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// patternSet is a grant's objects or its exceptions. A list can name every table, so names are looked up and only globs are tried in turn.
type patternSet struct {
	all []pattern
	// byName and globs hold places in all.
	byName map[string][]int
	globs  []int
}

func parsePatterns(texts []string) patternSet {
	set := patternSet{byName: map[string][]int{}}
	for i, text := range texts {
		p := parsePattern(text)
		set.all = append(set.all, p)
		names, exact := p.names()
		if !exact {
			set.globs = append(set.globs, i)
			continue
		}
		for _, name := range names {
			set.byName[name] = append(set.byName[name], i)
		}
	}
	return set
}

// names lists the names of all that the pattern can match, unless it is open to any number of them.
func (p pattern) names() (names []string, exact bool) {
	for _, reading := range append([]patternReading{{pattern: p}}, p.readings...) {
		for _, glob := range []string{reading.text, reading.routine, strings.TrimSpace(reading.routine)} {
			only, spelled := onlyName(glob)
			if _, malformed := path.Match(pathPattern(glob), ""); !spelled && malformed == nil {
				return nil, false
			}
			names = append(names, glob, only)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }), true
}

func (s patternSet) empty() bool { return len(s.all) == 0 }

// matching yields the patterns that match an object.
func (s patternSet) matching(c *contents, group objectGroup, object objectRow, hidden bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, places := range [][]int{s.byName[object.Name], s.globs} {
			for _, i := range places {
				if s.all[i].matches(c, group, object, hidden) && !yield(s.all[i].text) {
					return
				}
			}
		}
	}
}

func matchesAny(patterns patternSet, c *contents, group objectGroup, object objectRow, hidden bool) bool {
	for range patterns.matching(c, group, object, hidden) {
		return true
	}
	return false
}
