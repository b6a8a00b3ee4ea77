// Package arm64 assembles NEON code.
package arm64

import (
	"encoding/binary"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

// NEON is the vector instruction set of every 64-bit Arm processor.
var NEON = &asm.Target{Lanes: 2, Vectors: int(temp), NewAssembler: func() asm.Assembler { return &assembler{} }}

// An asm.Reg r is X(r-1). Go's own registers (X18 and X26 upwards) are never touched.
const (
	temp        asm.Vec = 31
	addressTemp asm.Reg = 17
	numberTemp  asm.Reg = 18
)

// Instructions with their register fields clear. Vector ones act on two 64-bit lanes.
const (
	fneg     = 0x6EE0F800
	faddp    = 0x6E60D400
	faddD    = 0x1E602800
	orr      = 0x4EA01C00
	bsl      = 0x6E601C00
	bit      = 0x6EA01C00
	bif      = 0x6EE01C00
	shl      = 0x4F405400
	ushr     = 0x6F000400
	insLane0 = 0x6E080400

	ldrQ, strQ = 0x3DC00000, 0x3D800000
	ldrD, strD = 0xFD400000, 0xFD000000
	ldrX       = 0xF9400000
	prfm       = 0xF9800000
	ld1r       = 0x4D40CC00
	addReg     = 0x8B000000
	addImm     = 0x91000000
	subImm     = 0xD1000000
	movz, movk = 0xD2800000, 0xF2A00000 // the low 16 bits, and the next 16
	addSigned  = 0x8B20C000             // with the second register sign-extended from 32 bits
	cmp        = 0xEB00001F
	branch     = 0x14000000
	skipIfLess = 0x5400004B
	skipIfNot  = 0x5400004A
	ret        = 0xD65F03C0
)

var opcodes = [...]uint32{
	ir.Add: 0x4E60D400, ir.Sub: 0x4EE0D400, ir.Mul: 0x6E60DC00, ir.Div: 0x6E60FC00, ir.Sqrt: 0x6EE1F800,
	ir.Lesser: 0x4EE0F400, ir.Greater: 0x4E60F400,
	ir.And: 0x4E201C00, ir.Xor: 0x6E201C00, ir.IntAdd: 0x4EE08400, ir.IntSub: 0x6EE08400,
	ir.MulAdd: 0x4E60CC00, ir.MulSub: 0x4E60CC00, ir.NegMulAdd: 0x4EE0CC00,
	ir.IfLess: 0x6EE0E400, ir.IfLessEq: 0x6E60E400, ir.IfEqual: 0x4E60E400, // FCMGT, FCMGE, FCMEQ
}

type assembler struct{ code []byte }

func (a *assembler) Code() []byte { return a.code }

func (a *assembler) word(w uint32) { a.code = binary.LittleEndian.AppendUint32(a.code, w) }

func (a *assembler) emit(op uint32, d, n, m asm.Vec) {
	a.word(op | uint32(m)<<16 | uint32(n)<<5 | uint32(d))
}

func general(r asm.Reg) uint32 { return uint32(r - 1) }

func (*assembler) CanRead(ir.Op, int, asm.Shape) bool { return false }

// SetPartial has nothing to do: a partial vector is one lane.
func (*assembler) SetPartial(asm.Mem) {}

func (a *assembler) Apply(op ir.Op, dst asm.Vec, args [4]asm.Operand, k uint8) {
	x, y, z := args[0].Vec, args[1].Vec, args[2].Vec
	switch op {
	case ir.Sqrt:
		a.emit(opcodes[op], dst, x, 0)
	case ir.ShiftLeft:
		a.emit(shl|uint32(k)<<16, dst, x, 0)
	case ir.ShiftRight:
		a.emit(ushr|(128-uint32(k))<<16, dst, x, 0)
	case ir.MulAdd, ir.MulSub, ir.NegMulAdd:
		sum := dst
		if (dst == x || dst == y) && (dst != z || op == ir.MulSub) {
			sum = temp
		}
		if op == ir.MulSub {
			a.emit(fneg, sum, z, 0)
		} else {
			a.move(sum, z)
		}
		a.emit(opcodes[op], sum, x, y)
		a.move(dst, sum)
	case ir.IfLess, ir.IfLessEq, ir.IfEqual:
		a.choose(opcodes[op], dst, x, y, z, args[3].Vec)
	case ir.Merge:
		a.move(temp, y)
		a.emit(insLane0, temp, x, 0)
		a.move(dst, temp)
	default:
		a.emit(opcodes[op], dst, x, y)
	}
}

func (a *assembler) choose(compare uint32, dst, x, y, yes, no asm.Vec) {
	switch dst {
	case yes:
		a.emit(compare, temp, y, x)
		a.emit(bif, dst, no, temp)
	case no:
		a.emit(compare, temp, y, x)
		a.emit(bit, dst, yes, temp)
	default:
		a.emit(compare, dst, y, x)
		a.emit(bsl, dst, yes, no)
	}
}

func (a *assembler) move(dst, src asm.Vec) {
	if dst != src {
		a.emit(orr, dst, src, src)
	}
}

func (a *assembler) Load(dst asm.Vec, src asm.Mem) {
	switch src.Shape {
	case asm.Whole:
		a.access(ldrQ, 16, uint32(dst), src)
	case asm.Partial:
		a.access(ldrD, 8, uint32(dst), src)
	case asm.Broadcast:
		a.Address(addressTemp, src)
		a.word(ld1r | general(addressTemp)<<5 | uint32(dst))
	}
}

func (a *assembler) Store(dst asm.Mem, src asm.Vec) {
	if dst.Shape == asm.Whole {
		a.access(strQ, 16, uint32(src), dst)
	} else {
		a.access(strD, 8, uint32(src), dst)
	}
}

func (a *assembler) AddLanes(dst asm.Mem, src ...asm.Vec) {
	for ; len(src) >= 2; src, dst.Disp = src[2:], dst.Disp+16 {
		a.emit(faddp, src[0], src[0], src[1])
		a.Load(temp, dst)
		a.emit(opcodes[ir.Add], temp, temp, src[0])
		a.Store(dst, temp)
	}
	for _, v := range src {
		dst.Shape = asm.Partial
		a.emit(faddp, v, v, v)
		a.Load(temp, dst)
		a.emit(faddD, temp, temp, v)
		a.Store(dst, temp)
	}
}

func (a *assembler) Prefetch(m asm.Mem) { a.access(prfm, 8, 0, m) }

func (a *assembler) Clear(dst asm.Reg) { a.word(movz | general(dst)) }

func (a *assembler) LoadWord(dst asm.Reg, src asm.Mem) { a.access(ldrX, 8, general(dst), src) }

// access emits a load or store of size bytes; op is its form with an unsigned 12-bit offset.
func (a *assembler) access(op uint32, size int32, reg uint32, m asm.Mem) {
	if m.Index != 0 && m.Disp == 0 {
		const toRegisterOffset = 0x01206800
		a.word(op ^ toRegisterOffset | general(m.Index)<<16 | general(m.Base)<<5 | reg)
		return
	}
	var offset int32
	if m.Disp > 0 && m.Disp%size == 0 {
		offset = m.Disp % (size << 12)
	}
	if m.Disp -= offset; m.Index != 0 || m.Disp != 0 {
		a.Address(addressTemp, m)
		m.Base = addressTemp
	}
	a.word(op | uint32(offset/size)<<10 | general(m.Base)<<5 | reg)
}

func (a *assembler) Address(dst asm.Reg, src asm.Mem) {
	d, n := general(dst), general(src.Base)
	if src.Index != 0 {
		a.word(addReg | general(src.Index)<<16 | n<<5 | d)
		n = d
	}
	const limit, shifted = 1 << 12, 1 << 22
	switch disp := src.Disp; {
	case disp == 0 && n == d:
	case disp >= 0 && disp < limit:
		a.word(addImm | uint32(disp)<<10 | n<<5 | d)
	case disp < 0 && disp > -limit:
		a.word(subImm | uint32(-disp)<<10 | n<<5 | d)
	case disp > 0 && disp%limit == 0 && disp/limit < limit:
		a.word(addImm | shifted | uint32(disp/limit)<<10 | n<<5 | d)
	default:
		t := general(numberTemp)
		a.word(movz | uint32(disp)&0xFFFF<<5 | t)
		a.word(movk | uint32(disp)>>16<<5 | t)
		a.word(addSigned | t<<16 | n<<5 | d)
	}
}

// While steps over unconditional branches, since conditional ones reach only 1 MiB.
func (a *assembler) While(x, y asm.Reg, body func()) {
	jumpUnless := func(skip uint32) int {
		a.word(cmp | general(y)<<16 | general(x)<<5)
		a.word(skip)
		a.word(0)
		return len(a.code)
	}
	aim := func(after, target int) {
		binary.LittleEndian.PutUint32(a.code[after-4:], branch|uint32((target-after)/4+1)&(1<<26-1))
	}
	start := jumpUnless(skipIfLess)
	body()
	end := jumpUnless(skipIfNot)
	aim(start, end)
	aim(end, start)
}

func (a *assembler) Return() { a.word(ret) }
