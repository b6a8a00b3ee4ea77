// Package expression is the front end to expr-lang, for the formulas that choose data and those
// that design a study.
//
// A Dialect says which functions there are. Its Parse refuses the spellings that expr would take in
// another sense than R or Python. The caller then walks the Tree to give names their meaning, and
// Compile links the calls, makes the arithmetic that of real numbers, and checks the types.
package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"msd/internal/suggest"
)

// A Dialect is the functions that one kind of formula may call.
type Dialect struct {
	Functions map[string]Function // Mathematics, and perhaps more
	Builtins  []string            // those of expr's own that stay; others, like now, would make a fit unrepeatable
}

// A Tree is a formula that has been parsed.
type Tree struct {
	dialect Dialect
	config  *conf.Config
	parsed  *parser.Tree
	callees map[ast.Node]bool
}

var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)`[^`]*`" + `|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|[\pL\pM\pN_.]+|[<>=!]=|&&|\|\||//|/\*|.`)
})

// Tokens cuts a formula into pieces that join up to it again.
func Tokens(text string) []string {
	if text == "" {
		return nil // spares start-up the pattern
	}
	return tokenPattern().FindAllString(text, -1)
}

// wholeDigits is the most digits that fit an int on any processor.
const wholeDigits = 9

// Parse reads a formula.
func (d Dialect) Parse(text string) (*Tree, error) {
	tokens := Tokens(text)
	for i, token := range tokens {
		switch {
		case token == "//":
			return nil, errors.New("// would start a comment; for whole-number division write floor(a / b)")
		case token == "&":
			return nil, errors.New("write && in place of &")
		case slices.Equal(tokens[i:min(i+3, len(tokens))], []string{"%", "in", "%"}):
			return nil, errors.New("write a in [1, 2] in place of a %in% c(1, 2)")
		case token == "−":
			tokens[i] = "-"
		case len(token) > wholeDigits && strings.Trim(token, "0123456789") == "":
			tokens[i] += ".0"
		}
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the expression is empty")
	}
	config := conf.CreateNew()
	expr.DisableAllBuiltins()(config)
	for _, name := range d.Builtins {
		expr.EnableBuiltin(name)(config)
	}
	maps.DeleteFunc(config.Builtins, func(name string, _ *builtin.Function) bool { return config.Disabled[name] })
	parsed, err := parser.ParseWithConfig(strings.Join(loosenNot(tokens), ""), config)
	if err != nil {
		return nil, err
	}
	t := &Tree{dialect: d, config: config, parsed: parsed, callees: map[ast.Node]bool{}}
	return t, t.Walk(func(node *ast.Node) error {
		if call, ok := (*node).(*ast.CallNode); ok {
			t.callees[call.Callee] = true
		}
		return nil
	})
}

// IsCallee reports whether a node names the function of a call, and so is not a value.
func (t *Tree) IsCallee(node ast.Node) bool { return t.callees[node] }

// Walk visits each node after those below it, until the first error.
func (t *Tree) Walk(visit func(*ast.Node) error) error { return WalkBelow(&t.parsed.Node, visit) }

// WalkBelow is Walk for one node and those below it.
func WalkBelow(node *ast.Node, visit func(*ast.Node) error) error {
	w := &walker{visit: visit}
	ast.Walk(node, w)
	return w.err
}

type walker struct {
	visit func(*ast.Node) error
	err   error
}

func (w *walker) Visit(node *ast.Node) {
	if w.err == nil {
		w.err = w.visit(node)
	}
}

// Call replaces a node by a call of the named function.
func Call(node *ast.Node, function string, arguments ...ast.Node) {
	ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments})
}

// Compile returns the program and the kind of its result. It checks types only if given an
// example of the value of each name.
func (t *Tree) Compile(examples map[string]any) (*vm.Program, reflect.Kind, error) {
	if err := cmp.Or(t.Walk(realArithmetic(examples)), t.Walk(t.link)); err != nil {
		return nil, reflect.Invalid, err
	}
	kind := reflect.Interface
	if examples != nil {
		expr.Env(examples)(t.config)
		result, err := checker.Check(t.parsed, t.config)
		if err != nil {
			return nil, reflect.Invalid, err
		}
		kind = result.Kind()
	}
	program, err := compiler.Compile(t.parsed, t.config)
	return program, kind, err
}

// link gives a call its function.
func (t *Tree) link(node *ast.Node) error {
	call, ok := (*node).(*ast.CallNode)
	if !ok {
		return nil
	}
	name, given := call.Callee.String(), len(call.Arguments)
	f, ok := t.dialect.Functions[name]
	switch {
	case !ok:
		return t.dialect.noFunction(name)
	case given < f.Least || given > f.Most:
		return fmt.Errorf("%s cannot take %d arguments: write %s", name, given, f.Usage)
	case f.Implicit != "":
		call.Arguments = slices.Insert(call.Arguments, 0, ast.Node(&ast.IdentifierNode{Value: f.Implicit}))
	}
	t.config.Functions[name] = &builtin.Function{Name: name, Func: f.Call, Types: f.types}
	return nil
}

func (d Dialect) noFunction(name string) error {
	names := slices.Clone(d.Builtins)
	for known, f := range d.Functions {
		if f.Usage != "" {
			names = append(names, known)
		}
	}
	slices.Sort(names)
	return fmt.Errorf("there is no function %s%s", name, cmp.Or(suggest.Hint(name, names), "; there are "+strings.Join(names, ", ")))
}
