// Package asm is what the code generator needs from a processor. Packages x86 and arm64 provide it.
package asm

import "msd/codegen/vector/internal/ir"

// Reg is a general register, from 1 to LastReg. Zero means none.
type Reg uint8

// Emitted code is called with the address of its arguments in Args, and may change every Reg and Vec.
const (
	Args    Reg = 1
	LastReg Reg = 13
)

// Vec is a vector register.
type Vec uint8

// Shape says which numbers a memory operand covers.
type Shape uint8

// The shapes.
const (
	Whole     Shape = iota // a full vector
	Broadcast              // one number, copied to every lane
	Partial                // the first lanes only: see Assembler.SetPartial
)

// Mem is the memory at Base + Index + Disp bytes.
type Mem struct {
	Base, Index Reg
	Shape       Shape
	Disp        int32
}

// Operand is Mem if that has a base, and otherwise Vec.
type Operand struct {
	Vec Vec
	Mem Mem
}

// InMemory reports whether the operand is Mem.
func (o Operand) InMemory() bool { return o.Mem.Base != 0 }

// Target describes an instruction set.
type Target struct {
	Lanes int // numbers in a vector
	// Vectors counts the free vector registers. Register number Vectors is the assembler's temporary,
	// which survives only Load and a MulAdd into its third argument.
	Vectors int
	// Masks is set if partial vectors have any length. Otherwise they have one lane.
	Masks bool
	// AVX512 is set if the operations that package ir marks so are available.
	AVX512 bool
	// OverwritesFactor is set if a MulAdd into its first or second argument needs no extra move.
	OverwritesFactor bool
	NewAssembler     func() Assembler
}

// Assembler appends instructions to a buffer.
type Assembler interface {
	// Apply sets dst = op(args), where k is the count of a shift. At most one argument is in memory.
	Apply(op ir.Op, dst Vec, args [4]Operand, k uint8)
	// CanRead reports whether argument i of op may be in memory of the given shape.
	CanRead(op ir.Op, i int, shape Shape) bool
	Load(dst Vec, src Mem)
	Store(dst Mem, src Vec)
	// Prefetch asks for the cache line at m, which need not exist.
	Prefetch(m Mem)
	// SetPartial names a vector whose lanes are all ones where a partial vector holds a row.
	// The registers of mask must keep their values while it is in use.
	SetPartial(mask Mem)
	// AddLanes adds the sum of the lanes of src[i] to the i-th number at dst. It destroys src.
	AddLanes(dst Mem, src ...Vec)

	Clear(dst Reg)
	LoadWord(dst Reg, src Mem)
	// Address sets dst to the address of src, which is also how to add integers.
	Address(dst Reg, src Mem)
	// While repeats the code that body emits for as long as a < b, as signed numbers.
	While(a, b Reg, body func())
	Return()

	// Code returns everything emitted so far.
	Code() []byte
}
