package stein_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/codegen/vector"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

const (
	general = iota
	curved
	linear
)

var models = []struct {
	name   string
	d      int
	kind   int
	source string
}{
	{"gaussian", 1, curved, "data x: real\nparam mu: real = 0.3\nparam s: positive = 1.2\nlogp = -((x - mu) / s)^2 / 2"},
	{"gaussian through exp", 1, curved, "data x: real\nparam mu: real\nparam l: real\nlogp = log(exp(-(x - mu)^2 / (2 * exp(l)^2)) / exp(l))"},
	{"quartic", 1, curved, "data x: real\nparam mu: real\nlogp = -(x - mu)^4"},
	{"gumbel", 1, curved, "data x: real\nparam mu: real\nlogp = -(x - mu) - exp(mu - x)"},
	{"von mises", 1, curved, "data x: angle\nparam mu: angle\nparam k: positive\nlogp = k * cos(x - mu)"},
	{"precision", 3, curved, "data x: real[d]\nparam mu: real[d]\nparam K: spd[d]\nlogp = -dot(x - mu, K @ (x - mu)) / 2"},
	{"covariance", 3, curved, "data x: real[d]\nparam mu: real[d]\nparam S: spd[d]\nlogp = -dot(x - mu, solve(S, x - mu)) / 2"},
	{"factor", 3, curved, "data x: real[d]\nparam W: real[d, d] = eye(d)\nlogp = -norm(W @ x)^2 / 2"},
	{"natural", 4, linear, "data x: real[d]\nparam K: symmetric[d]\nparam e: real[d]\nlogp = dot(e, x) - dot(x, K @ x) / 2\ndiffusion = 1 / sqrt(1 + x^2)"},
	{"chain", 5, linear, "data x: real[d]\nparam a: real[d - 1]\nparam b: real\nlogp = sum(a[i] * x[i] * x[i + 1] for i in 1..d - 1) - b * sum(x^4)"},
	{"entries", 3, linear, "data x: real[3]\nparam t: real[2]\nlogp = t[1] * tanh(x[3]) + t[2] * x[1] * x[2] - dot(x, x)\n" +
		"diffusion = [[2, x[2], 0], [sin(x[3]), 1, 0], [0, x[1], 1]]"},
	{"huber", 1, linear, "data x: real\nparam a: real\nlogp = -a * where(abs(x) < 1, x^2 / 2, abs(x) - 0.5)"},
	{"mixture", 1, general, "data x: real\nparam mu: real[2] = [-1, 1]\nparam s: positive[2]\nparam w: interval(0, 1)\n" +
		"logp = logsumexp(log([w, 1 - w]) - log(s) - 3 * log1p(((x - mu) / s)^2 / 5))"},
	{"experts", 9, general, "data x: real[d]\nparam W: real[d, d] = eye(d)\nlogp = -3 * sum(log1p((W @ x)^2 / 5))"},
	{"multivariate t", 3, general, "data x: real[d]\nparam mu: real[d]\nparam K: spd[d]\nlogp = -4 * log1p(dot(x - mu, K @ (x - mu)))"},
	{"shifted experts", 8, general, "data x: real[d]\nparam W: real[9, d]\nparam K: symmetric[d]\nparam c: real[9]\n" +
		"logp = sum(log(cosh(W @ x + c))) - dot(x, K @ x)\ndiffusion = 1 / sqrt(1 + x^2)"},
	{"wide t", 30, general, "data x: real[d]\nparam mu: real[d]\nparam s: positive\nlogp = -9 * log1p(norm(x - mu)^2 / s^2)"},
	{"two layers", 3, general, "data x: real[d]\nparam A: real[4, d]\nparam B: real[2, 4]\nlogp = sum(tanh(B @ tanh(A @ x))) - dot(x, x)\ndiffusion = 2 + sin(x[1])"},
	{"varying matrix", 2, general, "data x: real[2]\nparam a: real[2] = [1, 2]\nlet M = diag(a^2) + outer(x, sin(x)) / 4 + eye(2)\nlogp = -dot(x, solve(M, x)) - logdet(M)"},
	{"windows", 20, general, "data x: real[d]\nparam f: real[3] = 0.3\nlogp = sum(cos(dot(f, tanh(x[i..i + 2]))) for i in 1..d - 2) - dot(x, x)\ndiffusion = 2 + sin(x)"},
	{"band", 14, general, "data x: real[d]\nparam W: real[d, 2] = 0.3\ndiffusion = 1 / sqrt(1 + x^2)\n" +
		"logp = sum(tanh(sum(W[i, j] * x[i - j] for j in 1..min(2, i - 1)) - x[i])^3 for i in 1..d) + sum(W) * x[1]"},
	{"filters", 25, general, "data x: real[5, 5]\nparam F: real[2, 2][2] = 0.3\n" +
		"logp = sum(cos(sum(F[k] * x[i..i + 1, j..j + 1])) for k in 1..2 for i in 1..4 for j in 1..4) - sum(x^2)"},
	{"branches", 2, general, "data x: real[2]\nparam m: real[2]\nlet z = x - m\nlogp = -sum(where(z > 0, sqrt(z)^7, log1p((-z)^3.5)))"},
}

func build(t *testing.T, source string, x [][]float64) (*objective.Problem, stein.Operator, objective.Objective) {
	t.Helper()
	p := modeltest.Problem(t, source, map[string][][]float64{"x": x})
	op := stein.NewOperator(p.Model, true)
	obj, err := stein.ScoreMatching(t.Context(), p, op)
	require.NoError(t, err)
	return p, op, obj
}

// byDifferences computes ‖mᵀs‖² + 2 ∇·(m mᵀs) in one row from the values of logp and m alone.
func byDifferences(p *objective.Problem, op stein.Operator, theta []float64, row int) float64 {
	ev, values := symbolic.NewEvaluator(symbolic.Scalar(p.Model.LogP), op.Matrix()), p.Layout.Values(theta)
	x := p.Sample.Row(row)["x"]
	d := len(x)
	at := func(x []float64) [][]float64 {
		values["x"] = x
		return ev.Run(values)
	}
	fields := func(x []float64) (residual, flux mat.VecDense) {
		s := fd.Gradient(nil, func(x []float64) float64 { return at(x)[0][0] }, x, &fd.Settings{Formula: fd.Central, Step: 1e-4})
		m := mat.NewDense(d, d, at(x)[1])
		residual.MulVec(m.T(), mat.NewVecDense(d, s))
		flux.MulVec(m, &residual)
		return residual, flux
	}
	jacobian := mat.NewDense(d, d, nil)
	fd.Jacobian(jacobian, func(y, x []float64) {
		_, flux := fields(x)
		copy(y, flux.RawVector().Data)
	}, x, &fd.JacobianSettings{Formula: fd.Central, Step: 1e-4})
	r, _ := fields(x)
	return mat.Dot(&r, &r) + 2*mat.Trace(jacobian)
}

func near(t *testing.T, want, got mat.Matrix, tolerance float64, what string) {
	t.Helper()
	var difference mat.Dense
	difference.Sub(want, got)
	assert.LessOrEqual(t, mat.Norm(&difference, 1), tolerance*mat.Norm(want, 1), what)
}

func TestScoreMatchingAgreesWithFiniteDifferences(t *testing.T) {
	for _, backend := range vector.Backends() {
		for _, m := range models {
			t.Run(backend.String()+"/"+m.name, func(t *testing.T) {
				t.Setenv("MSD_BACKEND", backend.String())
				const n = 37
				p, op, obj := build(t, m.source, modeltest.Normal(1, m.d, n, 0.2, 1))
				_, onePass := obj.(objective.OnePass)
				_, isLinear := obj.(objective.Linear)
				assert.Equal(t, []bool{m.kind != general, m.kind == linear}, []bool{onePass, isLinear}, "one pass, linear")

				theta, ctx := p.Start(), t.Context()
				size := len(theta)
				floats.Add(theta, modeltest.Normal(2, 1, size, 0.05, 0.1)[0])
				evaluate := func(gradient, theta []float64) float64 {
					value, err := obj.Evaluate(ctx, theta, gradient)
					require.NoError(t, err)
					return value
				}
				gradient, want := make([]float64, size), 0.0
				for row := range n {
					want += byDifferences(p, op, theta, row) / n
				}
				assert.InDelta(t, want, evaluate(gradient, theta), 1e-5*(1+math.Abs(want)))

				slopes := fd.Gradient(nil, func(theta []float64) float64 { return evaluate(nil, theta) }, theta, &fd.Settings{Formula: fd.Central})
				near(t, mat.NewVecDense(size, slopes), mat.NewVecDense(size, gradient), 1e-6, "gradient")

				curvature := mat.NewDense(size, size, nil)
				fd.Jacobian(curvature, func(g, theta []float64) { evaluate(g, theta) }, theta, &fd.JacobianSettings{Formula: fd.Central})
				hessian, err := obj.Hessian(ctx, theta)
				require.NoError(t, err)
				near(t, curvature, hessian, 1e-6, "Hessian")

				rows, err := obj.RowGradients(ctx, theta, nil)
				require.NoError(t, err)
				var mean, spread mat.Dense
				mean.Mul(rows.T(), mat.NewVecDense(n, slices.Repeat([]float64{1.0 / n}, n)))
				near(t, mat.NewVecDense(size, slopes), &mean, 1e-6, "row gradients")
				spread.Mul(rows.T(), rows)
				spread.Scale(1.0/n, &spread)
				got, err := obj.Spread(ctx, theta)
				require.NoError(t, err)
				near(t, &spread, got, 1e-12, "spread")

				metric, err := obj.Metric(ctx, theta)
				require.NoError(t, err)
				near(t, metricByDifferences(p, op, theta), metric, 1e-6, "metric")
			})
		}
	}
}

func metricByDifferences(p *objective.Problem, op stein.Operator, theta []float64) mat.Matrix {
	ev, d, n := symbolic.NewEvaluator(op.Residual()), op.X.Size(), p.Sample.N
	jacobian := mat.NewDense(n*d, len(theta), nil)
	fd.Jacobian(jacobian, func(r, theta []float64) {
		values := p.Layout.Values(theta)
		for row := range n {
			values["x"] = p.Sample.Row(row)["x"]
			floats.ScaleTo(r[row*d:][:d], 1/math.Sqrt(float64(n)), ev.Run(values)[0])
		}
	}, theta, &fd.JacobianSettings{Formula: fd.Central})
	var metric mat.Dense
	metric.Mul(jacobian.T(), jacobian)
	return &metric
}

func TestOffsetCostsNoDigits(t *testing.T) {
	x := modeltest.Normal(3, 1, 5000, 1e9, 3)
	_, _, obj := build(t, models[0].source, x)
	mu, sigma := 1e9+1, 2.0
	centred := slices.Clone(x[0])
	floats.AddConst(-mu, centred)
	want := stat.MomentAbout(2, centred, 0, nil)/math.Pow(sigma, 4) - 2/(sigma*sigma)
	got, err := obj.Evaluate(t.Context(), []float64{mu, sigma}, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, want, got, 1e-12)
}

func TestWeightsEqualRepeatedRows(t *testing.T) {
	for _, m := range models {
		p, _, obj := build(t, m.source, modeltest.Normal(4, m.d, 3, 0, 1))
		theta := p.Start()
		floats.AddConst(0.1, theta)
		repeated, weighted := objective.Sample{Rows: p.Sample.Pick([]int{0, 1, 1, 1, 2, 2})}, objective.Sample{Rows: p.Sample.Slice(0, 3)}
		weighted.Columns[objective.Weight.Name] = [][]float64{{1, 3, 2}}
		for _, method := range []func(objective.Objective) (*mat.SymDense, error){
			func(o objective.Objective) (*mat.SymDense, error) { return o.Hessian(t.Context(), theta) },
			func(o objective.Objective) (*mat.SymDense, error) { return o.Spread(t.Context(), theta) },
		} {
			want, err := method(obj.On(repeated))
			require.NoError(t, err)
			got, err := method(obj.On(weighted))
			require.NoError(t, err)
			near(t, want, got, 1e-10, m.name)
		}
	}
}
