// Package vector builds programs over columns of numbers and runs them,
// as machine code emitted at run time (AVX-512, AVX2, NEON) or on a portable interpreter.
//
// A Builder records what to compute for one row: single numbers, and swept values for long runs of one formula. Compile cuts that into loops, between which run the
// steps that cannot be part of a loop: functions written in Go and large matrix products.
// A Runner takes one block of rows at a time through all the loops and steps.
package vector

import (
	"math"

	"msd/codegen/vector/internal/interpret"
	"msd/codegen/vector/internal/ir"
)

// Value is a number computed for each row. It belongs to one Builder; the zero Value is the constant 0.
type Value = ir.Value

const zero Value = 0

// Builder records a program. Equal expressions give equal Values, and constants are folded.
// A constant zero is structural: 0*x and 0/x are 0 even where x is NaN. Large dense products are the
// exception, as they multiply by every entry. The sign of a zero sum is not kept.
type Builder struct {
	nodes   []ir.Instr
	depth   []int32 // of each node: the longest chain of steps before it
	turns   []int32 // of each node: 1 unless it is swept
	work    []int32 // of each node: the instructions that compute it again from what is stored
	known   map[ir.Instr]Value
	effects []ir.Instr
	targets map[target]int // index in effects

	groups       []group
	groupIndex   map[string]int
	steps        []step
	stepIndex    map[step]int
	firstResults []Value         // by step
	spreads      map[Value]Value // the first entry of a swept value
	scatters     [][]Term
}

// target is an output column or, if isSum, a sum.
type target struct {
	isSum bool
	k     int
}

// NewBuilder returns an empty program.
func NewBuilder() *Builder {
	b := &Builder{
		known:      map[ir.Instr]Value{},
		targets:    map[target]int{},
		groupIndex: map[string]int{},
		stepIndex:  map[step]int{},
		spreads:    map[Value]Value{},
	}
	b.Const(0)
	return b
}

// Const returns the constant c.
func (b *Builder) Const(c float64) Value {
	return b.intern(ir.Instr{Op: ir.Const, K: math.Float64bits(c)})
}

// Uniform returns uniforms[k], which is the same for every row.
func (b *Builder) Uniform(k int) Value { return b.intern(ir.Instr{Op: ir.Uniform, K: index(k)}) }

// Column returns inputs[k][row].
func (b *Builder) Column(k int) Value {
	return b.intern(ir.Instr{Op: ir.Load, Space: ir.Inputs, K: index(k)})
}

// IsConst returns the value of v if it is a constant.
func (b *Builder) IsConst(v Value) (float64, bool) {
	if b.nodes[v].Op != ir.Const {
		return 0, false
	}
	return math.Float64frombits(b.nodes[v].K), true
}

// Store sets outputs[k][row] = v.
func (b *Builder) Store(k int, v Value) {
	effect := b.effect(ir.Store, k)
	effect.Op, effect.Args[0] = ir.Store, v
}

// AddTo adds v to outputs[k][row].
func (b *Builder) AddTo(k int, v Value) {
	effect := b.effect(ir.AddTo, k)
	effect.Args[0] = b.Add(effect.Args[0], v)
}

// Sum adds v, for every row, to sums[k].
func (b *Builder) Sum(k int, v Value) {
	effect := b.effect(ir.Sum, k)
	effect.Args[0] = b.Add(effect.Args[0], v)
}

// effect returns the one effect on a target. Merging them leaves effects free to run in any order.
func (b *Builder) effect(op ir.Op, k int) *ir.Instr {
	key := target{op == ir.Sum, k}
	i, ok := b.targets[key]
	if !ok {
		i = len(b.effects)
		b.targets[key] = i
		b.effects = append(b.effects, ir.Instr{Op: op, Space: ir.Outputs, K: index(k)})
	}
	return &b.effects[i]
}

func index(k int) uint64 {
	if k < 0 {
		panic("vector: negative index")
	}
	return uint64(k)
}

// apply returns op(args), computed now if all are constants.
func (b *Builder) apply(op ir.Op, args ...Value) Value {
	in := ir.Instr{Op: op}
	copy(in.Args[:], args)
	for _, v := range args {
		if b.nodes[v].Op != ir.Const {
			return b.intern(in)
		}
	}
	var x [4]float64
	for i, v := range args {
		x[i], _ = b.IsConst(v)
	}
	interpret.Apply(op, x[:1], x[:1], x[1:2], x[2:3], x[3:])
	return b.Const(x[0])
}

func (b *Builder) intern(in ir.Instr) Value {
	v, ok := b.known[in]
	if !ok {
		v = b.append(in, b.deepest(in.Operands()), b.mostTurns(in.Operands()))
		b.known[in] = v
	}
	return v
}

// maxRecomputed is the most instructions that are quicker to run again than their result is to store and load.
const maxRecomputed = 12

func (b *Builder) append(in ir.Instr, depth int32, turns int) Value {
	work := int32(1)
	if in.Op == ir.Div || in.Op >= ir.Sqrt && in.Op <= ir.Cos {
		work += maxRecomputed
	}
	for _, v := range in.Operands() {
		if b.turns[v] > 1 && b.work[v] <= maxRecomputed {
			work += b.work[v]
		}
	}
	b.turns, b.work = append(b.turns, int32(turns)), append(b.work, work)
	b.nodes = append(b.nodes, in)
	b.depth = append(b.depth, depth)
	return Value(len(b.nodes) - 1)
}

func (b *Builder) deepest(values []Value) int32 {
	var depth int32
	for _, v := range values {
		depth = max(depth, b.depth[v])
	}
	return depth
}
