package arm64

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/arch/arm64/arm64asm"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

type program func(asm.Assembler)

// disassemble returns what the decoder of golang.org/x/arch reads, leaving out the usual arrangements of lanes.
func disassemble(t *testing.T, emit program) string {
	t.Helper()
	a := NEON.NewAssembler()
	emit(a)
	var lines []string
	for code := a.Code(); len(code) > 0; code = code[4:] {
		inst, err := arm64asm.Decode(code)
		require.NoError(t, err, "% x", code[:4])
		lines = append(lines, strings.TrimSpace(arm64asm.GNUSyntax(inst)))
	}
	return strings.NewReplacer(".2d", "", ".16b", "").Replace(strings.Join(lines, "; "))
}

func apply(op ir.Op, dst asm.Vec, vecs ...asm.Vec) program {
	var args [4]asm.Operand
	for i, v := range vecs {
		args[i].Vec = v
	}
	return func(a asm.Assembler) { a.Apply(op, dst, args, 52) }
}

func load(index asm.Reg, disp int32, shape asm.Shape) program {
	return func(a asm.Assembler) { a.Load(1, asm.Mem{Base: 3, Index: index, Disp: disp, Shape: shape}) }
}

func TestVectorInstructions(t *testing.T) {
	for want, emit := range map[string]program{
		"fadd v30, v17, v3":           apply(ir.Add, 30, 17, 3),
		"fsub v1, v2, v29":            apply(ir.Sub, 1, 2, 29),
		"fmul v1, v2, v3":             apply(ir.Mul, 1, 2, 3),
		"fdiv v1, v2, v3":             apply(ir.Div, 1, 2, 3),
		"fsqrt v1, v2":                apply(ir.Sqrt, 1, 2),
		"fmin v1, v2, v3":             apply(ir.Lesser, 1, 2, 3),
		"fmax v1, v2, v3":             apply(ir.Greater, 1, 2, 3),
		"and v1, v2, v3":              apply(ir.And, 1, 2, 3),
		"eor v1, v2, v3":              apply(ir.Xor, 1, 2, 3),
		"add v1, v2, v3":              apply(ir.IntAdd, 1, 2, 3),
		"sub v1, v2, v3":              apply(ir.IntSub, 1, 2, 3),
		"shl v1, v2, #52":             apply(ir.ShiftLeft, 1, 2),
		"ushr v1, v2, #52":            apply(ir.ShiftRight, 1, 2),
		"fmla v1, v2, v3":             apply(ir.MulAdd, 1, 2, 3, 1),
		"mov v1, v4; fmls v1, v2, v3": apply(ir.NegMulAdd, 1, 2, 3, 4),
		"fneg v31, v1; fmla v31, v1, v3; mov v1, v31":     apply(ir.MulSub, 1, 1, 3, 1),
		"fcmgt v1, v3, v2; bsl v1, v4, v5":                apply(ir.IfLess, 1, 2, 3, 4, 5),
		"fcmge v31, v3, v2; bif v4, v5, v31":              apply(ir.IfLessEq, 4, 2, 3, 4, 5),
		"fcmeq v31, v3, v2; bit v5, v4, v31":              apply(ir.IfEqual, 5, 2, 3, 4, 5),
		"mov v31, v3; mov v31.d[0], v2.d[0]; mov v1, v31": apply(ir.Merge, 1, 2, 3),
		"faddp v1, v1, v2; ldr q31, [x0]; fadd v31, v31, v1; str q31, [x0]; " +
			"faddp v3, v3, v3; ldr d31, [x0,#16]; fadd d31, d31, d3; str d31, [x0,#16]": func(a asm.Assembler) {
			a.AddLanes(asm.Mem{Base: asm.Args}, 1, 2, 3)
		},
	} {
		assert.Equal(t, want, disassemble(t, emit))
	}
}

func TestAddressesAndBranches(t *testing.T) {
	for want, emit := range map[string]program{
		"ldr q1, [x2,#65520]":                            load(0, 65520, asm.Whole),
		"ldr q1, [x2,x4]":                                load(5, 0, asm.Whole),
		"add x16, x2, x4; ldr d1, [x16,#8]":              load(5, 8, asm.Partial),
		"add x16, x2, #0x8; ldr q1, [x16]":               load(0, 8, asm.Whole),
		"sub x16, x2, #0x10; ldr q1, [x16]":              load(0, -16, asm.Whole),
		"add x16, x2, #0x10, lsl #12; ldr q1, [x16,#16]": load(0, 65552, asm.Whole),
		"add x16, x2, #0x18; ld1r {v1}, [x16]":           load(0, 24, asm.Broadcast),
		"mov x17, #0x5678; movk x17, #0x1234, lsl #16; add x16, x2, w17, sxtw; ld1r {v1}, [x16]": load(0, 0x12345678, asm.Broadcast),
		"ldr x12, [x0,#24]":         func(a asm.Assembler) { a.LoadWord(asm.LastReg, asm.Mem{Base: asm.Args, Disp: 24}) },
		"prfm pldl1keep, [x0,#256]": func(a asm.Assembler) { a.Prefetch(asm.Mem{Base: asm.Args, Disp: 256}) },
		"ret":                       asm.Assembler.Return,
		"cmp x1, x2; b.lt .+0x8; b .+0x14; mov x3, #0x0; cmp x1, x2; b.ge .+0x8; b .+0xfffffffffffffff4": func(a asm.Assembler) {
			a.While(2, 3, func() { a.Clear(4) })
		},
	} {
		assert.Equal(t, want, disassemble(t, emit))
	}
}
