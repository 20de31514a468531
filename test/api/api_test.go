// Package api holds the exported Go API to its golden list.
package api

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

const module = "github.com/pgpillar/pgpillar/"

var update = flag.Bool("update", false, "rewrite the golden list")

func TestPromisedAPI(t *testing.T) {
	out, err := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		module+"agent/...", module+"master/...", module+"pillar/...", module+"pkg/...", module+"states/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	list := api{seen: map[*types.TypeName]bool{}}
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path, "/internal/") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(export) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			list.object(pkg.Scope().Lookup(name))
		}
	}
	testbed.Promised(t, "testdata/api.txt", *update, list.lines)
}

type api struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func (a *api) add(format string, parts ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, parts...))
}

func (a *api) object(object types.Object) {
	if !object.Exported() {
		return
	}
	name := strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
	switch object := object.(type) {
	case *types.TypeName:
		a.members(name, types.Unalias(object.Type()))
	case *types.Const:
		a.add("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		a.add("%s var %s", name, spell(object.Type()))
	default:
		a.add("%s %s", name, spell(object.Type()))
	}
}

// members lists a type. One in internal/ that a field leads to is in users' hands too, and is listed under that field.
func (a *api) members(name string, of types.Type) {
	if fields, isStruct := of.Underlying().(*types.Struct); isStruct {
		a.add("%s struct", name)
		for i := range fields.NumFields() {
			a.field(name, fields.Field(i), fields.Tag(i))
		}
	} else if types.IsInterface(of) {
		a.add("%s interface of %d methods", name, types.NewMethodSet(of).Len())
	} else {
		a.add("%s type %s", name, spell(of.Underlying()))
	}
	if !types.IsInterface(of) {
		of = types.NewPointer(of)
	}
	for method := range types.NewMethodSet(of).Methods() {
		if method.Obj().Exported() {
			a.add("%s.%s %s", name, method.Obj().Name(), spell(method.Type()))
		}
	}
}

func (a *api) field(owner string, field *types.Var, tag string) {
	if !field.Exported() {
		return
	}
	a.add("%s", strings.TrimSpace(fmt.Sprintf("%s.%s field %s %s", owner, field.Name(), spell(field.Type()), tag)))
	if named, is := field.Type().(*types.Named); is && named.Obj().Pkg() != nil && !a.seen[named.Obj()] {
		if path := named.Obj().Pkg().Path(); strings.HasPrefix(path, module) && strings.Contains(path, "/internal/") {
			a.seen[named.Obj()] = true
			a.members(owner+"."+field.Name(), named)
		}
	}
}

// parameterName is left out, because changing one breaks nobody.
var parameterName = regexp.MustCompile(`(\(|, )[a-z_]\w* `)

func spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1")
}
