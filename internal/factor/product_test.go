package factor_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

func TestLargeProductsAndInverse(t *testing.T) {
	const size, depth = 301, 401
	random, a := rand.New(rand.NewPCG(1, 2)), mat.NewDense(size, depth, nil)
	a.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, a)
	var want mat.SymDense
	want.SymOuterK(1, a)

	whole, lower := mat.NewDense(size, size, nil), mat.NewDense(size, size, nil)
	factor.Mul(factor.Backend(), vector.View(whole), vector.View(a), vector.View(mat.DenseCopyOf(a.T())))
	assert.True(t, mat.EqualApprox(&want, whole, 1e-10))
	factor.LowerAddNT(factor.Backend(), vector.View(lower), vector.View(a), vector.View(a))
	vector.View(lower).Mirror()
	assert.True(t, mat.EqualApprox(&want, lower, 1e-10))

	whole.Mul(factor.Regular(&want).Inverse(), &want)
	assert.True(t, mat.EqualApprox(mat.NewDiagDense(size, slices.Repeat([]float64{1}, size)), whole, 1e-10))
}

func BenchmarkProducts(b *testing.B) {
	const size, rows = 1325, 512
	backend, square := factor.Backend(), codegen.NewBlock(size, size)
	wide, tall, out := codegen.NewBlock(size, rows), codegen.NewBlock(rows, size), codegen.NewBlock(rows, size)
	for _, m := range []vector.Matrix{square, wide, tall} { // Untouched memory is all one page, which no cache would miss.
		floats.AddConst(1, m.Data)
	}
	for name, product := range map[string]func() int{
		"Mul":        func() int { factor.Mul(backend, out, tall, square); return size * size * rows },
		"LowerAddNT": func() int { factor.LowerAddNT(backend, square, wide, wide); return size * size * rows / 2 },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.SetBytes(int64(product())) // so that MB/s counts millions of multiply-adds
			}
		})
	}
}
