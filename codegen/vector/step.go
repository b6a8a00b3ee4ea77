package vector

import (
	"encoding/binary"
	"math"
	"slices"

	"msd/codegen/vector/internal/ir"
)

// Func is a primitive written in Go.
type Func struct {
	// Eval must depend on args alone, must not keep them, and may be called from several goroutines.
	Eval func(args []float64) float64

	identityBelow float64 // if positive, f(x) = x without a call wherever |x| is below this
}

// step is work done between two loops, on scratch columns.
type step struct {
	kind        stepKind
	f           *Func
	offset      int // in the uniforms, sums, inputs, outputs or scatters
	results     int
	left, right int // the groups of arguments, the same unless kind is sumOuter
}

type stepKind uint8

const (
	call stepKind = iota
	matVec
	sumOuter

	fetch   // copies input columns
	spread  // stores each turn of a swept value, in its loop
	scatter // clears the columns to which loops then add
	deliver // copies to output columns
	total   // adds up each column
)

// group is a list of values that a step needs in consecutive scratch columns.
type group []Value

// Products up to these sizes are faster as part of a loop than as a step.
const (
	maxUnrolledMatVec   = 100
	maxUnrolledSumOuter = 80
)

// Call returns f(args).
func (b *Builder) Call(f *Func, args ...Value) Value {
	if turns := b.mostTurns(args); turns > 1 {
		return b.callSwept(f, args, turns)
	}
	constants := make([]float64, len(args))
	for i, v := range args {
		var ok bool
		if constants[i], ok = b.IsConst(v); !ok {
			g := b.group(args)
			return b.step(step{kind: call, f: f, results: 1, left: g, right: g})
		}
	}
	return b.Const(f.eval(constants))
}

func (b *Builder) callSwept(f *Func, args []Value, turns int) Value {
	var entries []Value
	for _, arg := range args {
		for turn := range turns {
			entries = append(entries, b.Entry(arg, turn))
		}
	}
	g := b.group(entries)
	first := b.step(step{kind: call, f: f, results: turns, left: g, right: g})
	for turn := range turns {
		entries[turn] = first + Value(turn)
	}
	return b.Gather(entries[:turns])
}

func (f *Func) eval(args []float64) float64 {
	if f.identityBelow > 0 && math.Abs(args[0]) < f.identityBelow {
		return args[0]
	}
	return f.Eval(args)
}

// MatVec returns ys, where ys[r] is the sum over c of uniforms[offset + r*len(xs) + c] * xs[c].
func (b *Builder) MatVec(offset, rows int, xs []Value) []Value {
	ys := make([]Value, rows)
	if !b.isBlock(xs) && worthUnrolling(rows, b.nonzero(xs), rows*len(xs), maxUnrolledMatVec) {
		for c, x := range xs {
			if b.is(x, 0) {
				continue
			}
			for r := range ys {
				ys[r] = b.Add(ys[r], b.Mul(b.Uniform(offset+r*len(xs)+c), x))
			}
		}
		return ys
	}
	g := b.group(xs)
	first := b.step(step{kind: matVec, offset: offset, results: rows, left: g, right: g})
	for r := range ys {
		ys[r] = first + Value(r)
	}
	return ys
}

// SumOuter adds as[i] * bs[j], for every row, to sums[offset + i*len(bs) + j].
func (b *Builder) SumOuter(offset int, as, bs []Value) {
	if b.isBlock(as) || b.isBlock(bs) || !worthUnrolling(b.nonzero(as), b.nonzero(bs), len(as)*len(bs), maxUnrolledSumOuter) {
		b.appendStep(step{kind: sumOuter, offset: offset, left: b.group(as), right: b.group(bs)})
		return
	}
	for i, x := range as {
		for j, y := range bs {
			if product := b.Mul(x, y); product != zero {
				b.Sum(offset+i*len(bs)+j, product)
			}
		}
	}
}

// isBlock reports whether the values are the results of a loop or a copy, which a step can read where they are.
func (b *Builder) isBlock(values []Value) bool {
	return len(values) > 1 && b.areAdjacentResults(values) && b.steps[b.nodes[values[0]].K].kind >= fetch
}

// worthUnrolling reports whether a dense product of the given size, m by n without its zeros, is small, thin or sparse.
func worthUnrolling(m, n, size, limit int) bool {
	return m*n <= limit || min(m, n) <= 2 || m*n <= size/16
}

func (b *Builder) nonzero(values []Value) int {
	n := 0
	for _, v := range values {
		if !b.is(v, 0) {
			n++
		}
	}
	return n
}

func (b *Builder) group(values []Value) int {
	key := make([]byte, 0, 4*len(values))
	for _, v := range values {
		key = binary.LittleEndian.AppendUint32(key, uint32(v))
	}
	g, ok := b.groupIndex[string(key)]
	if !ok {
		g = len(b.groups)
		b.groupIndex[string(key)] = g
		b.groups = append(b.groups, slices.Clone(values))
	}
	return g
}

// step returns the first of the consecutive results of s.
func (b *Builder) step(s step) Value {
	i, ok := b.stepIndex[s]
	if !ok {
		i = b.appendStep(s)
		b.stepIndex[s] = i
	}
	return b.firstResults[i]
}

func (b *Builder) appendStep(s step) int {
	i, depth := len(b.steps), b.deepest(b.groups[s.left])
	if s.kind != fetch {
		depth++
	}
	b.steps, b.firstResults = append(b.steps, s), append(b.firstResults, Value(len(b.nodes)))
	for range s.results {
		b.append(ir.Instr{Op: ir.Result, K: uint64(i)}, depth, 1)
	}
	return i
}
