// Package codegen turns symbolic formulas into vector programs and runs them over rows of data.
//
// Work that is the same for all rows is hoisted and done once, by a symbolic.Evaluator.
// The rest is written out entry by entry as one straight-line program, whose lanes are
// rows, except that products with a matrix stay whole and go to blocked kernels.
package codegen

import (
	"errors"
	"math"
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// maxSteps limits the entries and terms that one program may write out.
const maxSteps = 8 << 20

// ErrTooLarge reports a formula with too much work in each row to compile.
var ErrTooLarge = errors.New("the model needs more than 8 million operations for each row: " +
	"use fewer dimensions or terms, write double sums as products with @, or make the diffusion scalar or diagonal")

// A Scalarizer writes formulas into a vector program, entry by entry.
type Scalarizer struct {
	b        *vector.Builder
	leaf     func(v *symbolic.Var, entry int) vector.Value
	uniforms *uniforms // nil if nothing is hoisted
	nodes    map[symbolic.ID]entries
	funcs    map[string]*vector.Func
	steps    int
}

// entries gives the value of a tensor at a position.
type entries func(at []int) vector.Value

// NewScalarizer returns a Scalarizer that takes each entry of a variable, counted row by row, from leaf.
func NewScalarizer(b *vector.Builder, leaf func(v *symbolic.Var, entry int) vector.Value) *Scalarizer {
	return &Scalarizer{b: b, leaf: leaf, nodes: map[symbolic.ID]entries{}, funcs: map[string]*vector.Func{}}
}

// Entries returns the values of t, row by row.
func (s *Scalarizer) Entries(t symbolic.Tensor) []vector.Value {
	values := make([]vector.Value, 0, t.Size())
	entry := s.operand(t.Entry())
	for at := range symbolic.Positions(t.Shape()) {
		values = append(values, entry(at))
	}
	return values
}

// Err returns ErrTooLarge if the program outgrew its limit, in which case the values are void.
func (s *Scalarizer) Err() error {
	if s.steps > maxSteps {
		return ErrTooLarge
	}
	return nil
}

// operand returns the entries of e, by the positions of the Node whose axes index it.
func (s *Scalarizer) operand(e symbolic.Expr) entries {
	value, ok := s.nodes[e.ID]
	if !ok {
		value = s.node(e.Node)
		s.nodes[e.ID] = value
	}
	own := make([]int, len(e.At))
	return func(at []int) vector.Value {
		for k, i := range e.At {
			own[k] = i.Value(at)
		}
		return value(own)
	}
}

func (s *Scalarizer) operands(args []symbolic.Expr) []entries {
	list := make([]entries, len(args))
	for k, arg := range args {
		list[k] = s.operand(arg)
	}
	return list
}

func (s *Scalarizer) node(n *symbolic.Node) entries {
	whole := n.Tensor()
	switch {
	case n.Op == symbolic.OpDelta:
		return func(at []int) vector.Value {
			if at[0] == at[1] {
				return s.b.Const(1)
			}
			return s.b.Const(0)
		}
	case n.Sparse() || n.Op == symbolic.OpStack: // written out, so that its zeros vanish
	case len(n.Vars) == 0:
		data := symbolic.Evaluate(whole, nil)
		return func(at []int) vector.Value { return s.b.Const(data[flat(at, n.Shape)]) }
	case s.hoists(n):
		offset := s.uniforms.place(whole)
		return func(at []int) vector.Value { return s.b.Uniform(offset + flat(at, n.Shape)) }
	case n.Op == symbolic.OpVar:
		return func(at []int) vector.Value { return s.leaf(n.Var, flat(at, n.Shape)) }
	}
	return s.remember(n, s.operation(n))
}

func (s *Scalarizer) hoists(n *symbolic.Node) bool {
	return s.uniforms != nil && !n.Varies && !n.Sparse()
}

// remember computes each entry once, and counts the work.
func (s *Scalarizer) remember(n *symbolic.Node, compute entries) entries {
	known, cost := map[int]vector.Value{}, len(n.Args)
	if n.Op == symbolic.OpStack {
		cost = 1
	}
	return func(at []int) vector.Value {
		key := flat(at, n.Shape)
		value, ok := known[key]
		if !ok {
			if s.steps += cost; s.steps > maxSteps {
				return s.b.Const(0)
			}
			value = compute(at)
			known[key] = value
		}
		return value
	}
}

func flat(at, shape []int) int {
	position := 0
	for k, size := range shape {
		position = position*size + at[k]
	}
	return position
}

func (s *Scalarizer) operation(n *symbolic.Node) entries {
	if expansion, ok := n.Expansion(); ok {
		return s.operand(expansion)
	}
	switch n.Op {
	case symbolic.OpMul:
		return s.product(n)
	case symbolic.OpSum:
		return s.sum(n)
	case symbolic.OpInverse, symbolic.OpLogDet:
		return s.eliminate(n)
	}
	args := s.operands(n.Args)
	switch n.Op {
	case symbolic.OpAdd:
		return func(at []int) vector.Value {
			sum := s.b.Const(0)
			for k, arg := range args {
				sum = s.b.Add(sum, s.b.Mul(s.b.Const(n.Weights[k]), arg(at)))
			}
			return s.b.Add(sum, s.b.Const(n.Offset))
		}
	case symbolic.OpWhere:
		return func(at []int) vector.Value { return s.b.Select(args[0](at), args[1](at), args[2](at)) }
	case symbolic.OpStack:
		return func(at []int) vector.Value { return args[at[0]](at) }
	default:
		return func(at []int) vector.Value {
			values := make([]vector.Value, len(args))
			for k, arg := range args {
				values[k] = arg(at)
			}
			return s.call(n.Primitive, values)
		}
	}
}

func (s *Scalarizer) call(p *symbolic.Primitive, args []vector.Value) vector.Value {
	switch p.Instruction {
	case "less":
		return s.b.Less(args[0], args[1])
	case "lessEq":
		return s.b.LessEq(args[0], args[1])
	case "equal":
		return s.b.Equal(args[0], args[1])
	}
	if value, ok := s.b.Native(p.Instruction, args[0]); ok {
		return value
	}
	if s.funcs[p.Name] == nil {
		s.funcs[p.Name] = &vector.Func{Eval: p.Eval}
	}
	return s.b.Call(s.funcs[p.Name], args...)
}

func (s *Scalarizer) native(name string, x vector.Value) vector.Value {
	value, _ := s.b.Native(name, x)
	return value
}

func (s *Scalarizer) product(n *symbolic.Node) entries {
	type factor struct {
		symbolic.Expr
		power float64
		value entries
	}
	var factors []factor
	hoisted, _ := n.Entry().Partition(func(base symbolic.Expr) bool { return s.hoists(base.Node) })
	together := n.Varies && !hoisted.Is(1) && symbolic.Elements(hoisted.Shape) <= 1<<16
	if together {
		factors = append(factors, factor{hoisted, 1, s.operand(hoisted)})
	}
	for k, arg := range n.Args {
		if !together || !s.hoists(arg.Node) {
			factors = append(factors, factor{arg, n.Weights[k], s.operand(arg)})
		}
	}
	// Deltas come first, to end early; then factors with few indices, whose product many entries share.
	rank := func(f factor) int {
		if f.Op == symbolic.OpDelta {
			return -1
		}
		return len(f.At)
	}
	slices.SortStableFunc(factors, func(a, b factor) int { return rank(a) - rank(b) })
	zero := s.b.Const(0)
	return func(at []int) vector.Value {
		product := s.b.Const(1)
		for _, f := range factors {
			if product = s.b.Mul(product, s.power(f.value(at), f.power)); product == zero {
				break
			}
		}
		return product
	}
}

// power returns x^p. Powers of one base share one division, root or logarithm.
func (s *Scalarizer) power(x vector.Value, p float64) vector.Value {
	whole, part := math.Modf(p)
	switch {
	case p == 1:
		return x
	case p == 0:
		return s.b.Const(1)
	case part == -0.5:
		return s.power(s.native("rsqrt", x), -2*p)
	case part == 0.5:
		return s.b.Mul(s.native("sqrt", x), s.power(x, whole))
	case math.IsNaN(part):
		return s.native("exp", s.b.Mul(s.b.Const(p), s.native("log", x)))
	case part != 0:
		return s.b.Mul(s.native("exp", s.b.Mul(s.b.Const(part), s.native("log", x))), s.power(x, whole))
	case p < 0:
		return s.power(s.b.Div(s.b.Const(1), x), -p)
	case math.Mod(p, 2) == 1:
		return s.b.Mul(s.power(x, p-1), x)
	}
	root := s.power(x, p/2)
	return s.b.Mul(root, root)
}
