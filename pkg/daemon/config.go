// Package daemon is what the master and the agent do alike as processes: read a
// configuration file, log, keep a folder to themselves, and serve metrics and probes.
package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"
)

// ReadConfig fills config from a YAML file, in which an unknown key is an
// error. Each of paths points into config, and is then made absolute, starting
// from the file's folder, which is returned.
func ReadConfig[C any](file string, config *C, paths ...*string) (dir string, err error) {
	return ReadConfigWith(file, nil, config, paths...)
}

// ReadConfigWith is ReadConfig with settings laid over the file, in order.
func ReadConfigWith[C any](file string, settings []Setting, config *C, paths ...*string) (dir string, err error) {
	top, err := parse(file)
	if err != nil {
		return "", err
	}
	r := reader{config: reflect.ValueOf(config), keys: keysOf[C](), seen: map[string]bool{}}
	r.origin = func(node *yaml.Node) string { return fmt.Sprintf("%s:%d", file, node.Line) }
	r.section("", top)
	for _, setting := range settings {
		r.set(setting)
	}
	if len(r.faults) > 0 {
		return "", errors.Join(r.faults...)
	}
	if dir, err = filepath.Abs(filepath.Dir(file)); err != nil {
		return "", err
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return dir, nil
}

// parse returns the file's one mapping, which may be empty.
func parse(file string) (*yaml.Node, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	top := &yaml.Node{}
	for decoder := yaml.NewDecoder(in); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, syntaxError(file, err)
		case isNull(document.Content[0]):
		case top.Kind != 0:
			return nil, fmt.Errorf("%s:%d: a second YAML document; remove the --- between them", file, document.Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("%s:%d: each line must be KEY: VALUE, with a space after the colon", file, document.Line)
		default:
			top = document.Content[0]
		}
	}
}

func syntaxError(file string, err error) error {
	fault := strings.TrimPrefix(err.Error(), "yaml: ")
	place, numbered := strings.CutPrefix(fault, "line ")
	if !numbered {
		place = " " + fault
	}
	return fmt.Errorf("%s:%s; use plain spaces, not tabs, and quote a value that holds punctuation", file, place)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// reader fills a configuration key by key, so that each fault names its key and one run shows them all.
type reader struct {
	config reflect.Value
	keys   keys
	origin func(*yaml.Node) string
	seen   map[string]bool
	faults []error
}

func (r *reader) section(prefix string, mapping *yaml.Node) {
	for i := 0; i < len(mapping.Content); i += 2 {
		r.assign(prefix+mapping.Content[i].Value, mapping.Content[i], mapping.Content[i+1])
	}
}

func (r *reader) assign(name string, key, value *yaml.Node) {
	var err error
	switch field, known := r.keys[name]; {
	case !known:
		err = unknown("key", name, r.keys.names())
	case r.seen[name]:
		err = fmt.Errorf("%s is set twice; keep one", name)
	case isNull(value): // The default stays.
	case isSection(field.Type) && value.Kind == yaml.MappingNode:
		r.field(field.Index)
		r.section(name+".", value)
	default:
		err = decode(name, value, r.field(field.Index))
	}
	r.seen[name] = true
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("%s: %w", r.origin(key), err))
	}
}

// field returns a field, and allocates any nil pointer on the way to it.
func (r *reader) field(index []int) reflect.Value {
	value := r.config
	for _, i := range index {
		if value = reflect.Indirect(value).Field(i); value.Kind() == reflect.Pointer && value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
	}
	return reflect.Indirect(value)
}

func decode(name string, node *yaml.Node, into reflect.Value) error {
	err := node.Decode(into.Addr().Interface())
	// The library would cut a fraction off, and read a section without looking for unknown keys.
	if err == nil && !isSection(into.Type()) && (!into.CanInt() || node.ShortTag() != "!!float") {
		return nil
	}
	// A type with its own UnmarshalYAML gives its own message. Drop its line number, which the origin repeats.
	if place, own, found := strings.Cut(fmt.Sprint(err), ": "); found && strings.HasPrefix(place, "line ") {
		return errors.New(own)
	}
	return fmt.Errorf("%s takes %s", name, expected(into.Type()))
}
