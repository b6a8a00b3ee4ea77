package vector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// randomMatrix has gaps between its rows, and nothing after the last.
func randomMatrix(rng *rand.Rand, rows, cols int) Matrix {
	stride := cols + rng.IntN(3)
	return Matrix{randomNumbers(rng, max(0, (rows-1)*stride+cols)), rows, cols, stride}
}

func TestProductsMatchTheirDefinitions(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	shapes := [][3]int{{0, 3, 3}, {3, 0, 3}, {3, 3, 0}, {7, 9, 1100}, {135, 140, 9}}
	for m := 1; m <= 8; m++ {
		for n := 1; n <= 34; n++ {
			shapes = append(shapes, [3]int{m, n, 1 + rng.IntN(20)})
		}
	}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		for _, shape := range shapes {
			m, n, depth := shape[0], shape[1], shape[2]
			a, b, bT := randomMatrix(rng, m, depth), randomMatrix(rng, depth, n), randomMatrix(rng, n, depth)
			check := func(name string, cols int, keep float64, entry func(k, j int) *float64, run func(c Matrix)) {
				c := randomMatrix(rng, m, cols)
				want := slices.Clone(c.Data)
				run(c)
				for i := range m {
					for j := range cols {
						sum := &want[i*c.Stride+j]
						*sum *= keep
						for k := range depth {
							*sum += *a.at(i, k) * *entry(k, j)
						}
						if name == "GramAdd" && j > i {
							*sum = *c.at(i, j)
						}
					}
				}
				requireClose(t, want, c.Data, 1e-12, fmt.Sprint(name, shape))
			}
			check("Mul", n, 0, b.at, func(c Matrix) { backend.Mul(c, a, b) })
			check("MulAdd", n, 1, b.at, func(c Matrix) { backend.MulAdd(c, a, b) })
			check("MulAddNT", n, 1, func(k, j int) *float64 { return bT.at(j, k) }, func(c Matrix) { backend.MulAddNT(c, a, bT) })
			check("GramAdd", m, 1, func(k, j int) *float64 { return a.at(j, k) }, func(c Matrix) { backend.GramAdd(c, a) })
		}
	})
}

func TestProductsRefuseWrongShapes(t *testing.T) {
	square := Matrix{make([]float64, 4), 2, 2, 2}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		assert.PanicsWithValue(t, "vector: 2×2 times 1×4 is not 2×2", func() {
			backend.MulAdd(square, square, Matrix{square.Data, 1, 4, 4})
		})
		assert.PanicsWithValue(t, "vector: 4 numbers do not hold a 2×2 matrix of stride 3", func() {
			backend.GramAdd(square, Matrix{square.Data, 2, 2, 3})
		})
	})
}
