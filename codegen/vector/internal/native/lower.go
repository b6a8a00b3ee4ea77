package native

import (
	"math"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

type value = ir.Value

// lowering rewrites a loop in the operations that the target has.
type lowering struct {
	target *asm.Target
	layout *layout
	code   ir.Loop
	varies []bool // with the row or the turn, for each value in code
	sums   []accumulator

	constants map[int]value // by slot
	fusable   []bool        // for each value in code: a product or negation with a single use
}

// accumulator is the slot of the workspace in which sums[k] is gathered.
type accumulator struct{ slot, k int }

func lower(loop ir.Loop, target *asm.Target, layout *layout) *lowering {
	l := &lowering{target: target, layout: layout, constants: map[int]value{}, code: make(ir.Loop, 0, 2*len(loop))}
	uses := make([]int32, len(loop))
	for i := range loop {
		for _, v := range loop[i].Operands() {
			uses[v]++
		}
	}
	lowered := make([]value, len(loop))
	for i, in := range loop {
		for j, v := range in.Operands() {
			in.Args[j] = lowered[v]
		}
		lowered[i] = l.instruction(in)
		l.fusable[lowered[i]] = uses[i] == 1 && (in.Op == ir.Mul || in.Op == ir.Neg)
	}
	return l
}

func (l *lowering) instruction(in ir.Instr) value {
	x, y := in.Args[0], in.Args[1]
	switch in.Op {
	case ir.Const:
		return l.bits(in.K)
	case ir.Add, ir.Sub:
		return l.fuse(in.Op, x, y)
	case ir.Sum:
		slot := l.layout.reserve()
		l.sums = append(l.sums, accumulator{slot, int(in.K)})
		return l.addTo(ir.Instr{Space: ir.Accumulator, K: uint64(slot)}, x)
	case ir.AddTo:
		return l.addTo(in, x)
	case ir.Neg:
		return l.op(ir.Xor, x, l.bits(signBit))
	case ir.Min:
		return l.extreme(ir.Lesser, x, y)
	case ir.Max:
		return l.extreme(ir.Greater, x, y)
	}
	if int(in.Op) < len(expansions) && expansions[in.Op] != nil {
		return expansions[in.Op](l, x)
	}
	return l.emit(in)
}

// fuse returns x + y or x - y, as one multiply-add if either is a product that nothing else uses.
func (l *lowering) fuse(op ir.Op, x, y value) value {
	isProduct := func(v, other value) bool {
		return l.fusable[v] && l.code[v].Op == ir.Mul && (l.varies[v] || !l.varies[other])
	}
	left, right := ir.MulAdd, ir.MulAdd
	if op == ir.Sub {
		left, right = ir.MulSub, ir.NegMulAdd
	}
	switch {
	case isProduct(y, x) && (y > x || !isProduct(x, y)):
		return l.op(right, l.code[y].Args[0], l.code[y].Args[1], x)
	case isProduct(x, y):
		return l.op(left, l.code[x].Args[0], l.code[x].Args[1], y)
	}
	return l.op(op, x, y)
}

func (l *lowering) addTo(target ir.Instr, x value) value {
	op := ir.Add
	if l.fusable[x] && l.code[x].Op == ir.Xor {
		op, x = ir.Sub, l.code[x].Args[0]
	}
	total := l.fuse(op, l.emit(ir.Instr{Op: ir.Load, Space: target.Space, Table: target.Table, K: target.K}), x)
	return l.emit(ir.Instr{Op: ir.Store, Space: target.Space, Table: target.Table, K: target.K, Args: [4]value{total}})
}

// extreme is Lesser or Greater with a NaN passed on from either argument.
func (l *lowering) extreme(op ir.Op, x, y value) value {
	switch {
	case l.isNumber(x):
		return l.op(op, x, y)
	case l.isNumber(y):
		return l.op(op, y, x)
	}
	return l.op(ir.IfEqual, x, x, l.op(op, x, y), x)
}

// isNumber reports whether v is a constant other than NaN.
func (l *lowering) isNumber(v value) bool {
	in := l.code[v]
	return in.Op == ir.Load && in.Space == ir.Fixed && !math.IsNaN(l.layout.initial[int(in.K)*l.target.Lanes])
}

func (l *lowering) emit(in ir.Instr) value {
	varies := in.Op == ir.Store || in.Table != 0 || in.Op == ir.Load && in.Space != ir.Fixed
	for _, v := range in.Operands() {
		varies = varies || l.varies[v]
	}
	l.code, l.varies, l.fusable = append(l.code, in), append(l.varies, varies), append(l.fusable, false)
	return value(len(l.code) - 1)
}

func (l *lowering) op(op ir.Op, args ...value) value {
	in := ir.Instr{Op: op}
	copy(in.Args[:], args)
	return l.emit(in)
}

func (l *lowering) shift(op ir.Op, x value, count uint64) value {
	return l.emit(ir.Instr{Op: op, Args: [4]value{x}, K: count})
}

func (l *lowering) number(x float64) value { return l.bits(math.Float64bits(x)) }

func (l *lowering) bits(bits uint64) value {
	x := math.Float64frombits(bits)
	return l.vector([maxLanes]float64{x, x, x, x, x, x, x, x})
}

func (l *lowering) vector(lanes [maxLanes]float64) value {
	slot := l.layout.constant(lanes)
	v, ok := l.constants[slot]
	if !ok {
		v = l.emit(ir.Instr{Op: ir.Load, Space: ir.Fixed, K: uint64(slot)})
		l.constants[slot] = v
	}
	return v
}

// hoist splits the code into the work that is the same for all rows and the rest, dropping what fusion left unused.
func (l *lowering) hoist() (prologue, body ir.Loop) {
	const inPrologue, inBody = 1, 2
	needed := make([]uint8, len(l.code))
	for v := len(l.code) - 1; v >= 0; v-- {
		in := &l.code[v]
		if in.Op == ir.Store {
			needed[v] = inBody
		}
		for _, arg := range in.Operands() {
			if needed[v] != 0 && l.varies[v] {
				needed[arg] |= inBody
			} else if needed[v] != 0 {
				needed[arg] |= inPrologue
			}
		}
	}
	prologueAt, bodyAt := make([]value, len(l.code)), make([]value, len(l.code))
	body = make(ir.Loop, 0, len(l.code))
	add := func(loop *ir.Loop, at []value, v int, in ir.Instr) {
		for i, arg := range in.Operands() {
			in.Args[i] = at[arg]
		}
		at[v], *loop = value(len(*loop)), append(*loop, in)
	}
	for v, in := range l.code {
		hoisted := needed[v] != 0 && !l.varies[v] && in.Op.Arity() > 0
		if hoisted || needed[v]&inPrologue != 0 {
			add(&prologue, prologueAt, v, in)
		}
		if needed[v]&inBody == 0 {
			continue
		}
		if hoisted {
			in = ir.Instr{Op: ir.Load, Space: ir.Fixed, K: uint64(l.layout.reserve())}
			prologue = append(prologue, ir.Instr{Op: ir.Store, Space: ir.Fixed, K: in.K, Args: [4]value{prologueAt[v]}})
		}
		add(&body, bodyAt, v, in)
	}
	return prologue, body
}
