package audit

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type schema struct {
	Description, Const string
	Properties         map[string]schema
	AnyOf              []schema
}

func published(t *testing.T) (root schema) {
	t.Helper()
	text, err := os.ReadFile("../../docs/event.schema.json")
	if err == nil {
		err = json.Unmarshal(text, &root)
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestTheSchemaDescribesEveryField(t *testing.T) {
	var compare func(reflect.Type, schema)
	compare = func(object reflect.Type, in schema) {
		fields, described := map[string]bool{}, map[string]bool{}
		for _, field := range reflect.VisibleFields(object) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && field.IsExported() && name != "-" {
				fields[name] = true
				if field.Type.Kind() == reflect.Struct && field.Type.PkgPath() == object.PkgPath() {
					compare(field.Type, in.Properties[name])
				}
			}
		}
		for name, property := range in.Properties {
			described[name] = property.Description != ""
		}
		if diff := cmp.Diff(fields, described); diff != "" {
			t.Errorf("describe each field of %s in docs/event.schema.json (-code +schema):\n%s", object, diff)
		}
	}
	compare(reflect.TypeFor[Event](), published(t))
}

func TestTheSchemaDescribesEveryConstant(t *testing.T) {
	root := published(t)
	data := root.Properties["data"].Properties
	for name, property := range map[string]schema{"Type": root.Properties["type"], "Outcome": data["outcome"], "Trigger": data["trigger"]} {
		described := map[string]bool{}
		for _, choice := range property.AnyOf[:len(property.AnyOf)-1] {
			described[choice.Const] = choice.Description != ""
		}
		if diff := cmp.Diff(constants(t, name), described); diff != "" {
			t.Errorf("describe each %s in docs/event.schema.json, before the last choice (-code +schema):\n%s", name, diff)
		}
	}
}

func TestTypesListsEveryType(t *testing.T) {
	listed := map[string]bool{}
	for _, kind := range Types() {
		listed[string(kind)] = true
	}
	if diff := cmp.Diff(constants(t, "Type"), listed); diff != "" {
		t.Errorf("list each Type in Types (-declared +listed):\n%s", diff)
	}
}

// constants reads the values of a type from the package's source, since reflection cannot list them.
func constants(t *testing.T, typeName string) map[string]bool {
	t.Helper()
	values := map[string]bool{}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if name, ok := spec.Type.(*ast.Ident); ok && name.Name == typeName {
				for _, value := range spec.Values {
					text, _ := strconv.Unquote(value.(*ast.BasicLit).Value)
					values[text] = true
				}
			}
		}
	}
	return values
}
