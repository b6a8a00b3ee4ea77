package auto

import (
	"context"
	"maps"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/runtime/objective"
)

// With E the mean over a row's set under its probabilities, the row's loss has the gradient E ∇logp - ∇logp(x),
// and the Hessian Cov(∇logp) + E ∇²logp - ∇²logp(x). The covariance is Fisher's information, and twice the Metric.

func (l *likelihood) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	program := l.gradient
	if gradient == nil {
		program = l.logp
	}
	means, err := l.mean(ctx, theta, tally{program: program, size: program.Width, rows: func(_ *worker, sum []float64, t terms) error {
		sum[0] += floats.Dot(t.weights, t.loss)
		for j := range t.gradient.Rows {
			sum[1+j] += floats.Dot(t.weights, t.gradient.Row(j))
		}
		return nil
	}})
	if err != nil {
		return math.NaN(), err
	}
	copy(gradient, means[1:])
	return means[0], nil
}

// Scale is 1/2 near the estimate, where a change of 1/2 in n times the loss is a standard error.
// Farther away it grows with the gap between logp at the rows and what the model expects of it.
func (l *likelihood) Scale(ctx context.Context, theta []float64) (float64, error) {
	gap, err := l.mean(ctx, theta, tally{
		program: l.logp, size: 1,
		rows: func(_ *worker, sum []float64, t terms) error {
			sum[0] -= floats.Dot(t.weights, t.logp)
			return nil
		},
		sets: func(_ *worker, sum []float64, m members, weights []float64) error {
			expected := make([]float64, len(weights))
			m.average(expected, m.logp)
			sum[0] += floats.Dot(weights, expected)
			return nil
		},
	})
	if err != nil {
		return math.NaN(), err
	}
	return 0.5 + math.Abs(gap[0]), nil
}

// symmetric returns the mean of a tally whose sums hold the lower triangle of a p × p matrix.
func (l *likelihood) symmetric(ctx context.Context, theta []float64, t tally) (*mat.SymDense, error) {
	p := len(theta)
	t.program, t.size, t.symmetric = l.gradient, p*p, true
	sum, err := l.mean(ctx, theta, t)
	if err != nil {
		return nil, err
	}
	for r := range p {
		for c := range r {
			sum[c*p+r] = sum[r*p+c]
		}
	}
	return mat.NewSymDense(p, sum), nil
}

func (w *worker) square(sum []float64) vector.Matrix {
	p := w.layout.Size()
	return vector.Matrix{Data: sum, Rows: p, Cols: p, Stride: p}
}

func (l *likelihood) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	information, err := l.symmetric(ctx, theta, tally{sets: func(w *worker, sum []float64, m members, weights []float64) error {
		w.addCovariance(w.square(sum), m, weights)
		return nil
	}})
	if err == nil {
		information.ScaleSym(0.5, information)
	}
	return information, err
}

func (l *likelihood) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	addCurvature := func(sum []float64, points codegen.Rows, coefficients []float64) error {
		points.Columns = maps.Clone(points.Columns)
		points.Columns[coefficient.Name] = [][]float64{coefficients}
		delete(points.Columns, objective.Weight.Name)
		if points = counted(points, coefficients); points.N == 0 {
			return nil
		}
		mean, err := l.weighted.On(objective.Sample{Rows: points}).Hessian(ctx, theta)
		if err == nil {
			floats.AddScaled(sum, float64(points.N), mat.DenseCopyOf(mean).RawMatrix().Data)
		}
		return err
	}
	return l.symmetric(ctx, theta, tally{
		rows: func(_ *worker, sum []float64, t terms) error {
			return addCurvature(sum, t.rows, floats.ScaleTo(make([]float64, t.rows.N), -1, t.weights))
		},
		sets: func(w *worker, sum []float64, m members, weights []float64) error {
			w.addCovariance(w.square(sum), m, weights)
			return addCurvature(sum, m.rows, m.coefficients(weights))
		},
	})
}

// counted leaves out the points whose coefficient is 0, at which logp may not exist. A branch in the formula would hide its products of matrices.
func counted(points codegen.Rows, coefficients []float64) codegen.Rows {
	var kept []int
	for k, c := range coefficients {
		if c != 0 {
			kept = append(kept, k)
		}
	}
	if len(kept) == points.N {
		return points
	}
	return points.Pick(kept)
}

func (l *likelihood) Spread(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return l.symmetric(ctx, theta, tally{rows: func(w *worker, sum []float64, t terms) error {
		for row, frequency := range t.frequency {
			t.weights[row] = math.Sqrt(frequency) * t.kept[row]
		}
		for j := range t.gradient.Rows {
			floats.Mul(t.gradient.Row(j), t.weights)
		}
		w.backend.GramAdd(w.square(sum), t.gradient)
		return nil
	}})
}

func (l *likelihood) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	if points == nil && (l.sample.Stream != nil || l.sample.N != l.given.N) {
		points = &l.given
	}
	if points != nil {
		once := objective.Sample{Rows: points.Slice(0, points.N)}
		delete(once.Columns, objective.Weight.Name)
		own := l.stretch(once)
		if own == nil {
			own = l.reusing(once)
		}
		l = own
	}
	gradients := mat.NewDense(l.sample.N, len(theta), nil)
	_, err := l.mean(ctx, theta, tally{program: l.gradient, rows: func(_ *worker, _ []float64, t terms) error {
		for j := range t.gradient.Rows {
			for row, g := range t.gradient.Row(j) {
				gradients.Set(t.first+row, j, t.kept[row]*g)
			}
		}
		return nil
	}})
	return gradients, err
}

// stretch returns the likelihood on a numbered slice of its own rows, with the sets that it has made for them. It returns nil for other rows.
func (l *likelihood) stretch(rows objective.Sample) *likelihood {
	l.cache.Lock()
	defer l.cache.Unlock()
	all, x, from := l.cache.sets, l.model.Data.Name, rows.First(0)
	if all == nil || l.design.shared() || l.sample.Stream != nil || l.sample.N != l.given.N {
		return nil
	}
	if rows.Numbers() == nil || from >= l.given.N || &rows.Columns[x][0][0] != &l.given.Columns[x][0][from] {
		return nil
	}
	part := l.on(rows)
	part.cache.sets = all.of(from, from+rows.N)
	if all.kept != nil {
		part.cache.sets.kept = all.kept[from:][:rows.N]
	}
	return part
}
