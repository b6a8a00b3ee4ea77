package dksd_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/dksd"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

func (e example) named(columns [][]float64) map[string][][]float64 {
	named := map[string][][]float64{"x": columns[:e.d]}
	if len(columns) > e.d {
		named["z"] = columns[e.d:]
	}
	return named
}

func build(tb testing.TB, source string, columns map[string][][]float64, statistic objective.Statistic) (*objective.Problem, objective.Objective) {
	tb.Helper()
	p := modeltest.Problem(tb, source, columns)
	p.Statistic = statistic
	o, err := dksd.New(tb.Context(), p, stein.NewOperator(p.Model, true))
	require.NoError(tb, err)
	return p, o
}

// must returns a result whose error is not expected.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func evaluate(tb testing.TB, o objective.Objective, theta []float64) (value float64, gradient []float64) {
	gradient = make([]float64, len(theta))
	return must(o.Evaluate(tb.Context(), theta, gradient)), gradient
}

func entries(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

// near compares vectors, relative to the largest entry wanted.
func near(t *testing.T, want, got []float64, tolerance float64, what string) {
	t.Helper()
	require.False(t, floats.HasNaN(want) || floats.HasNaN(got), what)
	assert.InDeltaSlice(t, want, got, tolerance*floats.Norm(want, math.Inf(1)), what)
}

// check holds every method to a double loop over the rows, each repeated by its weight.
func (e example) check(t *testing.T, statistic objective.Statistic, weights []float64) {
	columns, ctx := e.named(e.columns), t.Context()
	var rows [][]float64
	var firstCopy []int
	for i, row := range rowsOf(e.columns) {
		firstCopy, rows = append(firstCopy, len(rows)), append(rows, row)
		if weights != nil {
			rows = append(rows, slices.Repeat([][]float64{row}, int(weights[i])-1)...)
			columns[objective.Weight.Name] = [][]float64{weights}
		}
	}
	_, o := build(t, e.source, columns, statistic)

	n, size := float64(len(rows)), len(e.theta)
	wantValue, wantGradient, g := 0.0, make([]float64, size), mat.NewDense(len(rows), size, nil)
	for i, row := range rows {
		skip := i
		if statistic == objective.V {
			skip = -1
		}
		mean := func(theta []float64) float64 { return e.partnerMean(row, rows, skip, theta) }
		slope := differences(e.theta, mean)
		wantValue += mean(e.theta) / n
		floats.AddScaled(wantGradient, 1/n, slope)
		floats.ScaleTo(g.RawRowView(i), 2, slope)
	}
	value, gradient := evaluate(t, o, e.theta)
	assert.InEpsilon(t, wantValue, value, 1e-11)
	near(t, wantGradient, gradient, 1e-7, "gradient")

	hessian, own := must(o.Hessian(ctx, e.theta)), must(o.RowGradients(ctx, e.theta, nil))
	for k := range size {
		near(t, differences(e.theta, func(theta []float64) float64 {
			_, gradient := evaluate(t, o, theta)
			return gradient[k]
		}), mat.Row(nil, k, hessian), 1e-6, "Hessian")
	}
	for i, row := range firstCopy {
		near(t, g.RawRowView(row), own.RawRowView(i), 1e-6, "row gradient")
	}
	var spread mat.SymDense
	spread.SymOuterK(1/n, g.T())
	near(t, entries(&spread), entries(must(o.Spread(ctx, e.theta))), 1e-6, "spread")
	assert.Positive(t, must(o.Scale(ctx, e.theta)))

	if _, onePass := o.(objective.OnePass); !onePass || statistic == objective.V {
		metric := must(o.Metric(ctx, e.theta))
		near(t, []float64{e.metric(rows, e.theta, 0, 0), e.metric(rows, e.theta, 0, 1)}, mat.Row(nil, 0, metric)[:2], 1e-7, "metric")
	}

	points := objective.Sample{Rows: codegen.Rows{N: exampleRows, Columns: e.named(e.columns)}.Pick([]int{2, 0})}
	at := must(o.RowGradients(ctx, e.theta, &points))
	want := differences(e.theta, func(theta []float64) float64 { return 2 * e.partnerMean(rows[0], rows, -1, theta) })
	near(t, want, at.RawRowView(1), 1e-6, "gradient at a new point")

	x, y := rows[0], rows[firstCopy[2]]
	wantValue = e.stein(x, y, e.theta)
	if statistic == objective.V {
		wantValue = (2*wantValue + e.stein(x, x, e.theta) + e.stein(y, y, e.theta)) / 4
	}
	assert.InEpsilon(t, wantValue, must(o.On(points).Evaluate(ctx, e.theta, nil)), 1e-9, "on other rows")
}

func TestAgainstDoubleLoop(t *testing.T) {
	weights := []float64{1, 3, 1, 1, 2, 1, 1, 1}
	for _, e := range examples() {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			e.check(t, objective.U, nil)
			e.check(t, objective.V, nil)
			e.check(t, objective.U, weights)
		})
	}
	t.Run("weighted V", func(t *testing.T) { examples()[2].check(t, objective.V, weights) })
}

func TestCovariates(t *testing.T) {
	for k := 1; k <= 2; k++ {
		t.Run(fmt.Sprint(k), func(t *testing.T) { regression(k).check(t, objective.U, nil) })
	}
}

func TestLinearFamiliesAreQuadratic(t *testing.T) {
	for _, e := range examples()[6:9] {
		_, o := build(t, e.source, e.named(e.columns), objective.U)
		require.Implements(t, (*objective.Linear)(nil), o, e.name)
		value, _ := evaluate(t, o, e.theta)
		assert.InEpsilon(t, value, must(o.(objective.Linear).Quadratic(t.Context())).Evaluate(e.theta, make([]float64, len(e.theta))), 1e-10)
	}
}

func TestGram(t *testing.T) {
	for _, e := range examples()[:4] {
		p, rows := modeltest.Problem(t, e.source, e.named(e.columns)), rowsOf(e.columns)
		g := must(dksd.NewGram(t.Context(), p, stein.NewOperator(p.Model, true), e.theta))
		w := codegen.NewBlock(3, exampleRows)
		copy(w.Data, modeltest.Normal(5, 1, len(w.Data), 0, 1)[0])
		sums, diagonal := codegen.RowsOf(must(g.Apply(t.Context(), w))), must(g.Diagonal(t.Context()))
		for r, weights := range codegen.RowsOf(w) {
			want := make([]float64, exampleRows)
			for i, x := range rows {
				assert.InEpsilon(t, e.stein(x, x, e.theta), diagonal[i], 1e-12)
				for j, y := range rows {
					if j != i {
						want[i] += e.stein(x, y, e.theta) * weights[j]
					}
				}
			}
			near(t, want, sums[r], 1e-12, e.name)
		}
	}
}

func TestRefusals(t *testing.T) {
	e := examples()[0]
	refusal := func(change func(p *objective.Problem)) error {
		p := modeltest.Problem(t, e.source, e.named(e.columns))
		change(p)
		return dksd.Admit("ksd", p)
	}
	assert.ErrorContains(t, refusal(func(p *objective.Problem) { p.Sample.Rows = p.Sample.Slice(0, 1) }), "ksd compares pairs of rows, and the data has only one")
	assert.ErrorIs(t, refusal(func(p *objective.Problem) { p.Sample.Stream = p.Sample.Rows }), objective.ErrNeedsMemory)
	assert.ErrorContains(t, refusal(func(p *objective.Problem) { p.Statistic = "w" }), "use u, v or incomplete")
}

func TestCancellationLeavesItUsable(t *testing.T) {
	e := examples()[2]
	columns := e.named(modeltest.Normal(1, 3, 2000, 0, 1))
	_, o := build(t, e.source, columns, objective.U)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := o.Evaluate(ctx, e.theta, nil)
	require.ErrorIs(t, err, context.Canceled)
	_, fresh := build(t, e.source, columns, objective.U)
	assert.Equal(t, must(fresh.Evaluate(t.Context(), e.theta, nil)), must(o.Evaluate(t.Context(), e.theta, nil)))
}

// However a smooth kernel is written, its ties give what the built-in form gives.
func TestWaysToWriteAMaternKernel(t *testing.T) {
	const matern = "fn f(r) = (1 + r + r^2 / 3) * exp(-r)\nkernel(u, v) = "
	for _, c := range []struct {
		domain, kernel string
		columns        [][]float64
	}{
		{"real[d]", "(f(sqrt(5) * norm(u - v)) + f(sqrt(5 * sum((v - u)^2)))) / 2", tied(2)},
		{"real[d]", "f(sqrt(5 * (dot(u, u) + dot(v, v) - 2 * dot(u, v))))", tied(1)},
		{"real[d]", "(sqrt(5) * norm(u - v))^2.5 * besselk(2.5, sqrt(5) * norm(u - v)) / (3 * sqrt(pi / 2))", tied(2)},
		{"sphere[d]", "f(sqrt(10 - 10 * dot(u, v)))", onSphere(tied(3))},
	} {
		value := func(kernel string) float64 {
			_, o := build(t, "data x: "+c.domain+studentSource+matern+kernel, map[string][][]float64{"x": c.columns}, objective.V)
			return must(o.Evaluate(t.Context(), []float64{0.2, 1.3}, nil))
		}
		assert.InEpsilon(t, value("matern52(u, v, scale = 1)"), value(c.kernel), 1e-7, c.kernel)
	}
}

// The objective is linear in the kernel, however many norms a sum holds.
func TestTiesUnderASumOfManyNorms(t *testing.T) {
	value := func(kernel string) float64 {
		source := "data x: real[2]" + studentSource + "fn f(r) = (1 + r) * exp(-r)\nkernel(u, v) = " + kernel
		_, o := build(t, source, map[string][][]float64{"x": tied(2)}, objective.V)
		return must(o.Evaluate(t.Context(), []float64{0.2, 1.3}, nil))
	}
	sum, want := "0", 0.0
	for _, scale := range []string{"2", "3", "4", "5", "6", "7"} {
		term := "f(norm((u - v) / [1, " + scale + "]))"
		sum, want = sum+" + "+term, want+value(term)
	}
	assert.InEpsilon(t, want, value(sum), 1e-9)
}

// On n rows, the V-statistic is (n - 1) / n of the U-statistic plus D / n.
func TestBiasIsTheGradientOfWhatVAdds(t *testing.T) {
	const n = 60
	for _, e := range []example{examples()[2], examples()[6]} {
		columns := e.named(heavyTailed(3, n, 5))
		_, u := build(t, e.source, columns, objective.U)
		_, v := build(t, e.source, columns, objective.V)
		_, ofU := evaluate(t, u, e.theta)
		_, want := evaluate(t, v, e.theta)
		floats.AddScaled(want, -(n-1.0)/n, ofU)
		near(t, want, must(u.Traits().Bias(t.Context(), e.theta)), 1e-9, e.source)
		assert.Nil(t, v.Traits().Bias)
	}
}
