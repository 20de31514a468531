package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"
)

const (
	// maxCallSize bounds one call of a builtin, and maxDenySize what a policy returns.
	maxCallSize = 64 << 20
	maxDenySize = 16 << 20

	// termSize is counted for each value, on top of its text.
	termSize = 16
	// parsedSize is counted for each byte of a text that becomes many values.
	parsedSize = 32
)

// limitBuiltins makes each builtin refuse a call whose result may be too large. Most cannot be
// stopped once they run, and some allocate all at once. OPA has one table of them for the process.
var limitBuiltins = sync.OnceFunc(func() {
	for _, builtin := range ast.DefaultBuiltins {
		call, estimate, arity := topdown.GetBuiltin(builtin.Name), estimatorOf(builtin), builtin.Decl.Arity()
		if call == nil || estimate == nil {
			continue
		}
		topdown.RegisterBuiltinFunc(builtin.Name, func(c topdown.BuiltinContext, operands []*ast.Term, next func(*ast.Term) error) error {
			if len(operands) >= arity && estimate(operands[:arity]) > maxCallSize {
				// A plain error would let the evaluation go on.
				return topdown.Halt{Err: &topdown.Error{
					Code: topdown.BuiltinErr, Location: c.Location, Message: fmt.Sprintf("%s may need more than %d MiB of memory", builtin.Name, maxCallSize>>20),
				}}
			}
			return call(c, operands, next)
		})
	}
})

// unbounded tells whether a builtin can neither be stopped nor have its result's size known from its operands.
func unbounded(b *ast.Builtin) bool {
	return b.Name == ast.RenderTemplate.Name || b.Name == ast.ReachablePathsBuiltin.Name
}

// estimatorOf is nil for a builtin that makes no more than a shallow copy of an operand.
func estimatorOf(b *ast.Builtin) func(operands []*ast.Term) int {
	switch b {
	case ast.Equality, ast.Equal, ast.NotEqual, ast.GreaterThan, ast.GreaterThanEq, ast.LessThan, ast.LessThanEq, ast.Member, ast.MemberWithKey,
		ast.Count, ast.Max, ast.Min, ast.Sort, ast.And, ast.Or, ast.ArraySlice, ast.ArrayReverse, ast.WalkBuiltin, ast.ReachableBuiltin, ast.ObjectGet, ast.ObjectKeys,
		ast.IsNumber, ast.IsString, ast.IsBoolean, ast.IsArray, ast.IsSet, ast.IsObject, ast.IsNull, ast.TypeNameBuiltin,
		ast.StartsWith, ast.EndsWith, ast.Contains, ast.AnyPrefixMatch, ast.AnySuffixMatch:
		return nil
	case ast.Minus:
		return func(o []*ast.Term) int { return numberSize(o[0]) + numberSize(o[1]) }
	case ast.Concat:
		return func(o []*ast.Term) int { return sizeOf(o[1]) + len(textOf(o[0]))*lengthOf(o[1]) }
	case ast.Sprintf:
		return sprintfSize
	case ast.Replace:
		return func(o []*ast.Term) int {
			return sizeOf(o[0]) + strings.Count(textOf(o[0]), textOf(o[1]))*len(textOf(o[2]))
		}
	case ast.ReplaceN:
		return func(o []*ast.Term) int { return (len(textOf(o[1])) + 1) * sizeOf(o[0]) }
	case ast.RegexReplace:
		return func(o []*ast.Term) int { return (len(textOf(o[0])) + 1) * (len(textOf(o[2])) + parsedSize) }
	case ast.RegexFindAllStringSubmatch:
		return func(o []*ast.Term) int { return (strings.Count(textOf(o[0]), "(") + 1) * parsedSize * sizeOf(o[1]) }
	case ast.NetCIDRContainsMatches:
		return func(o []*ast.Term) int { return sizeOf(o[0]) * sizeOf(o[1]) / termSize }
	case ast.JSONMarshalWithOptions:
		return func(o []*ast.Term) int { return measure(o[0], sizeOf(o[1])) }
	case ast.YAMLMarshal:
		return func(o []*ast.Term) int { return termSize * measure(o[0], 1) }
	case ast.JSONPatch:
		return patchSize
	case ast.BitsShiftLeft:
		return func(o []*ast.Term) int { return numberSize(o[0]) + magnitude(o[1].String()) }
	}
	if parses(b) {
		return func(o []*ast.Term) int { return parsedSize * sizeOf(o...) }
	}
	return func(o []*ast.Term) int { return sizeOf(o...) }
}

func parses(b *ast.Builtin) bool {
	return slices.ContainsFunc([]string{"split", "unmarshal", "parse", "decode", "is_valid", "indexof_n", "regex.", "glob.", "graphql."},
		func(word string) bool { return strings.Contains(b.Name, word) })
}

// sprintfSize allows for a verb that has a width, or that names an argument that another has printed.
func sprintfSize(operands []*ast.Term) int {
	const maxWidth = 1e6 // fmt refuses more.
	format, arguments := textOf(operands[0]), sizeOf(operands[1])
	size := len(format) + arguments
	for verb := range strings.SplitSeq(format[strings.IndexByte(format, '%')+1:], "%") {
		flags := verb[:len(verb)-len(strings.TrimLeft(verb, "+-# .*[]0123456789"))]
		if strings.Contains(flags, "[") {
			size += arguments
		}
		size += 2 * maxWidth * strings.Count(flags, "*")
		for digits := range strings.FieldsFuncSeq(flags, func(r rune) bool { return r < '0' || r > '9' }) {
			size += magnitude(digits)
		}
	}
	return size
}

// patchSize allows for each copy to double the document.
func patchSize(operands []*ast.Term) int {
	size := sizeOf(operands...)
	patches, _ := operands[1].Value.(*ast.Array)
	for i := 0; patches != nil && i < patches.Len() && size <= maxCallSize; i++ {
		if op := patches.Elem(i).Get(ast.InternedTerm("op")); op != nil && textOf(op) == "copy" {
			size *= 2
		}
	}
	return size
}

// denyToJSON is for rego.EvalGenerateJSON.
func denyToJSON(deny *ast.Term, _ *rego.EvalContext) (any, error) {
	if sizeOf(deny) > maxDenySize {
		return nil, fmt.Errorf("its deny is larger than %d MiB", maxDenySize>>20)
	}
	return ast.JSON(deny.Value)
}

func sizeOf(terms ...*ast.Term) (size int) {
	for _, term := range terms {
		size += measure(term, 0)
	}
	return size
}

// measure gives about the length of a term written out, with indent bytes for each level. A value counts
// each time that it occurs, since a few shared ones can stand for gigabytes. It stops soon after maxCallSize.
func measure(term *ast.Term, indent int) int {
	r := ruler{indent: indent}
	r.add(term, 0)
	return r.size
}

type ruler struct{ indent, size int }

func (r *ruler) add(term *ast.Term, depth int) (full bool) {
	if r.size += termSize + depth*r.indent + len(textOf(term)) + numberSize(term); r.size > maxCallSize {
		return true
	}
	switch v := term.Value.(type) {
	case *ast.Array:
		return v.Until(func(element *ast.Term) bool { return r.add(element, depth+1) })
	case ast.Set:
		return v.Until(func(element *ast.Term) bool { return r.add(element, depth+1) })
	case ast.Object:
		return v.Until(func(key, value *ast.Term) bool { return r.add(key, depth+1) || r.add(value, depth+1) })
	}
	return false
}

func textOf(term *ast.Term) string {
	text, _ := term.Value.(ast.String)
	return string(text)
}

func lengthOf(term *ast.Term) int {
	if collection, is := term.Value.(interface{ Len() int }); is {
		return collection.Len()
	}
	return 0
}

// numberSize counts the digits that an exponent stands for. It is 0 for what is no number.
func numberSize(term *ast.Term) int {
	number, _ := term.Value.(ast.Number)
	if e := strings.IndexAny(string(number), "eE"); e >= 0 {
		return e + magnitude(string(number[e+1:]))
	}
	return len(number)
}

// magnitude is a number's absolute value, up to just past maxCallSize.
func magnitude(number string) int {
	value, _ := strconv.ParseFloat(strings.TrimPrefix(number, "-"), 64) // One that is out of range gives infinity.
	return int(min(value, maxCallSize+1))
}
