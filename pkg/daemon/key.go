package daemon

import (
	"encoding"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"gopkg.in/yaml.v3"
)

// keys are the fields of a configuration by their dotted names, sections included.
// Each Index leads there from the top.
type keys map[string]reflect.StructField

// Keys lists, in order, the dotted names of all that can be set in a C.
func Keys[C any]() []string {
	all := keysOf[C]()
	return slices.DeleteFunc(all.names(), func(name string) bool { return isSection(all[name].Type) })
}

func keysOf[C any]() keys {
	all := keys{}
	all.add("", nil, reflect.TypeFor[C]().Fields())
	return all
}

func (k keys) add(prefix string, index []int, fields iter.Seq[reflect.StructField]) {
	for field := range fields {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		field.Index = slices.Concat(index, field.Index)
		switch {
		case options == "inline":
			k.add(prefix, field.Index, pointedAt(field.Type).Fields())
		case name != "" && name != "-":
			k[prefix+name] = field
			if isSection(field.Type) {
				k.add(prefix+name+".", field.Index, pointedAt(field.Type).Fields())
			}
		}
	}
}

func (k keys) names() []string { return slices.Sorted(maps.Keys(k)) }

func pointedAt(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isSection is true of a struct that leaves its reading to us.
func isSection(t reflect.Type) bool {
	methods := reflect.PointerTo(pointedAt(t))
	return pointedAt(t).Kind() == reflect.Struct &&
		!methods.Implements(reflect.TypeFor[yaml.Unmarshaler]()) && !methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// expected says what a key of type t takes. No message repeats a value, which may be a secret.
func expected(t reflect.Type) string {
	switch t = pointedAt(t); {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with a unit, such as 30s or 12h"
	case t == reflect.TypeFor[slog.Level]():
		return "debug, info, warn or error"
	case isSection(t) || t.Kind() == reflect.Map:
		return "keys with values, indented below it"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case reflect.Zero(t).CanInt() || reflect.Zero(t).CanUint():
		return "a whole number"
	}
	return "one value, in quotes if it holds YAML's punctuation"
}

// unknown suggests the candidate that was probably meant: one with a similar spelling, or the same key in another section.
func unknown(what, word string, candidates []string) error {
	last := func(name string) string { return name[strings.LastIndex(name, ".")+1:] }
	distance := func(name string) int {
		spelling := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if last(name) == last(word) {
			return min(spelling, 3)
		}
		return spelling
	}
	nearest := slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > 3 {
		return fmt.Errorf("unknown %s %q; docs/configuration.md lists them, and the nearest is %q", what, word, nearest)
	}
	return fmt.Errorf("unknown %s %q; did you mean %q?", what, word, nearest)
}
