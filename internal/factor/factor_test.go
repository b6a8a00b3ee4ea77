package factor_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
)

// gram returns X Xᵀ for a random n × columns matrix X whose rows are in units from 1e-6 to 1e6.
func gram(n, columns int) *mat.SymDense {
	random, x := rand.New(rand.NewPCG(1, uint64(n))), mat.NewDense(n, columns, nil)
	x.Apply(func(r, _ int, _ float64) float64 { return random.NormFloat64() * math.Pow10(r%13-6) }, x)
	var a mat.SymDense
	a.SymOuterK(1, x)
	return &a
}

func TestRootSolvesAndInverts(t *testing.T) {
	for _, n := range []int{1, 7, 9, 70} {
		a := gram(n, 2*n)
		root := factor.Regular(a)
		require.NotNil(t, root)
		want, g := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
		for k := range n {
			want.SetVec(k, 1/math.Sqrt(a.At(k, k)))
		}
		g.MulVec(a, want)
		assert.InEpsilonSlice(t, want.RawVector().Data, root.Solve(g.RawVector().Data), 1e-10)
		white := root.Whiten(g.RawVector().Data)
		assert.InEpsilon(t, mat.Dot(want, g), floats.Dot(white, white), 1e-10)
		var back mat.VecDense
		back.MulVec(root.Inverse(), g)
		assert.InEpsilonSlice(t, want.RawVector().Data, back.RawVector().Data, 1e-10)
	}
}

func TestSingularMatricesAreNotRegular(t *testing.T) {
	for _, n := range []int{2, 9, 70, 300} {
		assert.Nil(t, factor.Regular(gram(n, n-1)), "n = %d", n)
	}
}
