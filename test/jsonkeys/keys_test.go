// Package jsonkeys holds the JSON that the commands print, and the policies' input, to a golden list.
package jsonkeys

import (
	"cmp"
	"flag"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/pgpillar/pgpillar/test/testbed"
)

const module = "github.com/pgpillar/pgpillar/"

var update = flag.Bool("update", false, "rewrite the golden list")

// The list has each key by its path from the top of a printed object. So it does not change when a Go name does.
func TestPromisedJSONKeys(t *testing.T) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo}
	loaded, err := packages.Load(config, module+"cmd/...", module+"master/internal/policy")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the source does not compile: ", err)
	}
	var list keys
	for _, pkg := range loaded {
		if pkg.Name == "policy" {
			list.add("policy input: ", pkg.Types.Scope().Lookup("Input").Type())
			continue
		}
		for expr, info := range pkg.TypesInfo.Types {
			list.addPrinted(pkg.TypesInfo, expr, info.Type)
		}
	}
	testbed.Promised(t, "testdata/keys.txt", *update, list.lines)
}

type keys struct {
	lines []string
	// open are the types on the way to the current one.
	open []types.Type
}

// addPrinted takes any expression of the commands, and adds the keys that it prints.
func (k *keys) addPrinted(info *types.Info, expr ast.Expr, of types.Type) {
	switch expr := expr.(type) {
	case *ast.CompositeLit:
		if named, is := of.(*types.Named); is && named.Obj().Name() == "result" {
			for _, element := range expr.Elts {
				pair := element.(*ast.KeyValueExpr)
				k.addKey(strings.Trim(types.ExprString(pair.Key), `"`), info.TypeOf(pair.Value))
			}
		}
	case *ast.CallExpr:
		switch name := types.ExprString(expr.Fun); {
		case strings.HasSuffix(name, "PrintJSON"), strings.HasSuffix(name, "PrintVersioned"), strings.HasSuffix(name, ".Encode") && len(expr.Args) == 1:
			k.add("", info.TypeOf(expr.Args[0]))
		case name == "encodeWithout":
			k.add("", info.TypeOf(expr.Args[1]))
		}
	}
}

func (k *keys) addKey(path string, of types.Type) {
	k.lines = append(k.lines, path)
	k.add(path+".", of)
}

func (k *keys) add(prefix string, of types.Type) {
	methods := types.NewMethodSet(types.NewPointer(of))
	if methods.Lookup(nil, "MarshalJSON") != nil || methods.Lookup(nil, "MarshalText") != nil || slices.Contains(k.open, of) {
		return
	}
	k.open = append(k.open, of)
	defer func() { k.open = k.open[:len(k.open)-1] }()
	switch of := of.Underlying().(type) {
	case *types.Map:
		k.add(prefix+"*.", of.Elem())
	case interface{ Elem() types.Type }:
		k.add(prefix, of.Elem())
	case *types.Struct:
		for i := range of.NumFields() {
			field := of.Field(i)
			name, _, _ := strings.Cut(reflect.StructTag(of.Tag(i)).Get("json"), ",")
			if field.Embedded() && name == "" {
				k.add(prefix, field.Type())
			} else if field.Exported() && name != "-" {
				k.addKey(prefix+cmp.Or(name, field.Name()), field.Type())
			}
		}
	}
}
