package x86

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/arch/x86/x86asm"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

type program func(asm.Assembler)

// disassemble returns what the decoder of golang.org/x/arch reads, in Intel syntax.
func disassemble(t *testing.T, target *asm.Target, emit program) string {
	t.Helper()
	a := target.NewAssembler()
	emit(a)
	var lines []string
	for code := a.Code(); len(code) > 0; {
		inst, err := x86asm.Decode(code, 64)
		require.NoError(t, err, "% x", code)
		lines, code = append(lines, x86asm.IntelSyntax(inst, 0, nil)), code[inst.Len:]
	}
	return strings.NewReplacer("zmmword ptr ", "", "ymmword ptr ", "", "qword ptr ", "", "ptr ", "", "*1", "").Replace(strings.Join(lines, "; "))
}

// In these tests, argument m stands for the memory at RDI + 64.
const m = 255

var (
	whole   = asm.Mem{Base: asm.Args, Disp: 64}
	partial = asm.Mem{Base: asm.Args, Disp: 64, Shape: asm.Partial}
	masks   = asm.Mem{Base: 2, Disp: 64}
)

func apply(op ir.Op, dst asm.Vec, vecs ...asm.Vec) program {
	var args [4]asm.Operand
	for i, v := range vecs {
		if args[i] = register(v); v == m {
			args[i] = asm.Operand{Mem: whole}
		}
	}
	return func(a asm.Assembler) { a.Apply(op, dst, args, 52) }
}

func masked(emit program) program {
	return func(a asm.Assembler) {
		a.SetPartial(masks)
		emit(a)
	}
}

func TestInstructionsOfBothTargets(t *testing.T) {
	for want, emit := range map[string]program{
		"vaddpd V1, V2, [rdi+0x40]":                                 apply(ir.Add, 1, m, 2),
		"vsubpd V1, V2, V3":                                         apply(ir.Sub, 1, 2, 3),
		"vmulpd V1, V2, V3":                                         apply(ir.Mul, 1, 2, 3),
		"vdivpd V1, V2, [rdi+0x40]":                                 apply(ir.Div, 1, 2, m),
		"vsqrtpd V1, V2":                                            apply(ir.Sqrt, 1, 2),
		"vminpd V1, V2, V3":                                         apply(ir.Lesser, 1, 2, 3),
		"vmaxpd V1, V2, V3":                                         apply(ir.Greater, 1, 2, 3),
		"vandpd V1, V2, V3":                                         apply(ir.And, 1, 2, 3),
		"vxorpd V1, V2, V3":                                         apply(ir.Xor, 1, 2, 3),
		"vpaddq V1, V2, V3":                                         apply(ir.IntAdd, 1, 2, 3),
		"vpsubq V1, V2, V3":                                         apply(ir.IntSub, 1, 2, 3),
		"vpsllq V9, V2, 0x34":                                       apply(ir.ShiftLeft, 9, 2),
		"vpsrlq V1, V9, 0x34":                                       apply(ir.ShiftRight, 1, 9),
		"vfmadd231pd V1, V2, V3":                                    apply(ir.MulAdd, 1, 2, 3, 1),
		"vfmsub213pd V1, V2, [rdi+0x40]":                            apply(ir.MulSub, 1, 2, 1, m),
		"vfnmadd132pd V1, V3, [rdi+0x40]":                           apply(ir.NegMulAdd, 1, m, 1, 3),
		"vmovupd V1, V4; vfmadd231pd V1, V2, V3":                    apply(ir.MulAdd, 1, 2, 3, 4),
		"vmovupd V1, [rdi+0x40]; vfmadd213pd V1, V2, V4":            apply(ir.MulAdd, 1, 2, m, 4),
		"vmovupd [rdi+0x40], V1":                                    func(a asm.Assembler) { a.Store(whole, 1) },
		"vbroadcastsd V1, [rdi+0x8]":                                func(a asm.Assembler) { a.Load(1, asm.Mem{Base: 1, Disp: 8, Shape: asm.Broadcast}) },
		"prefetcht0 [r15+r12+0x100]":                                func(a asm.Assembler) { a.Prefetch(asm.Mem{Base: 13, Index: 11, Disp: 256}) },
		"cmp rax, r8; jnl .+0xc; xor r9, r9; cmp rax, r8; jl .-0xc": func(a asm.Assembler) { a.While(2, 7, func() { a.Clear(8) }) },
	} {
		assert.Equal(t, strings.ReplaceAll(want, "V", "ymm"), disassemble(t, AVX2, emit))
		assert.Equal(t, strings.ReplaceAll(want, "V", "zmm"), disassemble(t, AVX512, emit))
	}
}

func TestInstructionsOfAVX2(t *testing.T) {
	for want, emit := range map[string]program{
		"vcmppd V15, V2, V3, 0x11; vblendvpd V1, V5, V4, V15":         apply(ir.IfLess, 1, 2, 3, 4, 5),
		"vcmppd V15, V2, V3, 0x16; vblendvpd V1, V4, [rdi+0x40], V15": apply(ir.IfLessEq, 1, 2, 3, 4, m),
		"vmovupd V15, [rax+0x40]; vblendvpd V1, V3, V2, V15":          masked(apply(ir.Merge, 1, 2, 3)),
		"vmovupd V1, [rax+0x40]; vmaskmovpd V1, V1, [rdi+0x40]":       masked(func(a asm.Assembler) { a.Load(1, partial) }),
		"vmovupd V15, [rax+0x40]; vmaskmovpd [rdi+0x40], V15, V1":     masked(func(a asm.Assembler) { a.Store(partial, 1) }),
		"vunpckhpd V15, V1, V1; vunpcklpd V1, V1, V1; vaddpd V1, V1, V15; " +
			"vperm2f128 V15, V1, V1, 0x31; vperm2f128 V1, V1, V1, 0x20; vaddpd V1, V1, V15; " +
			"vaddsd xmm1, xmm1, [rdi+0x40]; vmovsd [rdi+0x40], xmm1": func(a asm.Assembler) { a.AddLanes(whole, 1) },
	} {
		assert.Equal(t, strings.ReplaceAll(want, "V", "ymm"), disassemble(t, AVX2, emit))
	}
}

func TestInstructionsOfAVX512(t *testing.T) {
	const setMask = "vmovupd V31, [rax+0x40]; vpmovq2m k2, V31; "
	const foldPairs = "vshuff64x2 V31, V17, V17, 0xdd; vshuff64x2 V17, V17, V17, 0x88; vaddpd V17, V17, V31; "
	for want, emit := range map[string]program{
		"vrsqrt14pd V1, V20":     apply(ir.RsqrtEstimate, 1, 20),
		"vgetexppd V1, V2":       apply(ir.Exponent, 1, 2),
		"vgetmantpd V1, V2, 0xf": apply(ir.Mantissa, 1, 2),
		"vscalefpd V1, V2, V3":   apply(ir.Scale, 1, 2, 3),
		"vpermi2pd V1, V2, V3":   apply(ir.Lookup, 1, 1, 2, 3),
		"vmovupd V31, V1; vpermi2pd V31, V2, V3; vmovupd V2, V31": apply(ir.Lookup, 2, 1, 2, 3),
		"vcmpeqpd k1, V2, V3; vblendmpd V1 {k1}, V5, V4":          apply(ir.IfEqual, 1, 2, 3, 4, 5),
		setMask + "vblendmpd V1 {k2}, V3, V2":                     masked(apply(ir.Merge, 1, 2, 3)),
		setMask + "vmovupd V1 {k2} {z}, [rdi+0x40]":               masked(func(a asm.Assembler) { a.Load(1, partial) }),
		setMask + "vmovupd [rdi+0x40] {k2}, V1":                   masked(func(a asm.Assembler) { a.Store(partial, 1) }),
		"vmulpd V1, V2, [rdi+0x18]{1to8}": func(a asm.Assembler) {
			a.Apply(ir.Mul, 1, [4]asm.Operand{{Vec: 2}, {Mem: asm.Mem{Base: 1, Disp: 24, Shape: asm.Broadcast}}}, 0)
		},
		"vunpckhpd V31, V17, V17; vunpcklpd V17, V17, V17; vaddpd V17, V17, V31; " + foldPairs + foldPairs +
			"vaddsd xmm17, xmm17, [rdi+0x40]; vmovsd [rdi+0x40], xmm17": func(a asm.Assembler) { a.AddLanes(whole, 17) },
	} {
		assert.Equal(t, strings.ReplaceAll(want, "V", "zmm"), disassemble(t, AVX512, emit))
	}
}

func TestEveryRegisterAndAddress(t *testing.T) {
	names := strings.Fields("- rdi rax rcx rdx rbx rsi r8 r9 r10 r11 r12 r13 r15")
	for prefix, target := range map[string]*asm.Target{"ymm": AVX2, "zmm": AVX512} {
		n := asm.Vec(target.Vectors + 1)
		for d := range n {
			for x := range n {
				y := (d + 3*x) % n
				want := fmt.Sprintf("vsubpd %[1]s%[2]d, %[1]s%[3]d, %[1]s%[4]d", prefix, d, x, y)
				require.Equal(t, want, disassemble(t, target, apply(ir.Sub, d, x, y)))
			}
		}
		for base := asm.Args; base <= asm.LastReg; base++ {
			for index := range asm.LastReg + 1 {
				for _, disp := range []int32{8, -64, 127, 128, 127 * 64, 128 * 64, -128 * 64, 1 << 30} {
					address := strings.Replace(fmt.Sprintf("[%s+%s%+#x]", names[base], names[index], disp), "+-", "", 1)
					want := fmt.Sprintf("vmovupd %s9, %[2]s; mov %[3]s, %[2]s; lea %[3]s, %[2]s", prefix, address, names[base])
					require.Equal(t, want, disassemble(t, target, func(a asm.Assembler) {
						mem := asm.Mem{Base: base, Index: index, Disp: disp}
						a.Load(9, mem)
						a.LoadWord(base, mem)
						a.Address(base, mem)
					}))
				}
			}
		}
	}
}

// The decoder takes the byte after VZEROUPPER for part of it, so the bytes are compared with those of GNU binutils.
func TestReturn(t *testing.T) {
	a := AVX2.NewAssembler()
	a.Return()
	assert.Equal(t, []byte{0xC5, 0xF8, 0x77, 0xC3}, a.Code())
}
