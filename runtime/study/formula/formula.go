// Package formula compiles the expr-lang expressions of a study, which may draw random numbers.
//
// As in a model, functions and values have separate names, so that a const may be called
// beta or gamma, and indices start at 1.
package formula

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"msd/internal/suggest"
)

// randomName is the hidden first argument of the random functions. No formula can spell it.
const randomName = "random source"

// A Value is a number, a vector or a matrix.
type Value struct {
	Shape []int
	Data  []float64 // row by row
}

// A Formula is a compiled expression. It is safe for concurrent use.
type Formula struct {
	Names []string // the values that it reads

	flag    string
	program *vm.Program
}

// Compile reads a formula, which may call the random functions only if random is set. Errors start with flag.
func Compile(flag, text string, random bool) (*Formula, error) {
	f := &Formula{flag: flag}
	if err := f.compile(text, random); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return f, nil
}

func (f *Formula) compile(text string, random bool) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the expression is empty")
	case strings.Contains(text, "//"):
		return errors.New("// would start a comment; for whole-number division write floor(a / b)")
	}
	config := conf.CreateNew()
	expr.DisableAllBuiltins()(config)
	for _, name := range listFunctions {
		expr.EnableBuiltin(name)(config)
	}
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return err
	}
	r := &resolver{config: config, random: random, callees: map[ast.Node]bool{}}
	if ast.Walk(&tree.Node, r); r.err != nil {
		return r.err
	}
	for _, name := range r.identifiers {
		if !r.callees[name] && !slices.Contains(r.locals, name.Value) {
			f.Names = append(f.Names, name.Value)
		}
	}
	f.program, err = compiler.Compile(tree, config)
	return err
}

// A resolver links the calls in a formula to their functions, and collects its other names.
type resolver struct {
	config      *conf.Config
	random      bool
	identifiers []*ast.IdentifierNode
	callees     map[ast.Node]bool
	locals      []string
	err         error
}

// Visit implements ast.Visitor.
func (r *resolver) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		r.identifiers = append(r.identifiers, n)
	case *ast.VariableDeclaratorNode:
		r.locals = append(r.locals, n.Name)
	case *ast.SliceNode:
		r.err = errors.New("a slice such as x[1:3] is not available: write map(1..3, x[#])")
	case *ast.MemberNode:
		r.config.Functions["[]"] = &builtin.Function{Name: "[]", Func: index}
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: "[]"}, Arguments: []ast.Node{n.Node, n.Property}})
	case *ast.CallNode:
		if err := r.link(n); r.err == nil {
			r.err = err
		}
	}
}

func (r *resolver) link(call *ast.CallNode) error {
	name, all := call.Callee.String(), functions()
	f, ok := all[name]
	switch given := len(call.Arguments); {
	case !ok:
		return fmt.Errorf("there is no function %q%s", name, suggest.Hint(name, slices.Concat(slices.Sorted(maps.Keys(all)), listFunctions)))
	case given < f.least || given > f.most:
		return fmt.Errorf("%s cannot take %d arguments: write %s", name, given, f.usage)
	case f.random && !r.random:
		return fmt.Errorf("%s draws random numbers, which only --generate and --contaminate may do", name)
	case f.random:
		call.Arguments = slices.Insert(call.Arguments, 0, ast.Node(&ast.IdentifierNode{Value: randomName}))
	}
	r.callees[call.Callee], r.config.Functions[name] = true, &builtin.Function{Name: name, Func: f.call}
	return nil
}

// A Scope gives values to the names in formulas. It is for one goroutine.
type Scope struct {
	values  map[string]any
	machine vm.VM
}

// NewScope returns a scope that holds only pi.
func NewScope() *Scope { return &Scope{values: map[string]any{"pi": math.Pi}} }

// Fork returns a copy of the scope, whose random functions draw from random.
func (s *Scope) Fork(random *rand.Rand) *Scope {
	fork := &Scope{values: maps.Clone(s.values)}
	fork.values[randomName] = random
	return fork
}

// Set gives a name a value.
func (s *Scope) Set(name string, v Value) { s.values[name] = v.nested() }

// Count gives a name a whole number.
func (s *Scope) Count(name string, n int) { s.values[name] = n }

// Has reports whether a name has a value.
func (s *Scope) Has(name string) bool { return s.values[name] != nil }

// Run returns the value of a formula, all of whose entries must be finite.
func (s *Scope) Run(f *Formula) (Value, error) {
	for _, name := range f.Names {
		if !s.Has(name) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(name string) bool { return name == randomName })
			return Value{}, fmt.Errorf("%s: %s has no value here, where the names are %s%s", f.flag, name, strings.Join(names, ", "), suggest.Hint(name, names))
		}
	}
	var value Value
	result, err := s.machine.Run(f.program, s.values)
	if err == nil {
		value, err = flatten(result)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%s: %w", f.flag, err)
	}
	return value, nil
}

// nested returns the value as expr holds it: a number, or a list of values.
func (v Value) nested() any {
	if len(v.Shape) == 0 {
		return v.Data[0]
	}
	list, size := make([]any, v.Shape[0]), len(v.Data)/max(v.Shape[0], 1)
	for k := range list {
		list[k] = Value{v.Shape[1:], v.Data[k*size:][:size]}.nested()
	}
	return list
}

// flatten is the inverse of nested. True and false count as 1 and 0.
func flatten(result any) (Value, error) {
	switch r := result.(type) {
	case float64:
		if math.IsNaN(r) || math.IsInf(r, 0) {
			return Value{}, fmt.Errorf("a value is %v, and must be finite", r)
		}
		return Value{Data: []float64{r}}, nil
	case int:
		return flatten(float64(r))
	case bool:
		if r {
			return flatten(1)
		}
		return flatten(0)
	case []int:
		return flattenList(r)
	case []any:
		return flattenList(r)
	}
	return Value{}, fmt.Errorf("%#v is not a number or a list of numbers", result)
}

func flattenList[T any](list []T) (Value, error) {
	v := Value{Shape: []int{len(list)}}
	for k, item := range list {
		part, err := flatten(item)
		switch {
		case err != nil:
			return v, err
		case k == 0:
			v.Shape = append(v.Shape, part.Shape...)
		case !slices.Equal(part.Shape, v.Shape[1:]):
			return v, errors.New("the items of a list must have the same size")
		}
		v.Data = append(v.Data, part.Data...)
	}
	return v, nil
}
