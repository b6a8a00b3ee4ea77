package native

import (
	"unsafe"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

// General registers of a loop. Rows are counted in bytes.
const (
	row = asm.Args + 1 + iota
	limit
	inputs
	outputs
	uniforms
	workspace
	scratch
	mask
	firstPointer
	pointerRegs = int(asm.LastReg - firstPointer + 1)

	turn = outputs // in a sweep with tables, which has no outputs: where this turn's entries are
)

// emitter writes the machine code of a program's loops.
type emitter struct {
	asm.Assembler
	target            *asm.Target
	layout            *layout
	blockRows, stride int

	pointers    [pointerRegs]column // what the last registers point to
	nextPointer int
	spills      []int32 // slots of the workspace, shared by all loops
	buffer      []instr
}

// column is where to find the address of a column: at table + offset, to which base is added if it is a register.
type column struct {
	table, base asm.Reg
	offset      int32
}

// sweep emits a function that takes a *loopArgs. It runs the prologue and then, in each turn, an unrolled
// loop over whole vectors and a loop over partial vectors for the remaining rows.
func (e *emitter) sweep(sweep ir.Sweep) {
	lowered := lower(sweep.Loop, e.target, e.layout)
	prologue, body := lowered.hoist()
	live := pressure(body)
	copies := min(chooseCopies(body, live, e.target.Vectors), e.blockRows/e.target.Lanes)
	pinned := pin(body, e.target.Vectors-max(copies*(live+1)+1, minPool))
	all := uint32(1)<<e.target.Vectors - 1
	pool := all &^ (1<<len(pinned) - 1)

	var args loopArgs
	e.LoadWord(inputs, argument(unsafe.Offsetof(args.inputs)))
	e.LoadWord(outputs, argument(unsafe.Offsetof(args.outputs)))
	e.LoadWord(uniforms, argument(unsafe.Offsetof(args.uniforms)))
	e.LoadWord(workspace, argument(unsafe.Offsetof(args.workspace)))
	e.LoadWord(scratch, argument(unsafe.Offsetof(args.scratch)))
	e.LoadWord(mask, argument(unsafe.Offsetof(args.mask)))
	e.allocate(e.unroll(prologue, nil, 1, false), all, asm.Whole)
	held := e.start(body, pinned, lowered.sums)

	if len(sweep.Tables) == 0 {
		e.rows(body, pinned, copies, pool, asm.Partial)
	} else {
		last := asm.Partial
		if e.target.Masks {
			last = asm.Whole // which is quicker, and scratch has room for
		}
		e.LoadWord(turn, argument(unsafe.Offsetof(args.turns)))
		e.LoadWord(limit, argument(unsafe.Offsetof(args.turnsEnd)))
		e.While(turn, limit, func() {
			e.rows(body, pinned, copies, pool, last)
			e.Address(turn, asm.Mem{Base: turn, Disp: int32(8 * len(sweep.Tables))})
			e.LoadWord(limit, argument(unsafe.Offsetof(args.turnsEnd)))
		})
	}

	e.LoadWord(outputs, argument(unsafe.Offsetof(args.sums)))
	e.finish(outputs, lowered.sums, held, asm.Vec(len(pinned)))
	e.Return()
}

// rows emits the loops over the rows of the block. The last vectors have the given shape.
func (e *emitter) rows(body ir.Loop, pinned []value, copies int, pool uint32, last asm.Shape) {
	var args loopArgs
	step := int32(copies) * e.vectorSize()
	e.LoadWord(row, argument(unsafe.Offsetof(args.from)))
	e.LoadWord(limit, argument(unsafe.Offsetof(args.to)))
	e.Address(limit, asm.Mem{Base: limit, Disp: 1 - step})
	e.While(row, limit, func() {
		e.allocate(e.unroll(body, pinned, copies, false), pool, asm.Whole)
		e.Address(row, asm.Mem{Base: row, Disp: step})
	})
	e.Address(limit, asm.Mem{Base: limit, Disp: step - 1})
	e.While(row, limit, func() {
		e.SetPartial(asm.Mem{Base: mask, Index: row})
		e.allocate(e.unroll(body, pinned, 1, true), pool, last)
		e.Address(row, asm.Mem{Base: row, Disp: partialStep(e.target)})
	})
}

// start clears the accumulators and loads the pinned values. It returns the accumulators held in registers, by slot.
func (e *emitter) start(body ir.Loop, pinned []value, sums []accumulator) map[int]asm.Vec {
	held := map[int]asm.Vec{}
	for vec, v := range pinned {
		if in := &body[v]; isAccumulator(in) {
			held[int(in.K)] = asm.Vec(vec)
			zero(e, asm.Vec(vec))
		} else {
			e.Load(asm.Vec(vec), e.address(in))
		}
	}
	spare := asm.Vec(len(pinned))
	zero(e, spare)
	for _, sum := range sums {
		if _, ok := held[sum.slot]; !ok {
			e.Store(e.slot(sum.slot), spare)
		}
	}
	return held
}

// finish adds the accumulators to the sums, up to four neighbours at a time. Registers from spare up are free.
func (e *emitter) finish(base asm.Reg, sums []accumulator, held map[int]asm.Vec, spare asm.Vec) {
	for len(sums) > 0 {
		var vecs []asm.Vec
		first := sums[0].k
		for ; len(sums) > 0 && len(vecs) < 4 && sums[0].k == first+len(vecs); sums = sums[1:] {
			vec, ok := held[sums[0].slot]
			if !ok {
				vec = spare + asm.Vec(len(vecs))
				e.Load(vec, e.slot(sums[0].slot))
			}
			vecs = append(vecs, vec)
		}
		e.AddLanes(asm.Mem{Base: base, Disp: int32(8 * first)}, vecs...)
	}
}

// address returns the memory that a Uniform, Load or Store refers to, at the current row.
func (e *emitter) address(in *ir.Instr) asm.Mem {
	const sliceSize = int32(unsafe.Sizeof([]float64{}))
	k := int32(in.K)
	from := func(base asm.Reg) asm.Reg {
		if in.Table == 0 {
			return base
		}
		return e.pointer(column{turn, base, 8 * int32(in.Table-1)})
	}
	switch {
	case in.Op == ir.Uniform:
		return asm.Mem{Base: from(uniforms), Disp: 8 * k, Shape: asm.Broadcast}
	case in.Space == ir.Inputs:
		return asm.Mem{Base: e.pointer(column{table: inputs, offset: k * sliceSize}), Index: row}
	case in.Space == ir.Outputs:
		return asm.Mem{Base: e.pointer(column{table: outputs, offset: k * sliceSize}), Index: row}
	case in.Space == ir.Scratch:
		return asm.Mem{Base: from(scratch), Index: row, Disp: 8 * k * int32(e.stride)}
	}
	return e.slot(int(in.K))
}

// pointer returns a register that points to the start of c.
func (e *emitter) pointer(c column) asm.Reg {
	for i, held := range e.pointers {
		if held == c {
			return firstPointer + asm.Reg(i)
		}
	}
	e.nextPointer = (e.nextPointer + 1) % pointerRegs
	e.pointers[e.nextPointer] = c
	reg := firstPointer + asm.Reg(e.nextPointer)
	e.LoadWord(reg, asm.Mem{Base: c.table, Disp: c.offset})
	if c.base != 0 {
		e.Address(reg, asm.Mem{Base: reg, Index: c.base})
	}
	return reg
}

func (e *emitter) slot(i int) asm.Mem {
	return asm.Mem{Base: workspace, Disp: int32(i) * e.vectorSize()}
}

func (e *emitter) vectorSize() int32 { return int32(8 * e.target.Lanes) }

// partialStep returns the most bytes that a partial vector covers.
func partialStep(target *asm.Target) int32 {
	if target.Masks {
		return int32(8 * target.Lanes)
	}
	return 8
}

func argument(offset uintptr) asm.Mem { return asm.Mem{Base: asm.Args, Disp: int32(offset)} }

func zero(a asm.Assembler, vec asm.Vec) {
	a.Apply(ir.Xor, vec, [4]asm.Operand{{Vec: vec}, {Vec: vec}}, 0)
}
