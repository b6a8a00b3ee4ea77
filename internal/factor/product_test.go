package factor_test

import (
	"testing"

	"msd/codegen"
	"msd/internal/factor"
)

func BenchmarkProducts(b *testing.B) {
	const size, rows = 1325, 512
	backend, square := factor.Backend(), codegen.NewBlock(size, size)
	wide, tall, out := codegen.NewBlock(size, rows), codegen.NewBlock(rows, size), codegen.NewBlock(rows, size)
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
