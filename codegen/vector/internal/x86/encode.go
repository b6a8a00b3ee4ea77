// Package x86 assembles AVX2 and AVX-512 code.
package x86

import (
	"encoding/binary"

	"msd/codegen/vector/internal/asm"
)

// The instruction sets. AVX2 includes FMA, and AVX512 means AVX-512 F, DQ and VL.
var (
	AVX2 = &asm.Target{
		Lanes: 4, Vectors: 15, Masks: true, OverwritesFactor: true,
		NewAssembler: func() asm.Assembler { return &assembler{width: ymm, temp: 15} },
	}
	AVX512 = &asm.Target{
		Lanes: 8, Vectors: 31, Masks: true, OverwritesFactor: true, AVX512: true,
		NewAssembler: func() asm.Assembler { return &assembler{width: zmm, temp: 31} },
	}
)

type assembler struct {
	code  []byte
	width width
	temp  asm.Vec
	mask  asm.Mem // of partial vectors
}

// width is the vector length field of an instruction.
type width uint8

const (
	xmm width = iota
	ymm
	zmm
)

// general numbers each asm.Reg, starting with RDI. It leaves out RSP, RBP and R14, where Go keeps the goroutine.
var general = [asm.LastReg + 1]byte{0, 7, 0, 1, 2, 3, 6, 8, 9, 10, 11, 12, 13, 15}

// opcode identifies a vector instruction.
type opcode struct {
	prefix byte // 1 for 66, 2 for F3, 3 for F2
	table  byte // 1 for 0F, 2 for 0F38, 3 for 0F3A
	code   byte
	w      byte // under VEX; under EVEX, W is 1 for all that we use
}

// form is how an instruction is applied.
type form struct {
	width   width
	mask    byte // AVX-512 mask register, or 0
	zeroing bool // clear the lanes outside the mask
}

func (a *assembler) Code() []byte { return a.code }

// emit appends a full-width instruction, whose operands are in the fields reg, vvvv and r/m.
func (a *assembler) emit(op opcode, reg, vvvv asm.Vec, rm asm.Operand, immediate ...byte) {
	a.emitAs(form{width: a.width}, op, reg, vvvv, rm, immediate...)
}

func (a *assembler) emitAs(f form, op opcode, reg, vvvv asm.Vec, rm asm.Operand, immediate ...byte) {
	r, v := byte(reg), byte(vvvv)
	x, b := byte(rm.Vec)>>4, byte(rm.Vec)>>3&1
	if rm.InMemory() {
		x, b = general[rm.Mem.Index]>>3, general[rm.Mem.Base]>>3
	}
	extensions := ^(r>>3&1<<2 | x<<1 | b) << 5
	unit := int32(1) // of an 8-bit displacement
	if f.width == zmm || r|v|byte(rm.Vec) >= 16 {
		last := byte(f.width)<<5 | ^v>>4&1<<3 | f.mask
		unit = 16 << f.width
		switch {
		case op == broadcast || op == addScalar || op == storeScalar:
			unit = 8
		case rm.Mem.Shape == asm.Broadcast:
			unit, last = 8, last|0x10
		}
		if f.zeroing {
			last |= 0x80
		}
		a.code = append(a.code, 0x62, extensions|^r&0x10|op.table, 0x84|^v&15<<3|op.prefix, last, op.code)
	} else {
		a.code = append(a.code, 0xC4, extensions|op.table, op.w<<7|^v&15<<3|byte(f.width)<<2|op.prefix, op.code)
	}
	if rm.InMemory() {
		a.memory(r, rm.Mem, unit)
	} else {
		a.code = append(a.code, 0xC0|r&7<<3|byte(rm.Vec)&7)
	}
	a.code = append(a.code, immediate...)
}

// memory appends the ModRM and SIB bytes and the displacement.
func (a *assembler) memory(reg byte, m asm.Mem, unit int32) {
	const needsSIB, noIndex = 4, 4
	short := m.Disp%unit == 0 && m.Disp/unit == int32(int8(m.Disp/unit))
	modRM := 0x80 | reg&7<<3
	if short {
		modRM = 0x40 | reg&7<<3
	}
	switch base := general[m.Base] & 7; {
	case m.Index != 0:
		a.code = append(a.code, modRM|needsSIB, general[m.Index]&7<<3|base)
	case base == needsSIB:
		a.code = append(a.code, modRM|needsSIB, noIndex<<3|base)
	default:
		a.code = append(a.code, modRM|base)
	}
	if short {
		a.code = append(a.code, byte(m.Disp/unit))
	} else {
		a.code = binary.LittleEndian.AppendUint32(a.code, uint32(m.Disp))
	}
}

func (a *assembler) Prefetch(m asm.Mem) {
	a.code = append(a.code, 0x40|general[m.Index]>>3<<1|general[m.Base]>>3, 0x0F, 0x18)
	a.memory(1, m, 1)
}

func (a *assembler) Clear(dst asm.Reg) {
	r := general[dst]
	a.code = append(a.code, 0x48|r>>3<<2|r>>3, 0x31, 0xC0|r&7<<3|r&7)
}

func (a *assembler) LoadWord(dst asm.Reg, src asm.Mem) { a.scalar(0x8B, dst, src) }
func (a *assembler) Address(dst asm.Reg, src asm.Mem)  { a.scalar(0x8D, dst, src) }

func (a *assembler) scalar(code byte, reg asm.Reg, m asm.Mem) {
	r := general[reg]
	a.code = append(a.code, 0x48|r>>3<<2|general[m.Index]>>3<<1|general[m.Base]>>3, code)
	a.memory(r, m, 1)
}

func (a *assembler) While(x, y asm.Reg, body func()) {
	const less, notLess = 0x8C, 0x8D
	jumpIf := func(condition byte) int {
		rm, reg := general[x], general[y]
		a.code = append(a.code, 0x48|reg>>3<<2|rm>>3, 0x39, 0xC0|reg&7<<3|rm&7, 0x0F, condition, 0, 0, 0, 0)
		return len(a.code)
	}
	start := jumpIf(notLess)
	body()
	end := jumpIf(less)
	binary.LittleEndian.PutUint32(a.code[start-4:], uint32(end-start))
	binary.LittleEndian.PutUint32(a.code[end-4:], uint32(start-end))
}

// Return runs VZEROUPPER first, or the SSE instructions of Go code would be slowed down.
func (a *assembler) Return() { a.code = append(a.code, 0xC5, 0xF8, 0x77, 0xC3) }
