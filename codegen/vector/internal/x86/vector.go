package x86

import (
	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

var (
	load        = opcode{1, 1, 0x10, 0} // VMOVUPD
	store       = opcode{1, 1, 0x11, 0}
	maskedLoad  = opcode{1, 2, 0x2D, 0} // VMASKMOVPD
	maskedStore = opcode{1, 2, 0x2F, 0}
	broadcast   = opcode{1, 2, 0x19, 0} // VBROADCASTSD
	signsToMask = opcode{2, 2, 0x39, 1} // VPMOVQ2M
	compare     = opcode{1, 1, 0xC2, 0} // VCMPPD
	blendByMask = opcode{1, 2, 0x65, 1} // VBLENDMPD
	blendBySign = opcode{1, 3, 0x4B, 0} // VBLENDVPD
	shift       = opcode{1, 1, 0x73, 0} // VPSLLQ, VPSRLQ
	evenLanes   = opcode{1, 1, 0x14, 0} // VUNPCKLPD
	oddLanes    = opcode{1, 1, 0x15, 0} // VUNPCKHPD
	pickPairs4  = opcode{1, 3, 0x06, 0} // VPERM2F128
	pickPairs8  = opcode{1, 3, 0x23, 1} // VSHUFF64X2
	addScalar   = opcode{3, 1, 0x58, 0} // VADDSD
	storeScalar = opcode{3, 1, 0x11, 0} // VMOVSD
)

var opcodes = [...]opcode{
	ir.Add: {1, 1, 0x58, 0}, ir.Sub: {1, 1, 0x5C, 0}, ir.Mul: {1, 1, 0x59, 0}, ir.Div: {1, 1, 0x5E, 0},
	ir.Sqrt: {1, 1, 0x51, 0}, ir.Lesser: {1, 1, 0x5D, 0}, ir.Greater: {1, 1, 0x5F, 0},
	ir.And: {1, 1, 0x54, 0}, ir.Xor: {1, 1, 0x57, 0}, ir.IntAdd: {1, 1, 0xD4, 0}, ir.IntSub: {1, 1, 0xFB, 0},
	ir.RsqrtEstimate: {1, 2, 0x4E, 1}, ir.Exponent: {1, 2, 0x42, 1}, ir.Mantissa: {1, 3, 0x26, 1},
	ir.Scale: {1, 2, 0x2C, 1}, ir.Lookup: {1, 2, 0x77, 1},
	// The 132 forms; 213 is 0x10 further on, and 231 is 0x20.
	ir.MulAdd: {1, 2, 0x98, 1}, ir.MulSub: {1, 2, 0x9A, 1}, ir.NegMulAdd: {1, 2, 0x9C, 1},
}

// predicates are the quiet, ordered comparisons of VCMPPD.
var predicates = [...]byte{ir.IfLess: 0x11, ir.IfLessEq: 0x12, ir.IfEqual: 0x00}

// Mask registers.
const (
	testMask    = 1
	partialMask = 2
)

func register(v asm.Vec) asm.Operand { return asm.Operand{Vec: v} }

func commutes(op ir.Op) bool {
	return op == ir.Add || op == ir.Mul || op == ir.And || op == ir.Xor || op == ir.IntAdd
}

func (a *assembler) CanRead(op ir.Op, i int, shape asm.Shape) bool {
	switch {
	case shape == asm.Partial || shape == asm.Broadcast && a.width != zmm:
		return false
	case op == ir.ShiftLeft || op == ir.ShiftRight || op == ir.Merge:
		return false
	case commutes(op) || op >= ir.MulAdd && op <= ir.NegMulAdd:
		return true
	case op.Arity() == 4:
		return i > 0
	}
	return i == op.Arity()-1
}

func (a *assembler) Apply(op ir.Op, dst asm.Vec, args [4]asm.Operand, k uint8) {
	x, y, z := args[0], args[1], args[2]
	switch op {
	case ir.Sqrt, ir.RsqrtEstimate, ir.Exponent:
		a.emit(opcodes[op], dst, 0, x)
	case ir.Mantissa:
		const threeQuartersToThreeHalves, positive, nanIfNegative = 3, 4, 8
		a.emit(opcodes[op], dst, 0, x, threeQuartersToThreeHalves|positive|nanIfNegative)
	case ir.ShiftLeft:
		a.emit(shift, 6, dst, x, k)
	case ir.ShiftRight:
		a.emit(shift, 2, dst, x, k)
	case ir.MulAdd, ir.MulSub, ir.NegMulAdd:
		a.fused(opcodes[op], dst, x, y, z)
	case ir.IfLess, ir.IfLessEq, ir.IfEqual:
		a.choose(predicates[op], dst, args)
	case ir.Merge:
		if a.width != zmm {
			a.Load(a.temp, a.mask)
		}
		a.blend(partialMask, dst, x, y.Vec)
	case ir.Lookup: // VPERMI2PD overwrites the index
		index := dst
		if y == register(dst) || z == register(dst) {
			index = a.temp
		}
		a.move(index, x)
		a.emit(opcodes[op], index, y.Vec, z)
		a.move(dst, register(index))
	default:
		if x.InMemory() {
			x, y = y, x
		}
		a.emit(opcodes[op], dst, x.Vec, y)
	}
}

// fused computes ±x*y ± z with whichever form overwrites the argument already in dst.
func (a *assembler) fused(op opcode, dst asm.Vec, x, y, z asm.Operand) {
	result := register(dst)
	if x.InMemory() || y == result {
		x, y = y, x
	}
	if x != result && z != result {
		if y.InMemory() {
			a.move(dst, y)
			x, y = result, x
		} else {
			a.move(dst, z)
			z = result
		}
	}
	switch {
	case z == result:
		if x.InMemory() {
			x, y = y, x
		}
		op.code += 0x20
		a.emit(op, dst, x.Vec, y)
	case y.InMemory():
		a.emit(op, dst, z.Vec, y)
	default:
		op.code += 0x10
		a.emit(op, dst, y.Vec, z)
	}
}

func (a *assembler) choose(predicate byte, dst asm.Vec, args [4]asm.Operand) {
	yes, no := args[2], args[3]
	if no.InMemory() {
		const negate = 4
		yes, no, predicate = no, yes, predicate^negate
	}
	test := a.temp
	if a.width == zmm {
		test = testMask
	}
	a.emit(compare, test, args[0].Vec, args[1], predicate)
	a.blend(testMask, dst, yes, no.Vec)
}

// blend chooses by a mask register or, under AVX2, by the temporary register.
func (a *assembler) blend(mask byte, dst asm.Vec, yes asm.Operand, no asm.Vec) {
	if a.width == zmm {
		a.emitAs(form{width: zmm, mask: mask}, blendByMask, dst, no, yes)
	} else {
		a.emit(blendBySign, dst, no, yes, byte(a.temp)<<4)
	}
}

func (a *assembler) move(dst asm.Vec, src asm.Operand) {
	if src.InMemory() {
		a.Load(dst, src.Mem)
	} else if src.Vec != dst {
		a.emit(load, dst, 0, src)
	}
}

func (a *assembler) Load(dst asm.Vec, src asm.Mem) {
	switch rm := (asm.Operand{Mem: src}); {
	case src.Shape == asm.Whole:
		a.emit(load, dst, 0, rm)
	case src.Shape == asm.Broadcast:
		a.emit(broadcast, dst, 0, rm)
	case a.width == zmm:
		a.emitAs(form{zmm, partialMask, true}, load, dst, 0, rm)
	default:
		a.Load(dst, a.mask)
		a.emit(maskedLoad, dst, dst, rm)
	}
}

func (a *assembler) Store(dst asm.Mem, src asm.Vec) {
	switch rm := (asm.Operand{Mem: dst}); {
	case dst.Shape == asm.Whole:
		a.emit(store, src, 0, rm)
	case a.width == zmm:
		a.emitAs(form{width: zmm, mask: partialMask}, store, src, 0, rm)
	default:
		a.Load(a.temp, a.mask)
		a.emit(maskedStore, src, a.temp, rm)
	}
}

func (a *assembler) SetPartial(mask asm.Mem) {
	a.mask = mask
	if a.width == zmm {
		a.Load(a.temp, mask)
		a.emit(signsToMask, partialMask, 0, register(a.temp))
	}
}

// AddLanes reduces four vectors at a time, as a transposition that adds as it goes.
func (a *assembler) AddLanes(dst asm.Mem, src ...asm.Vec) {
	for ; len(src) >= 4; src, dst.Disp = src[4:], dst.Disp+32 {
		a.addNeighbours(src[0], src[1])
		a.addNeighbours(src[2], src[3])
		a.addPairs(src[0], src[2])
		if a.width == zmm {
			a.addPairs(src[0], src[0])
		}
		a.emitAs(form{width: ymm}, opcodes[ir.Add], src[0], src[0], asm.Operand{Mem: dst})
		a.emitAs(form{width: ymm}, store, src[0], 0, asm.Operand{Mem: dst})
	}
	for _, v := range src {
		a.addNeighbours(v, v)
		for range a.width {
			a.addPairs(v, v)
		}
		a.emitAs(form{width: xmm}, addScalar, v, v, asm.Operand{Mem: dst})
		a.emitAs(form{width: xmm}, storeScalar, v, 0, asm.Operand{Mem: dst})
		dst.Disp += 8
	}
}

// addNeighbours sets x = (x0+x1, y0+y1, x2+x3, y2+y3, ...).
func (a *assembler) addNeighbours(x, y asm.Vec) {
	a.emit(oddLanes, a.temp, x, register(y))
	a.emit(evenLanes, x, x, register(y))
	a.emit(opcodes[ir.Add], x, x, register(a.temp))
}

// addPairs adds neighbouring pairs of lanes: those of x go to the lower half of x, and those of y to the upper.
func (a *assembler) addPairs(x, y asm.Vec) {
	op, even, odd := pickPairs4, byte(0x20), byte(0x31)
	if a.width == zmm {
		op, even, odd = pickPairs8, 0x88, 0xDD
	}
	a.emit(op, a.temp, x, register(y), odd)
	a.emit(op, x, x, register(y), even)
	a.emit(opcodes[ir.Add], x, x, register(a.temp))
}
