package compile

import (
	"regexp"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

var parameterName = regexp.MustCompile(`^([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*)(\.[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*)*$`)

func settings(v form.Value) states.Settings {
	var all states.Settings
	spellings := map[string]string{}
	for _, entry := range v.Entries() {
		if !parameterName.MatchString(entry.Key) {
			entry.Errorf("this is not the name of a parameter; write it as in postgresql.conf, such as `work_mem: 64MB`")
			continue
		}
		for part := range strings.SplitSeq(entry.Key, ".") {
			checkName(entry, part)
		}
		if other, twice := spellings[strings.ToLower(entry.Key)]; twice {
			entry.Errorf("the parameter is also set as %q, and case does not tell parameters apart; keep one spelling", other)
		}
		spellings[strings.ToLower(entry.Key)] = entry.Key
		put(&all, entry.Key, setting(entry))
	}
	return all
}

// setting keeps one value as it is. The planner knows which parameters are lists, and reads "a, b" as two elements there.
func setting(v form.Value) []string {
	if v.Node.Kind != pillar.List {
		return []string{v.Text()}
	}
	if v.Empty() {
		return []string{""}
	}
	var elements []string
	for _, item := range v.Items() {
		elements = append(elements, item.Text())
	}
	return elements
}

func (c *compiler) settingsIn(v form.Value) map[string]states.Settings {
	var all map[string]states.Settings
	for _, entry := range v.Entries() {
		if checkName(entry, entry.Key) {
			c.needDatabase(entry, entry.Key)
			put(&all, entry.Key, settings(entry))
		}
	}
	return all
}

// put keeps a map nil until it has an entry, so that an empty key equals an omitted one.
func put[M ~map[K]V, K comparable, V any](target *M, key K, value V) {
	if *target == nil {
		*target = M{}
	}
	(*target)[key] = value
}

func putIn[V any](all map[string]map[string]V, outer, inner string, value V) {
	of := all[outer]
	put(&of, inner, value)
	all[outer] = of
}
