package dksd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/dksd"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// studentSums returns each row's sum of k⁰ for the first example, whose b is -0.8 z / σ.
func studentSums(x, theta []float64) []float64 {
	b, m, sums := make([]float64, len(x)), make([]float64, len(x)), make([]float64, len(x))
	for i := range x {
		z := (x[i] - theta[0]) / theta[1]
		b[i], m[i] = -0.8*z/theta[1], 1+z*z/5
	}
	for i := range x {
		for j := range i {
			r := (x[i] - x[j]) / 2
			k := 1 / math.Sqrt(1+r*r)
			slope, bend := r*k*k*k/2, k*k*k*(3*k*k-2)/4
			term := b[i]*b[j]*k + (b[i]*m[j]-m[i]*b[j])*slope + m[i]*m[j]*bend
			sums[i], sums[j] = sums[i]+term, sums[j]+term
		}
	}
	return sums
}

func TestInterpolatedSums(t *testing.T) {
	const n = 2500
	for _, offset := range []float64{0, 1e9} {
		e, x := examples()[0], heavyTailed(1, n, 2)
		floats.AddConst(offset, x[0])
		x[0][7] = offset + 1e7
		theta := []float64{offset + 0.25, 1.3}
		p, o := build(t, e.source, e.named(x), objective.U)
		assert.Zero(t, must(dksd.PassTime(t.Context(), o, theta)), "the pass takes linear time")

		want := studentSums(x[0], theta)
		value, gradient := evaluate(t, o, theta)
		assert.InEpsilon(t, floats.Sum(want)/(n*(n-1)), value, 1e-9)
		bySigma := floats.SubTo(make([]float64, n), studentSums(x[0], []float64{theta[0], 1.3001}), studentSums(x[0], []float64{theta[0], 1.2999}))
		floats.Scale(2/0.0002/(n-1), bySigma)
		assert.InEpsilon(t, stat.Mean(bySigma, nil)/2, gradient[1], 1e-6)
		near(t, bySigma, mat.Col(nil, 1, must(o.RowGradients(t.Context(), theta, nil))), 1e-6, "row gradients")

		ones := codegen.NewBlock(1, n)
		floats.AddConst(1, ones.Data)
		gram := must(dksd.NewGram(t.Context(), p, stein.NewOperator(p.Model, true), theta))
		near(t, want, must(gram.Apply(t.Context(), ones)).Data[:n], 1e-9, "row sums")
	}
}

// Pairs with a few new points are summed exactly, and those with many are interpolated.
func TestInterpolationInThePlane(t *testing.T) {
	const n = 9000
	for name, source := range map[string]string{
		"two coordinates": heavySource,
		"torus":           "data x: angle[2]\nparam mu: real = 0.2\nparam kappa: positive\nlogp = kappa * sum(cos(x - mu))",
		"covariate":       regression(1).source,
	} {
		e := example{formulas: formulas{d: 2}}
		if name == "covariate" {
			e.d = 1
		}
		p, o := build(t, source, e.named(heavyTailed(2, n, 5)), objective.V)
		theta := p.Start()
		assert.Zero(t, must(dksd.PassTime(t.Context(), o, theta)), name)
		few, many := objective.Sample{Rows: p.Sample.Slice(0, 40)}, objective.Sample{Rows: p.Sample.Slice(0, 1000)}
		exact := entries(must(o.RowGradients(t.Context(), theta, &few)))
		near(t, exact, entries(must(o.RowGradients(t.Context(), theta, nil)))[:len(exact)], 1e-8, name)
		if name == "covariate" {
			near(t, exact, entries(must(o.RowGradients(t.Context(), theta, &many)))[:len(exact)], 1e-8, name)
		}
	}
}

func TestPassTimeOfAQuadraticFit(t *testing.T) {
	for _, e := range []example{examples()[2], examples()[6]} {
		_, o := build(t, e.source, e.named(heavyTailed(3, 400, 5)), objective.U)
		assert.Positive(t, must(dksd.PassTime(t.Context(), o, e.theta)))
	}
}

func TestIncompleteOfFewRowsIsComplete(t *testing.T) {
	examples()[2].check(t, objective.Incomplete, nil)
}

func TestIncompleteWeightsRepeatRows(t *testing.T) {
	const n = 1500
	e, weights, repeats := examples()[2], make([]float64, n), []int{}
	for i := range weights {
		weights[i], repeats = float64(1+i%3), append(repeats, slices.Repeat([]int{i}, 1+i%3)...)
	}
	rows := codegen.Rows{N: n, Columns: e.named(heavyTailed(3, n, 5))}
	_, repeated := build(t, e.source, rows.Pick(repeats).Columns, objective.Incomplete)
	rows.Columns[objective.Weight.Name] = [][]float64{weights}
	_, weighted := build(t, e.source, rows.Columns, objective.Incomplete)
	assert.Equal(t, must(repeated.Evaluate(t.Context(), e.theta, nil)), must(weighted.Evaluate(t.Context(), e.theta, nil)))
	assert.Equal(t, must(repeated.Spread(t.Context(), e.theta)), must(weighted.Spread(t.Context(), e.theta)))
	copies := must(repeated.RowGradients(t.Context(), e.theta, nil))
	assert.InEpsilon(t, (copies.At(1, 0)+copies.At(2, 0))/2, must(weighted.RowGradients(t.Context(), e.theta, nil)).At(1, 0), 1e-12)
}

// At the truth the gradient has mean 0, and the Spread must be n times its variance.
func TestIncompleteSpread(t *testing.T) {
	const n, replicates = 2100, 400
	source := "data x: real[3]\nparam mu: real\nparam sigma: positive\nlogp = -sum(((x - mu) / sigma)^2) / 2\nkernel(u, v) = gaussian(u, v, scale = 0.7)"
	_, o := build(t, source, map[string][][]float64{"x": modeltest.Normal(0, 3, n, 0, 1)}, objective.Incomplete)
	truth, scores := []float64{0, 1}, make([][]float64, 2)
	for seed := range uint64(replicates) {
		replicate := o.On(objective.Sample{Rows: codegen.Rows{N: n, Columns: map[string][][]float64{"x": modeltest.Normal(seed+1, 3, n, 0, 1)}}})
		_, gradient := evaluate(t, replicate, truth)
		spread := must(replicate.Spread(t.Context(), truth))
		for k, g := range gradient {
			scores[k] = append(scores[k], g/math.Sqrt(spread.At(k, k)/n))
		}
	}
	for _, z := range scores {
		assert.InDelta(t, 0, stat.Mean(z, nil), 0.15)
		assert.InDelta(t, 1, stat.StdDev(z, nil), 0.1)
	}
}

// Several batches of a Jacobian, and more of its columns than the radial shortcut takes, still give one answer.
func TestManyParameters(t *testing.T) {
	const n, d = 200, 72
	p, o := build(t, machineSource, map[string][][]float64{"x": heavyTailed(d, n, 30)}, objective.U)
	theta := p.Start()
	_, gradient := evaluate(t, o, theta)
	rows, means := must(o.RowGradients(t.Context(), theta, nil)), make([]float64, len(theta))
	for i := range n {
		floats.AddScaled(means, 0.5/n, rows.RawRowView(i))
	}
	near(t, gradient, means, 1e-10, "mean row gradient")

	last := len(theta) - 1
	moved := func(by float64) []float64 {
		_, gradient := evaluate(t, o, append(slices.Clone(theta[:last]), theta[last]+by))
		return gradient
	}
	want := floats.SubTo(means, moved(1e-5), moved(-1e-5))
	floats.Scale(1/2e-5, want)
	near(t, want, mat.Row(nil, last, must(o.Hessian(t.Context(), theta))), 1e-6, "Hessian")
}
