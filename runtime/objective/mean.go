package objective

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
	"msd/symbolic"
)

// Mean returns the objective that is the mean of loss over the problem's rows.
//
// The loss is taken to be ‖residual‖² plus terms that matter less, which gives the Metric,
// the mean of JᵀJ for the residual's Jacobian J, and the Scale, the mean of ‖residual‖². It may come in several parts.
func Mean(p *Problem, loss symbolic.Expr, residual ...symbolic.Tensor) Objective {
	return mean{p.Layout, p.Sample, ByWeight(func(weight symbolic.Expr) (*meanCode, error) {
		return newMeanCode(p.Layout, weight, loss, residual), nil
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
	curvatures             func() (*codegen.Totals, error) // nil if they would cost too much
	terms                  func() (*codegen.Map, error)
	rowGradient            func() (*codegen.Map, error) // the root of the weight, then the gradient
}

func newMeanCode(layout *Layout, weight, loss symbolic.Expr, residual []symbolic.Tensor) *meanCode {
	total := func(e symbolic.Expr) symbolic.Tensor { return symbolic.Scalar(symbolic.Total(symbolic.Mul(weight, e))) }
	count, sum := total(symbolic.Num(1)), total(loss)
	gradient := sync.OnceValue(func() []symbolic.Tensor { return symbolic.Gradient(sum.Body, layout.Vars...) })
	rowGradient := sync.OnceValue(func() []symbolic.Tensor { return symbolic.Gradient(loss, layout.Vars...) })
	return &meanCode{
		value: sync.OnceValues(func() (*codegen.Totals, error) { return codegen.CompileTotals(count, sum) }),
		gradient: sync.OnceValues(func() (*codegen.Totals, error) {
			return codegen.CompileTotals(append([]symbolic.Tensor{count, sum}, gradient()...)...)
		}),
		scale: sync.OnceValues(func() (*codegen.Totals, error) {
			return codegen.CompileTotals(count, total(dot(residual, residual)))
		}),
		hessian: sync.OnceValues(func() (matrixMean, error) {
			h := bilinear{layout: layout, count: count, rows: gradient()}
			return cheapest(h.byColumns(), h.byBlocks(), byFactors(layout, weight, func() bilinear { return bilinear{rows: rowGradient()} }))
		}),
		metric: sync.OnceValues(func() (matrixMean, error) { return compileMetric(layout, weight, residual) }),
		curvatures: sync.OnceValues(func() (*codegen.Totals, error) {
			const affordable = 16 // gradients
			diagonal := append([]symbolic.Tensor{count}, metricDiagonal(layout, weight, residual)...)
			if rowCost(math.MaxInt, diagonal...) > affordable*rowCost(math.MaxInt, gradient()...) {
				return nil, nil
			}
			return codegen.CompileTotals(diagonal...)
		}),
		terms: sync.OnceValues(func() (*codegen.Map, error) { return codegen.CompileMap(symbolic.Scalar(loss)) }),
		rowGradient: sync.OnceValues(func() (*codegen.Map, error) {
			return compileFeatures(weight, layout.Packed(factorised(rowGradient())))
		}),
	}
}

func (m mean) code() *meanCode {
	code, _ := m.codeFor(m.sample) // building it compiles nothing, so cannot fail
	return code
}

func (m mean) Traits() Traits { return Traits{Curvatures: m.curvatures, Terms: m.terms} }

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

func (m mean) curvatures(ctx context.Context, theta []float64) ([]float64, error) {
	totals, err := m.code().curvatures()
	if totals == nil || err != nil {
		return nil, err
	}
	results, err := means(ctx, totals, m.layout.Values(theta), m.sample)
	if err != nil {
		return nil, err
	}
	diagonal := make([]float64, len(theta))
	m.layout.Fold(diagonal, results)
	return diagonal, nil
}

func (m mean) terms(ctx context.Context, theta []float64) ([]float64, error) {
	program, err := m.code().terms()
	if err != nil {
		return nil, err
	}
	columns, err := program.Run(ctx, m.layout.Values(theta), m.sample.Rows)
	if err != nil {
		return nil, err
	}
	return columns[0], nil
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
	// The program writes columns, so it takes as few rows at a time as stay in the cache to be turned round.
	const blockRows, mostJobs = 32, 16
	bound, rows := gradients.Bind(m.layout.Values(theta)), m.sample.Rows
	g, bounds := codegen.NewDense(rows.N, len(theta)), codegen.Chunks(rows.N, gradients.Width, mostJobs)
	size := max(blockRows, (1<<14)/gradients.Width/blockRows*blockRows)
	return g, parallel.For(ctx, len(bounds)-1, func(job int) error {
		block := codegen.NewBlock(gradients.Width, min(size, rows.N))
		columns := codegen.RowsOf(block)
		for from := bounds[job]; from < bounds[job+1]; from += size {
			to := min(from+size, bounds[job+1])
			bound.RunRange(rows, from, to, columns)
			vector.View(g).Part(from, 0, to-from, len(theta)).SetTransposed(block.Part(1, 0, len(theta), to-from))
		}
		return nil
	})
}
