package compile

import (
	"encoding/csv"
	"regexp"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

var parameterName = regexp.MustCompile(`^[\pL_][\pL\pN_$]*(\.[\pL_][\pL\pN_$]*)*$`)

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

func setting(v form.Value) []string {
	if v.Node.Kind != pillar.List {
		if ListParameter(v.Key) {
			return splitList(v)
		}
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

// ListParameter tells whether PostgreSQL quotes each element of the parameter, so that "a, b" would be one name.
func ListParameter(name string) bool {
	switch strings.ToLower(name) {
	case "search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries":
		return true
	default:
		return false
	}
}

// splitList reads a list as SHOW prints it, such as: "$user", public.
func splitList(v form.Value) []string {
	text := strings.TrimSpace(v.Text())
	if text == "" {
		return []string{""}
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	lines, err := reader.ReadAll()
	if err != nil || len(lines) != 1 {
		v.Errorf("cannot tell the elements apart; write them as a list, such as [$user, public]")
		return nil
	}
	for i, element := range lines[0] {
		lines[0][i] = strings.TrimSpace(element)
	}
	return lines[0]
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
