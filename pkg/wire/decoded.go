package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// mapSize is about what the smallest map with an entry takes, besides its keys and values.
const mapSize = 64

// checkDecodedSize fails if json.Unmarshal would allocate more than about limit bytes for a value of type t.
func checkDecodedSize(body []byte, t reflect.Type, limit int) error {
	s := sizer{
		Decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		limit:   limit, fields: map[reflect.Type][]field{},
	}
	return s.value(t)
}

// sizer follows JSON and a Go type side by side.
type sizer struct {
	*jsontext.Decoder
	size, limit int
	fields      map[reflect.Type][]field
}

type field struct {
	name []byte
	reflect.Type
}

// value counts what the next value refers to. Whoever holds it has counted the size of t.
func (s *sizer) value(t reflect.Type) error {
	if s.size > s.limit {
		return fmt.Errorf("the message would take more than %d KiB of memory", s.limit>>10)
	}
	for ; t.Kind() == reflect.Pointer; t = t.Elem() {
		s.size += int(t.Elem().Size())
	}
	kind := s.PeekKind()
	if kind != '[' && kind != '{' {
		text, err := s.ReadValue()
		s.size += len(text)
		return err
	}
	if _, err := s.ReadToken(); err != nil {
		return err
	}
	if kind == '{' && t.Kind() != reflect.Struct {
		s.size += mapSize
	}
	for s.PeekKind() != ']' && s.PeekKind() != '}' {
		if err := s.member(t, kind == '{'); err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return err
}

// member counts an element of an array, or a name and its value.
func (s *sizer) member(t reflect.Type, named bool) (err error) {
	var name jsontext.Value
	if named {
		if name, err = s.ReadValue(); err != nil {
			return err
		}
	}
	element := reflect.TypeFor[any]()
	switch t.Kind() {
	case reflect.Struct:
		if known := s.fieldOf(t, name); known != nil {
			return s.value(known)
		}
	case reflect.Map:
		element, s.size = t.Elem(), s.size+int(t.Key().Size())
	case reflect.Slice, reflect.Array:
		element = t.Elem()
	default:
	}
	s.size += len(name) + int(element.Size())
	return s.value(element)
}

// fieldOf ignores case, as encoding/json does. It is nil if there is no such field.
func (s *sizer) fieldOf(t reflect.Type, quoted jsontext.Value) reflect.Type {
	if _, known := s.fields[t]; !known {
		s.fields[t] = fieldsOf(t)
	}
	name, _ := jsontext.AppendUnquote(make([]byte, 0, 32), quoted) // What is not a name matches no field.
	for _, f := range s.fields[t] {
		if bytes.EqualFold(f.name, name) {
			return f.Type
		}
	}
	return nil
}

// fieldsOf puts a struct's own fields before those that it embeds, which they hide.
func fieldsOf(t reflect.Type) (fields []field) {
	visible := reflect.VisibleFields(t)
	slices.SortStableFunc(visible, func(a, b reflect.StructField) int { return len(a.Index) - len(b.Index) })
	for _, f := range visible {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && (name != "" || !f.Anonymous) {
			fields = append(fields, field{[]byte(cmp.Or(name, f.Name)), f.Type})
		}
	}
	return fields
}
