package symbolic_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	sym "msd/symbolic"
)

// forRandom calls check on seeded random formulas of moderate size, each at a random point.
func forRandom(t *testing.T, count int, rank func(seed int) int, check func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64))) {
	t.Helper()
	checked := 0
	for seed := range count {
		g := newGenerator(seed, small)
		f, at := g.formula(rank(seed), 2+seed%4), g.values()
		if !(floats.Norm(f.entries(at), 1) < 100) {
			continue // finite differences would be too rough
		}
		checked++
		check(f, at, func(want, got []float64, tolerance float64) {
			t.Helper()
			require.LessOrEqual(t, floats.Distance(want, got, 1), tolerance*(1+floats.Norm(want, 1)), "seed %d: want %v, got %v", seed, want, got)
		})
	}
	require.Greater(t, checked, count*8/10)
}

func anyRank(seed int) int { return seed % 3 }

func scalar(int) int { return 0 }

// differences returns the Jacobian of f by v, row by row.
func differences(f func(sym.Values) []float64, at sym.Values, v *sym.Var) []float64 {
	jacobian := mat.NewDense(len(f(at)), v.Size(), nil)
	fd.Jacobian(jacobian, func(y, entries []float64) {
		moved := maps.Clone(at)
		moved[v.Name] = entries
		copy(y, f(moved))
	}, at[v.Name], &fd.JacobianSettings{Formula: fd.Central})
	return jacobian.RawMatrix().Data
}

func evaluator(t sym.Tensor) func(sym.Values) []float64 {
	ev := sym.NewEvaluator(t)
	return func(at sym.Values) []float64 { return slices.Clone(ev.Run(at)[0]) }
}

func TestSimplifierKeepsValues(t *testing.T) {
	forRandom(t, 3000, anyRank, func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64)) {
		agree(f.entries(at), sym.Evaluate(f.Tensor, at), 1e-11)
	})
}

func TestForwardDerivatives(t *testing.T) {
	forRandom(t, 600, anyRank, func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64)) {
		for _, v := range []*sym.Var{x, a, b, w} {
			agree(differences(f.entries, at, v), sym.Evaluate(sym.Jacobian(f.Tensor, v), at), 1e-6)
		}
	})
}

func TestGradientsAndLaplacians(t *testing.T) {
	forRandom(t, 600, scalar, func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64)) {
		vars := []*sym.Var{x, a, b, w}
		gradients := sym.Gradient(f.Body, vars...)
		for k, v := range vars {
			agree(differences(f.entries, at, v), sym.Evaluate(gradients[k], at), 1e-6)
		}
		laplacian := sym.Scalar(sym.Laplacian(f.Body, x))
		trace := mat.Trace(mat.NewDense(dim, dim, differences(evaluator(gradients[0]), at, x)))
		agree([]float64{trace}, sym.Evaluate(laplacian, at), 1e-6)
		if direct, ok := sym.WeightedLaplacian(f.Body, x, sym.Scalar(sym.Num(1))); ok {
			agree([]float64{trace}, sym.Evaluate(sym.Scalar(direct), at), 1e-6)
		}
		agree(differences(evaluator(laplacian), at, w), sym.Evaluate(sym.Gradient(laplacian.Body, w)[0], at), 1e-5)
	})
}

func rowsAt(points ...[]float64) codegen.Rows {
	columns := codegen.NewColumns(len(points[0]), len(points))
	for row, point := range points {
		for k := range columns {
			columns[k][row] = point[k]
		}
	}
	return codegen.Rows{N: len(points), Columns: map[string][][]float64{"x": columns}}
}

func TestCompiledCodeKeepsValuesAndGradients(t *testing.T) {
	forRandom(t, 600, anyRank, func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64)) {
		compiled, err := codegen.CompileMap(f.Tensor)
		require.NoError(t, err)
		columns, err := compiled.Run(t.Context(), at, rowsAt(at["x"]))
		require.NoError(t, err)
		agree(f.entries(at), slices.Concat(columns...), 1e-11)

		other := []float64{-at["x"][1], at["x"][2], -at["x"][0] / 2}
		overRows := func(at sym.Values) []float64 {
			moved := maps.Clone(at)
			moved["x"] = other
			return []float64{floats.Sum(f.entries(at)) + floats.Sum(f.entries(moved))}
		}
		if math.Abs(overRows(at)[0]) > 200 {
			return
		}
		totals, err := codegen.CompileTotals(sym.Gradient(sym.Total(f.Sum()), a, b, w)...)
		require.NoError(t, err)
		gradients, err := totals.Run(t.Context(), at, rowsAt(at["x"], other))
		require.NoError(t, err)
		for k, v := range []*sym.Var{a, b, w} {
			agree(differences(overRows, at, v), gradients[k], 1e-6)
		}
	})
}

// In a large program long axes stay loops. The Evaluator, which the tests above check, shares none of that code.
func TestLoopsKeepValuesAndDerivatives(t *testing.T) {
	const rows = 37 // more than a block, and no whole number of vectors
	vars := newVariables(17)
	ballast := sym.Outer(sym.Outer(vars.x.Tensor(), vars.x.Tensor()), vars.x.Tensor()).Map(sym.Abs).Sum() // makes each program large
	for seed := range 150 {
		g := newGenerator(seed, vars)
		f, at := g.formula(seed%3, 2+seed%3), g.values()
		sum := f.Sum()
		outputs := []sym.Tensor{f.Tensor, sym.Gradient(sum, vars.x)[0], sym.Scalar(sym.Laplacian(sum, vars.x))}
		slopes := sym.Gradient(sum, vars.a, vars.b, vars.w)
		points, wanted := make([][]float64, rows), make([][]float64, rows)
		wantedTotals := make([]float64, 1+vars.b.Size()+vars.w.Size())
		eachRow, eachSlope := sym.NewEvaluator(outputs...), sym.NewEvaluator(slopes...)
		for row := range points {
			points[row] = g.values()["x"]
			at["x"] = points[row]
			wanted[row] = slices.Concat(eachRow.Run(at)...)
			floats.Add(wantedTotals, slices.Concat(eachSlope.Run(at)...))
		}
		agree := func(want, got []float64) {
			if size := floats.Norm(want, 1); size < 1e12 {
				require.LessOrEqual(t, floats.Distance(want, got, 1), 1e-9*(1+size), "seed %d", seed)
			}
		}

		compiled, err := codegen.CompileMap(append(outputs, sym.Scalar(ballast))...)
		require.NoError(t, err)
		columns, err := compiled.Run(t.Context(), at, rowsAt(points...))
		require.NoError(t, err)
		for row, want := range wanted {
			agree(want, codegen.Rows{Columns: map[string][][]float64{"": columns[:len(want)]}}.Row(row)[""])
		}
		totals, err := codegen.CompileTotals(append(sym.Gradient(sym.Total(sum), vars.a, vars.b, vars.w), sym.Scalar(sym.Total(ballast)))...)
		require.NoError(t, err)
		got, err := totals.Run(t.Context(), at, rowsAt(points...))
		require.NoError(t, err)
		agree(wantedTotals, slices.Concat(got[:3]...))
	}
}

func TestSeparationKeepsValues(t *testing.T) {
	centre := func(statistic sym.Tensor) sym.Tensor {
		return sym.Constant(statistic.Shape(), slices.Repeat([]float64{0.25}, statistic.Size()))
	}
	mixed := 0
	forRandom(t, 3000, anyRank, func(f formula, at sym.Values, agree func(want, got []float64, tolerance float64)) {
		for _, separate := range []func(sym.Expr) ([]sym.Term, bool){
			sym.SeparateLinear,
			func(e sym.Expr) ([]sym.Term, bool) { return sym.Separate(e, centre) },
		} {
			terms, ok := separate(f.Body)
			if !ok {
				continue
			}
			if f.Body.Varies && f.Body.Parametric {
				mixed++
			}
			var parts []sym.Expr
			for _, term := range terms {
				require.False(t, term.Natural.Varies || term.Statistic.Parametric)
				parts = append(parts, sym.SumOver(term.Over, sym.Mul(term.Natural, term.Statistic)))
			}
			agree(f.entries(at), sym.Evaluate(sym.Tensor{Axes: f.Axes, Body: sym.Add(parts...)}, at), 1e-9)
		}
	})
	require.Greater(t, mixed, 300)
}
