package objective

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/symbolic"
)

// Mean returns the objective that is the mean of loss over the problem's rows.
//
// The loss is taken to be ‖residual‖² plus terms that matter less, which gives the Metric,
// the mean of JᵀJ for the residual's Jacobian J, and the Scale, the mean of ‖residual‖².
func Mean(p *Problem, loss symbolic.Expr, residual symbolic.Tensor) Objective {
	return mean{p.Layout, p.Sample, ByWeight(func(weight symbolic.Expr) (*meanCode, error) {
		return newMeanCode(p.Layout, weight, loss, residual.Vector()), nil
	})}
}

type mean struct {
	layout  *Layout
	sample  Sample
	codeFor func(Sample) (*meanCode, error)
}

// meanCode compiles each program on first use. The first result of each Totals is the count of rows.
type meanCode struct {
	value, gradient, scale func() (*codegen.Totals, error)
	hessian, metric        func() (matrixMean, error)
	rowGradient            func() (*codegen.Map, error) // the root of the weight, then the gradient
}

func newMeanCode(layout *Layout, weight, loss symbolic.Expr, residual symbolic.Tensor) *meanCode {
	total := func(e symbolic.Expr) symbolic.Tensor { return symbolic.Scalar(symbolic.Total(symbolic.Mul(weight, e))) }
	count, sum := total(symbolic.Num(1)), total(loss)
	gradient := sync.OnceValue(func() []symbolic.Tensor { return symbolic.Gradient(sum.Body, layout.Vars...) })
	return &meanCode{
		value: sync.OnceValues(func() (*codegen.Totals, error) { return codegen.CompileTotals(count, sum) }),
		gradient: sync.OnceValues(func() (*codegen.Totals, error) {
			return codegen.CompileTotals(append([]symbolic.Tensor{count, sum}, gradient()...)...)
		}),
		scale: sync.OnceValues(func() (*codegen.Totals, error) {
			return codegen.CompileTotals(count, total(symbolic.Dot(residual, residual)))
		}),
		hessian: sync.OnceValues(func() (matrixMean, error) {
			h := hessian(layout, count, gradient())
			return cheapest(h.byColumns(), h.byBlocks())
		}),
		metric: sync.OnceValues(func() (matrixMean, error) {
			dense := byJacobian(layout, weight, residual)
			const cheap = 2000 // instructions, too few for the sparsity of J to matter
			if dense.cost < cheap {
				return dense.compile()
			}
			g := gaussNewton(layout, count, weight, residual)
			return cheapest(dense, g.byColumns(), g.byBlocks())
		}),
		rowGradient: sync.OnceValues(func() (*codegen.Map, error) {
			return compileFeatures(weight, layout.Packed(symbolic.Gradient(loss, layout.Vars...)))
		}),
	}
}

func (m mean) code() *meanCode {
	code, _ := m.codeFor(m.sample) // building it compiles nothing, so cannot fail
	return code
}

func (mean) Traits() Traits { return Traits{} }

func (m mean) On(sample Sample) Objective {
	m.sample = sample
	return m
}

// means runs a Totals whose first result is the count, and divides the others by it.
func means(ctx context.Context, totals *codegen.Totals, values symbolic.Values, sample Sample) ([][]float64, error) {
	sums, err := totals.Run(ctx, values, sample)
	if err != nil {
		return nil, err
	}
	for _, sum := range sums[1:] {
		floats.Scale(1/sums[0][0], sum)
	}
	return sums[1:], nil
}

func (m mean) run(ctx context.Context, compile func() (*codegen.Totals, error), theta []float64) ([][]float64, error) {
	totals, err := compile()
	if err != nil {
		return nil, err
	}
	return means(ctx, totals, m.layout.Values(theta), m.sample)
}

func (m mean) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	compile := m.code().gradient
	if gradient == nil {
		compile = m.code().value
	}
	results, err := m.run(ctx, compile, theta)
	if err != nil {
		return math.NaN(), err
	}
	if gradient != nil {
		m.layout.Fold(gradient, results[1:])
	}
	return results[0][0], nil
}

func (m mean) Scale(ctx context.Context, theta []float64) (float64, error) {
	results, err := m.run(ctx, m.code().scale, theta)
	if err != nil {
		return math.NaN(), err
	}
	return results[0][0], nil
}

func (m mean) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return m.matrix(ctx, m.code().hessian, theta)
}

func (m mean) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return m.matrix(ctx, m.code().metric, theta)
}

func (m mean) matrix(ctx context.Context, compile func() (matrixMean, error), theta []float64) (*mat.SymDense, error) {
	compute, err := compile()
	if err != nil {
		return nil, err
	}
	return compute(ctx, m.layout.Values(theta), m.sample)
}

func (m mean) Spread(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	gradients, err := m.code().rowGradient()
	if err != nil {
		return nil, err
	}
	return byGram(gradients, len(theta))(ctx, m.layout.Values(theta), m.sample)
}

func (m mean) RowGradients(ctx context.Context, theta []float64, points *Sample) (*mat.Dense, error) {
	if points != nil {
		m.sample = *points
	}
	gradients, err := m.code().rowGradient()
	if err != nil {
		return nil, err
	}
	columns, err := gradients.Run(ctx, m.layout.Values(theta), m.sample.Rows)
	g := mat.NewDense(m.sample.N, len(theta), nil)
	for k, column := range columns[1:] {
		g.SetCol(k, column)
	}
	return g, err
}
