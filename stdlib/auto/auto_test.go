package auto_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/stdlib/auto"
)

func build(t *testing.T, p *objective.Problem) objective.Objective {
	obj, err := auto.Plugins()[0].(objective.Estimator).Objective(t.Context(), p)
	require.NoError(t, err)
	return obj
}

func mapped(columns [][]float64, f func(float64) float64) [][]float64 {
	for _, column := range columns {
		for row, x := range column {
			column[row] = f(x)
		}
	}
	return columns
}

func TestDerivativesOfEveryDesign(t *testing.T) {
	const n, params = 200, "; param a: real; param b: positive; "
	count := func(x float64) float64 { return math.Round(math.Abs(x)) }
	for name, c := range map[string]struct {
		source string
		x      [][]float64
	}{
		"quadrature":     {"data x: real" + params + "logp = -3 * log1p(b * (x - a)^2)", modeltest.Normal(1, 1, n, 1, 1)},
		"every state":    {"data x: integer(0, 9)[2]" + params + "logp = a * sum(x) - sqrt(b) * sum(x^2)", mapped(modeltest.Normal(2, 2, n, 1, 2), count)},
		"orbit":          {"given z: real; data x: real" + params + "logp = -3 * log1p(b * (x - a * z)^2)", modeltest.Normal(3, 1, n, 0, 1)},
		"discrete orbit": {"given z: real; data x: count" + params + "logp = x * (a * z + log(b)) - lgamma(x + 1)", mapped(modeltest.Normal(4, 1, n, 4, 2), count)},
		"chain":          {"data x: real[2]" + params + "logp = -4 * log1p(b * sum((x - a)^2))", modeltest.Normal(5, 2, n, 1, 1)},
	} {
		for _, robust := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				p := modeltest.Problem(t, c.source, map[string][][]float64{"x": c.x, "z": modeltest.Normal(6, 1, n, 0, 1)})
				p.Robust = robust
				obj, theta := build(t, p), []float64{0.6, 0.4}
				evaluate := func(gradient, theta []float64) float64 {
					value, err := obj.Evaluate(t.Context(), theta, gradient)
					require.NoError(t, err)
					return value
				}
				gradient, slopes := make([]float64, 2), mat.NewDense(2, 2, nil)
				evaluate(gradient, theta)
				assert.InDeltaSlice(t, fd.Gradient(nil, func(x []float64) float64 { return evaluate(nil, x) }, theta, &fd.Settings{Formula: fd.Central}), gradient, 1e-6)

				fd.Jacobian(slopes, func(gradient, x []float64) { evaluate(gradient, x) }, theta, &fd.JacobianSettings{Formula: fd.Central})
				hessian, err := obj.Hessian(t.Context(), theta)
				require.NoError(t, err)
				assert.True(t, mat.EqualApprox(slopes, hessian, 1e-5), "%v\n%v", slopes, hessian)

				rows, err := obj.RowGradients(t.Context(), theta, nil)
				require.NoError(t, err)
				assert.InDelta(t, gradient[1], stat.Mean(mat.Col(nil, 1, rows), nil), 1e-9)
			})
		}
	}
}

// The Cauchy density is 1 / (π s (1 + z²)), whose tails are the hardest part for a quadrature.
func TestLossIsTheNegativeLogLikelihood(t *testing.T) {
	for _, unit := range []float64{1e-9, 1, 1e9} {
		x := modeltest.Normal(1, 1, 300, 50*unit, unit)
		p := modeltest.Problem(t, "data x: real; param m: real; param s: positive; logp = -log1p(((x - m) / s)^2)", map[string][][]float64{"x": x})
		m, s, want := 50.3*unit, 0.8*unit, 0.0
		for _, value := range x[0] {
			z := (value - m) / s
			want += math.Log(math.Pi*s*(1+z*z)) / 300
		}
		got, err := build(t, p).Evaluate(t.Context(), []float64{m, s}, nil)
		require.NoError(t, err)
		assert.InDelta(t, want, got, 1e-6)
	}
}

// batches is a stream.
type batches []codegen.Rows

func (b batches) Batches(_ context.Context, yield func(codegen.Rows) error) error {
	for _, rows := range b {
		if err := yield(rows); err != nil {
			return err
		}
	}
	return nil
}

func streamed(s objective.Sample) objective.Sample {
	pilot := s.Pilot()
	pilot.Stream, pilot.Streamed = batches{s.Slice(0, 1), s.Slice(1, 300), s.Slice(300, s.N)}, s.Total()
	return pilot
}

func TestAStreamHasTheSetsOfRowsInMemory(t *testing.T) {
	const n, params = 132_000, "; param a: real; param b: positive; " // more rows than a pilot holds
	count := func(x float64) float64 { return 1 + math.Floor(math.Abs(x)) }
	for name, c := range map[string]struct {
		source string
		x      [][]float64
	}{
		"discrete orbit": {"given z: real; data x: count" + params + "logp = x * (a * z + log(b)) - lgamma(x + 1)", mapped(modeltest.Normal(4, 1, n, 4, 2), count)},
		"chain":          {"data x: real[2]" + params + "logp = -4 * log1p(b * sum((x - a)^2))", modeltest.Normal(5, 2, n, 1, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			p := modeltest.Problem(t, c.source, map[string][][]float64{
				"x": c.x, "z": modeltest.Normal(6, 1, n, 0, 1), objective.Weight.Name: mapped(modeltest.Normal(7, 1, n, 0, 1), count),
			})
			inMemory := build(t, p)
			few := objective.Sample{Rows: p.Sample.Slice(0, 1000)}
			p.Sample = streamed(p.Sample)
			inStream := build(t, p)

			// The stream has more rows than it keeps in memory, so it makes their sets batch by batch.
			cut := streamed(few)
			cut.Rows = few.Slice(0, 10)
			theta := []float64{0.6, 0.4}
			want, err := inMemory.On(few).Evaluate(t.Context(), theta, nil)
			require.NoError(t, err)
			got, err := inStream.On(cut).Evaluate(t.Context(), theta, nil)
			require.NoError(t, err)
			assert.InEpsilon(t, want, got, 1e-10)
		})
	}
}
