// Package codegen turns symbolic formulas into vector programs and runs them over rows of data.
//
// Work that is the same for all rows is hoisted and done once, by a symbolic.Evaluator. The rest becomes
// one program, whose lanes are rows. Short axes are written out entry by entry; in a large program
// long axes stay loops, and in any program products with a matrix go whole to blocked kernels.
package codegen

import (
	"errors"
	"math"
	"slices"
	"sync"

	"msd/codegen/vector"
	"msd/symbolic"
)

const (
	// maxSteps limits the instructions that one program may write out.
	maxSteps = 8 << 20
	// turnsPerStep is how many entries of a loop's tables take the time and memory of one instruction.
	turnsPerStep = 2
)

// ErrTooLarge reports a formula with too much work in each row to compile.
var ErrTooLarge = errors.New("the model needs more than 8 million operations for each row: " +
	"use fewer dimensions or terms, write double sums as products with @, or make the diffusion scalar or diagonal")

// A Scalarizer writes formulas into a vector program.
type Scalarizer struct {
	b        *vector.Builder
	leaf     func(v *symbolic.Var, entry int) vector.Value
	uniforms *uniforms // nil if nothing is hoisted
	loops    bool      // whether long axes are swept, which needs uniforms
	nodes    map[symbolic.ID]tensor
	funcs    map[string]*vector.Func
	steps    int // to compile
	work     int // to run, in each row
}

// NewScalarizer returns a Scalarizer that takes each entry of a variable, counted row by row, from leaf.
func NewScalarizer(b *vector.Builder, leaf func(v *symbolic.Var, entry int) vector.Value) *Scalarizer {
	return &Scalarizer{b: b, leaf: leaf, nodes: map[symbolic.ID]tensor{}, funcs: map[string]*vector.Func{}}
}

// Entries returns the values of t, row by row.
func (s *Scalarizer) Entries(t symbolic.Tensor) []vector.Value {
	values := make([]vector.Value, 0, t.Size())
	entry := s.operand(t.Entry(), frame{})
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

// spend counts steps, and reports whether the program is still within its limit.
func (s *Scalarizer) spend(steps int) bool {
	s.steps += steps
	return s.steps <= maxSteps
}

func (s *Scalarizer) node(n *symbolic.Node) tensor {
	switch {
	case n.Op == symbolic.OpDelta:
		return tensor{value: func(at []int) vector.Value {
			if at[0] == at[1] {
				return s.b.Const(1)
			}
			return s.b.Const(0)
		}}
	case n.Sparse() || n.Op == symbolic.OpStack: // written out, so that its zeros vanish
	case len(n.Vars) == 0:
		return s.constant(n)
	case s.hoists(n):
		return tensor{value: s.uniform(n)}
	case n.Op == symbolic.OpVar:
		return tensor{value: func(at []int) vector.Value { return s.leaf(n.Var, flat(at, n.Shape)) }}
	}
	switch n.Op {
	case symbolic.OpSum:
		return s.sum(n)
	case symbolic.OpInverse, symbolic.OpLogDet:
		return tensor{value: s.eliminate(n)}
	}
	f, operations := s.frame(frameOf(n)), len(n.Args)
	if n.Op == symbolic.OpStack {
		operations = 1
	}
	return s.remember(f, operations, s.operation(n, f))
}

// frame sweeps nothing in a program without loops.
func (s *Scalarizer) frame(f frame) frame {
	if !s.loops {
		f.swept = nil
	}
	return f
}

// constant folds the entries into the code where they are read one by one. A loop reads them as uniforms.
func (s *Scalarizer) constant(n *symbolic.Node) tensor {
	data := sync.OnceValue(func() []float64 { return symbolic.Evaluate(n.Tensor(), nil) })
	return tensor{
		value:  func(at []int) vector.Value { return s.b.Const(data()[flat(at, n.Shape)]) },
		stored: s.uniform(n),
	}
}

func (s *Scalarizer) uniform(n *symbolic.Node) entries {
	offset := sync.OnceValue(func() int { return s.uniforms.place(n.Tensor()) })
	return func(at []int) vector.Value { return s.b.Uniform(offset() + flat(at, n.Shape)) }
}

func (s *Scalarizer) hoists(n *symbolic.Node) bool {
	return s.uniforms != nil && !n.Varies && !n.Sparse()
}

// remember computes each value once, and counts its operations.
func (s *Scalarizer) remember(f frame, operations int, compute entries) tensor {
	known, turns := map[int]vector.Value{}, f.turns()
	return tensor{frame: f, value: func(at []int) vector.Value {
		key := 0
		for axis, size := range f.shape {
			key *= size
			if !slices.Contains(f.swept, axis) {
				key += at[axis]
			}
		}
		value, ok := known[key]
		if !ok && s.spend(operations) {
			s.work += operations * turns
			value = compute(at)
			known[key] = value
		}
		return value
	}}
}

func flat(at, shape []int) int {
	position := 0
	for k, size := range shape {
		position = position*size + at[k]
	}
	return position
}

func (s *Scalarizer) operation(n *symbolic.Node, f frame) entries {
	if expansion, ok := n.Expansion(); ok {
		return s.operand(expansion, f)
	}
	switch n.Op {
	case symbolic.OpMul:
		return s.product(n, f)
	case symbolic.OpAdd:
		args, weights := s.withScattersJoined(n, f)
		return func(at []int) vector.Value {
			sum := s.b.Const(0)
			for k, arg := range args {
				sum = s.b.Add(sum, s.b.Mul(s.b.Const(weights[k]), arg(at)))
			}
			return s.b.Add(sum, s.b.Const(n.Offset))
		}
	}
	args := s.operands(n.Args, f)
	switch n.Op {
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

func (s *Scalarizer) product(n *symbolic.Node, within frame) entries {
	type factor struct {
		symbolic.Expr
		power float64
		value entries
		masks bool // whether it is 0 in some turns, where the product is 0 even against NaN
	}
	var factors []factor
	add := func(e symbolic.Expr, power float64) {
		swept := len(e.Vars) == 0 && power > 0 && slices.ContainsFunc(e.At, within.sweeps)
		masks := swept && (e.Sparse() || slices.Contains(symbolic.Evaluate(e.Tensor(), nil), 0))
		factors = append(factors, factor{e, power, s.operand(e, within), masks})
	}
	hoisted, _ := n.Entry().Partition(func(base symbolic.Expr) bool { return s.hoists(base.Node) })
	together := n.Varies && !hoisted.Is(1) && symbolic.Elements(hoisted.Shape) <= 1<<16
	if together {
		add(hoisted, 1)
	}
	for k, arg := range n.Args {
		if !together || !s.hoists(arg.Node) {
			add(arg, n.Weights[k])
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
				return zero
			}
		}
		for _, f := range factors {
			if f.masks {
				product = s.b.Select(f.value(at), product, zero)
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
