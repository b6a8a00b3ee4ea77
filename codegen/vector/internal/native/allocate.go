package native

import (
	"math"
	"math/bits"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

const (
	noVec asm.Vec = math.MaxUint8
	never int32   = math.MaxInt32
)

// instr is an instruction of an unrolled loop, and the state of its result during allocation.
type instr struct {
	ir.Instr
	offset   int32 // of a column access, in bytes from the current row
	prefetch bool  // a load that asks for a later part of its column
	pinned   bool  // vec is reserved for it throughout the loop

	vec     asm.Vec
	spill   int32    // slot of the workspace that holds a copy, or 0
	next    int32    // position of the next use
	nextArg [4]int32 // for each argument, the position of its next use after this instruction
}

// allocator assigns registers in one pass, emitting as it goes. Loads wait until their value is used.
// When no register is free it takes that of the value whose next use is furthest away.
type allocator struct {
	*emitter
	code   []instr
	shape  asm.Shape // of column accesses
	pool   uint32    // the registers it may use
	free   uint32
	holder [32]value
	slots  []int32 // for spills, free
}

func (e *emitter) allocate(code []instr, pool uint32, shape asm.Shape) {
	for i := len(code) - 1; i >= 0; i-- {
		in := &code[i]
		if in.next == 0 {
			in.next = never
		}
		for j, v := range in.Operands() {
			if in.nextArg[j] = code[v].next; in.nextArg[j] == 0 {
				in.nextArg[j] = never
			}
		}
		for _, v := range in.Operands() {
			code[v].next = int32(i)
		}
	}
	e.pointers = [pointerRegs]column{}
	a := allocator{emitter: e, code: code, shape: shape, pool: pool, free: pool, slots: e.spills}
	for i := range code {
		if code[i].Op.Arity() > 0 {
			a.instruction(value(i))
		} else if code[i].prefetch {
			ahead := a.home(value(i))
			ahead.Disp += prefetchDistance
			a.Prefetch(ahead)
		}
	}
	e.spills = a.slots
}

func (a *allocator) instruction(v value) {
	in := &a.code[v]
	args, busy := a.operands(v)
	for j, arg := range in.Operands() {
		a.code[arg].next = in.nextArg[j]
	}
	if in.Op == ir.Store {
		a.Store(a.home(v), args[0].Vec)
	} else {
		if !in.pinned {
			in.vec = a.destination(in, busy)
		}
		a.Apply(in.Op, in.vec, args, uint8(in.K))
	}
	for _, arg := range in.Operands() {
		if a.code[arg].next == never {
			a.release(&a.code[arg])
		}
	}
	if in.Op != ir.Store && !in.pinned {
		a.occupy(in.vec, v)
	}
}

// operands brings the arguments of v into registers, which it also returns as a set, or leaves one in memory.
func (a *allocator) operands(v value) (args [4]asm.Operand, busy uint32) {
	in := &a.code[v]
	inMemory := -1
	for j, arg := range in.Operands() {
		if vec := a.code[arg].vec; vec != noVec {
			busy |= 1 << vec
		} else if a.staysInMemory(v, j) && (inMemory < 0 || in.nextArg[j] >= in.nextArg[inMemory]) {
			inMemory = j
		}
	}
	for j, arg := range in.Operands() {
		source := &a.code[arg]
		if source.vec == noVec && j != inMemory {
			source.vec = a.take(busy)
			a.occupy(source.vec, arg)
			a.Load(source.vec, a.home(arg))
			busy |= 1 << source.vec
		}
	}
	for j, arg := range in.Operands() {
		if vec := a.code[arg].vec; vec != noVec {
			args[j].Vec = vec
		} else {
			args[j].Mem = a.home(arg)
		}
	}
	return args, busy
}

// staysInMemory reports whether argument j of v can be read from memory and is not worth a register.
func (a *allocator) staysInMemory(v value, j int) bool {
	const soon = 4
	in := &a.code[v]
	next := in.nextArg[j]
	if in.Op == ir.Store || next != never && (a.free != 0 || next-int32(v) <= soon) {
		return false
	}
	return a.CanRead(in.Op, j, a.shapeOf(&a.code[in.Args[j]]))
}

// destination prefers the register of an argument that dies here, which spares a multiply-add a move.
func (a *allocator) destination(in *instr, busy uint32) asm.Vec {
	candidates := in.Operands()
	if len(candidates) == 3 && !a.target.OverwritesFactor {
		candidates = candidates[2:]
	}
	for _, arg := range candidates {
		if source := &a.code[arg]; source.next == never && source.vec != noVec && !source.pinned {
			return source.vec
		}
	}
	return a.take(busy)
}

// take returns a free register, if need be by evicting a value from one that is not busy.
func (a *allocator) take(busy uint32) asm.Vec {
	if a.free != 0 {
		return asm.Vec(bits.TrailingZeros32(a.free))
	}
	var victim value
	furthest := int32(-1)
	for set := a.pool &^ busy; set != 0; set &= set - 1 {
		if v := a.holder[bits.TrailingZeros32(set)]; a.code[v].next > furthest {
			victim, furthest = v, a.code[v].next
		}
	}
	in := &a.code[victim]
	vec := in.vec
	if in.Op.Arity() > 0 && in.spill == 0 {
		if len(a.slots) == 0 {
			a.slots = append(a.slots, int32(a.layout.reserve()))
		}
		in.spill, a.slots = a.slots[len(a.slots)-1], a.slots[:len(a.slots)-1]
		a.Store(a.home(victim), vec)
	}
	in.vec = noVec
	return vec
}

func (a *allocator) occupy(vec asm.Vec, v value) {
	a.holder[vec] = v
	a.free &^= 1 << vec
}

func (a *allocator) release(in *instr) {
	if in.vec != noVec && !in.pinned {
		a.free |= 1 << in.vec
		in.vec = noVec
	}
	if in.spill != 0 {
		a.slots, in.spill = append(a.slots, in.spill), 0
	}
}

func (a *allocator) shapeOf(in *instr) asm.Shape {
	switch {
	case in.Op == ir.Uniform:
		return asm.Broadcast
	case in.spill == 0 && in.Space <= ir.Scratch:
		return a.shape
	}
	return asm.Whole
}

// home returns the memory that holds v or, if v is a store, that it writes.
func (a *allocator) home(v value) asm.Mem {
	in := &a.code[v]
	if in.spill != 0 {
		return a.slot(int(in.spill))
	}
	m := a.address(&in.Instr)
	m.Shape, m.Disp = a.shapeOf(in), m.Disp+in.offset
	return m
}
