package pairs

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/symbolic"
)

// A kernel is a function of the squared distance, as a formula and in Go.
type kernel struct {
	formula func(q symbolic.Expr) symbolic.Expr
	value   func(q float64) float64
}

var (
	imq = kernel{
		func(q symbolic.Expr) symbolic.Expr { return symbolic.Pow(symbolic.Add(symbolic.Num(1), q), -0.5) },
		func(q float64) float64 { return 1 / math.Sqrt(1+q) },
	}
	narrow = kernel{
		func(q symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Scale(-400, q)) },
		func(q float64) float64 { return math.Exp(-400 * q) },
	}
	kinked = kernel{
		func(q symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Neg(symbolic.Sqrt(q))) },
		func(q float64) float64 { return math.Exp(-math.Sqrt(q)) },
	}
)

func squaredDistance(u Sides) symbolic.Expr {
	return symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr {
		return symbolic.Pow(symbolic.Sub(e[0], e[1]), 2)
	}, u.Left.Tensor(), u.Right.Tensor()).Sum()
}

func (k kernel) form(d int) *Form {
	u := NewSides("u", []int{d})
	return NewKernels([]Sides{u}, k.formula(squaredDistance(u)))
}

// sum returns row i's sum over the rows j ≠ i that it meets.
func (k kernel) sum(points [][]float64, phi []float64, i int, meets func(i, j int) bool) (sum float64) {
	for j, x := range phi {
		if q := 0.0; j != i && meets(i, j) {
			for _, column := range points {
				q += (column[i] - column[j]) * (column[i] - column[j])
			}
			sum += k.value(q) * x
		}
	}
	return sum
}

func all(int, int) bool { return true }

func draw(seed uint64, width, n int, f func(r *rand.Rand) float64) vector.Matrix {
	m, r := codegen.NewBlock(width, n), rand.New(rand.NewPCG(seed, 0))
	for k := range m.Data {
		m.Data[k] = f(r)
	}
	return m
}

func normal(r *rand.Rand) float64 { return r.NormFloat64() }

func cauchy(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() }

func same(columns [][]float64) [][]float64 { return columns }

func apply(t *testing.T, p *Plan, f *Form, phi vector.Matrix) [][]float64 {
	psi, err := p.Apply(t.Context(), f, phi)
	require.NoError(t, err)
	return codegen.RowsOf(psi)
}

func TestExactPlans(t *testing.T) {
	const n = 701
	for _, c := range []struct {
		name  string
		plan  func(points [][]float64) *Plan
		meets func(i, j int) bool
	}{
		{"complete", Complete, all},
		{"blocks", func(points [][]float64) *Plan { return Blocks(points, []int{0, 9, n}) }, func(i, j int) bool { return (i < 9) == (j < 9) }},
		{"between", func(points [][]float64) *Plan { return Between(points, 600) }, func(i, j int) bool { return (i < 600) != (j < 600) }},
	} {
		// One feature goes through the fused loop, several through tiles, and a dear kernel through the cache.
		for _, size := range []struct{ d, width int }{{2, 1}, {2, 7}, {30, 2}} {
			points, phi := codegen.RowsOf(draw(1, size.d, n, normal)), draw(2, size.width, n, normal)
			p, f := c.plan(points), imq.form(size.d)
			first := apply(t, p, f, phi)
			for k, column := range codegen.RowsOf(phi) {
				for i := 0; i < n; i += 7 {
					require.InDelta(t, imq.sum(points, column, i, c.meets), first[k][i], 1e-12, c.name)
				}
			}
			for range 2 {
				assert.Equal(t, first, apply(t, p, f, phi), c.name)
			}
			assert.Equal(t, size.d == 30, p.cache(f) != nil)
		}
	}
}

func TestTree(t *testing.T) {
	for _, c := range []struct {
		name   string
		kernel kernel
		d, n   int
		draw   func(r *rand.Rand) float64
	}{
		{"heavy tails", imq, 1, 20_000, cauchy},
		{"far from zero", imq, 1, 5000, func(r *rand.Rand) float64 { return 1e9 + cauchy(r) }},
		{"far clusters", imq, 1, 5000, func(r *rand.Rand) float64 { return 1e12*float64(r.IntN(3)) + normal(r) }},
		{"few values", imq, 1, 5000, func(r *rand.Rand) float64 { return float64(r.IntN(9)) }},
		{"one value", imq, 1, 5000, func(*rand.Rand) float64 { return 3 }},
		{"narrow kernel", narrow, 1, 5000, cauchy},
		{"kinked kernel", kinked, 1, 5000, normal},
		{"plane", imq, 2, 20_000, cauchy},
		{"plane, narrow kernel", narrow, 2, 20_000, normal},
		{"plane, few values", imq, 2, 20_000, func(r *rand.Rand) float64 { return float64(r.IntN(3)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			points, f := codegen.RowsOf(draw(1, c.d, c.n, c.draw)), c.kernel.form(c.d)
			p, err := NewSpace(c.d, same).Plan(t.Context(), f, points)
			require.NoError(t, err)
			require.True(t, p.Interpolates())

			// Row 0 of the second feature dwarfs the others, but must not disturb its own sum.
			phi := draw(2, 2, c.n, normal)
			features := codegen.RowsOf(phi)
			features[1][0] = 1e15
			psi := apply(t, p, f, phi)
			var want, got []float64
			for i := 0; i < c.n; i += c.n / 50 {
				want, got = append(want, c.kernel.sum(points, features[0], i, all)), append(got, psi[0][i])
				giant := c.kernel.sum(points, features[1], i, all)
				assert.InDelta(t, giant, psi[1][i], 1e-6*(1+math.Abs(giant)))
			}
			assert.Less(t, floats.Distance(want, got, 2), 1e-7*floats.Norm(want, 2))
		})
	}
}

func TestTreeGrowsLinearly(t *testing.T) {
	pairsPerRow := func(n int) float64 {
		p, err := NewSpace(1, same).Plan(t.Context(), narrow.form(1), codegen.RowsOf(draw(1, 1, n, cauchy)))
		require.NoError(t, err)
		return p.pairs / float64(n)
	}
	assert.Less(t, pairsPerRow(100_000), pairsPerRow(10_000))
}

func TestCheckRejectsALooseTree(t *testing.T) {
	space := NewSpace(1, same)
	space.settings.tolerance = 1e3
	p, err := space.Plan(t.Context(), imq.form(1), codegen.RowsOf(draw(1, 1, 3000, cauchy)))
	require.NoError(t, err)
	assert.False(t, p.Interpolates())
}

func TestThreadsDoNotChangeSums(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	points, f := codegen.RowsOf(draw(1, 1, 3000, cauchy)), imq.form(1)
	tree, err := NewSpace(1, same).Plan(t.Context(), f, points)
	require.NoError(t, err)
	for _, p := range []*Plan{Complete(points), tree} {
		for _, width := range []int{1, 3} {
			phi := draw(2, width, 3000, normal)
			runtime.GOMAXPROCS(1)
			alone := apply(t, p, f, phi)
			runtime.GOMAXPROCS(7)
			assert.Equal(t, alone, apply(t, p, f, phi))
		}
	}
}

func TestCancellingPartWay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := Complete(codegen.NewColumns(1, 5000)).run(ctx, func(k int, _, _ span) {
		if k > 20 {
			cancel()
		}
	})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestContract(t *testing.T) {
	const n = 650
	u, a := NewSides("u", []int{2}), NewSides("a", []int{2})
	f := NewForm(symbolic.Mul(imq.formula(squaredDistance(u)), symbolic.Dot(a.Left.Tensor(), a.Right.Tensor())), []Sides{u}, []Sides{a})
	points, phi, weights := codegen.RowsOf(draw(1, 2, n, normal)), draw(2, 2, n, normal), draw(3, 1, n, normal).Data[:n]
	tests := []vector.Matrix{draw(4, 3, n, normal), draw(5, 1, n, normal)}
	sums, products, err := Complete(points).Contract(t.Context(), f, phi, weights, tests)
	require.NoError(t, err)
	for l, feature := range codegen.RowsOf(phi) {
		weighted := floats.MulTo(make([]float64, n), feature, weights)
		for i := 0; i < n; i += 11 {
			assert.InDelta(t, imq.sum(points, weighted, i, all), codegen.RowsOf(sums)[l][i], 1e-11)
			for c, test := range codegen.RowsOf(tests[l]) {
				assert.InDelta(t, feature[i]*imq.sum(points, test, i, all), codegen.RowsOf(products[l])[c][i], 1e-11)
			}
		}
	}
}
