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

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"

	"msd/diag"
	"msd/internal/expression"
	"msd/internal/float"
	"msd/internal/suggest"
	"msd/internal/value"
)

// No formula can spell these names.
const (
	randomName = "random source" // the first argument of the random functions
	indexName  = "[]"            // the function that x[k] calls
)

// A Value is a number, a vector or a matrix.
type Value = value.Value

// A Formula is a compiled expression. It is safe for concurrent use.
type Formula struct {
	Names []string // the values that it reads

	setting diag.Setting
	program *vm.Program
}

// Compile reads a formula, which may call the random functions only if random is set.
// Errors start with the setting that it came from.
func Compile(setting diag.Setting, text string, random bool) (*Formula, error) {
	f := &Formula{setting: setting}
	if err := f.compile(text, random); err != nil {
		return nil, diag.Errorf("%v: %w", setting, err)
	}
	return f, nil
}

func (f *Formula) compile(text string, random bool) error {
	tree, err := dialect().Parse(text)
	if err != nil {
		return err
	}
	var locals []string
	err = tree.Walk(func(node *ast.Node) error {
		switch n := (*node).(type) {
		case *ast.IdentifierNode:
			if !tree.IsCallee(n) {
				f.Names = append(f.Names, n.Value)
			} else if !random && dialect().Functions[n.Value].Implicit == randomName {
				return diag.Errorf("%s draws random numbers, which only %v and %v may do", n.Value, diag.Option("generate"), diag.Option("contaminate"))
			}
		case *ast.VariableDeclaratorNode:
			locals = append(locals, n.Name)
		case *ast.SliceNode:
			return errors.New("a slice such as x[1:3] is not available: write map(1..3, x[#])")
		case *ast.MemberNode:
			expression.Call(node, indexName, n.Node, n.Property)
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.Names = slices.DeleteFunc(f.Names, func(name string) bool { return slices.Contains(locals, name) })
	f.program, _, err = tree.Compile(nil)
	return err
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
func (s *Scope) Set(name string, v Value) { s.values[name] = nested(v) }

// Count gives a name a whole number.
func (s *Scope) Count(name string, n int) { s.values[name] = n }

// Has reports whether a name has a value.
func (s *Scope) Has(name string) bool { return s.values[name] != nil }

// Run returns the value of a formula, all of whose entries must be finite.
func (s *Scope) Run(f *Formula) (Value, error) {
	for _, name := range f.Names {
		if !s.Has(name) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(name string) bool { return name == randomName })
			return Value{}, diag.Errorf("%v: %s has no value here, where the names are %s%s", f.setting, name, strings.Join(names, ", "), suggest.Hint(name, names))
		}
	}
	var v Value
	result, err := s.machine.Run(f.program, s.values)
	if err == nil {
		v, err = flatten(result)
	}
	if err != nil {
		return Value{}, diag.Errorf("%v: %w", f.setting, err)
	}
	return v, nil
}

// nested returns the value as expr holds it: a number, or a list of values.
func nested(v Value) any {
	if len(v.Shape) == 0 {
		return v.Data[0]
	}
	list := make([]any, v.Shape[0])
	for k := range list {
		list[k] = nested(v.Row(k))
	}
	return list
}

// flatten is the inverse of nested. True and false count as 1 and 0.
func flatten(result any) (Value, error) {
	switch r := result.(type) {
	case []int:
		return flattenList(r)
	case []any:
		return flattenList(r)
	}
	x, err := expression.Number(result)
	if err == nil && !float.Finite(x) {
		err = fmt.Errorf("a value is %v, and must be finite", x)
	}
	return Value{Data: []float64{x}}, err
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
