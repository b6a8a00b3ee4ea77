package descend

import (
	"cmp"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/internal/search"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// defaultBatch is the rows of a minibatch, unless a regular metric needs more: two for each parameter.
const defaultBatch = 100

// approach runs the Optimizer on minibatches, and returns the point that it reached.
func (d *descent) approach(theta []float64) []float64 {
	size := min(cmp.Or(d.Batch, max(defaultBatch, 2*len(theta))), d.Sample.N)
	chart := transform.New(d.Model.Params, d.Layout, theta)
	unitless, deal := chart.Unitless(), d.dealer(size)
	x, err := d.Optimizer.Approach(d.ctx, &solve.Batches{
		Dim: chart.Dim(), PerEpoch: d.Sample.N / size, Rate: d.Rate,
		Reach: func(direction []float64) float64 { return 1 / doublings(direction, unitless) },
		Next:  func(x []float64) *solve.Batch { return d.batch(deal(), chart.At(x)) },
	})
	if !d.ok(err) || !d.fits(x, chart.Dim()) {
		return theta
	}
	return chart.At(x).Theta
}

// batch evaluates the objective on a few rows. It returns nil once the run has ended.
func (d *descent) batch(rows objective.Sample, point *transform.Point) *solve.Batch {
	few := &descent{run: d.run, Task: Task{Problem: &objective.Problem{Sample: rows}, Objective: d.Objective.On(rows), Progress: d.Progress}}
	at := few.evaluate(point.Theta)
	if d.err != nil {
		return nil
	}
	if float.Finite(at.value) {
		few.record(at)
	}
	return &solve.Batch{Value: at.value, Gradient: point.Pull(at.gradient), Metric: func() (*mat.SymDense, float64) {
		metric := d.matrix(few.Objective.Metric, at.theta)
		if metric == nil {
			return nil, 0
		}
		return point.PullForm(metric), d.scale(few.Objective, at.theta)
	}}
}

// dealer returns a function that deals batches without replacement, and shuffles when the rows run out.
func (d *descent) dealer(size int) func() objective.Sample {
	random := rand.New(rand.NewPCG(d.Seed, 1))
	order, dealt := make([]int, d.Sample.N), 0
	for k := range order {
		order[k] = k
	}
	return func() objective.Sample {
		if dealt+size > len(order) {
			dealt = 0
		}
		for range size {
			pick := dealt + random.IntN(len(order)-dealt)
			order[dealt], order[pick] = order[pick], order[dealt]
			dealt++
		}
		return objective.Sample{Rows: d.Sample.Pick(order[dealt-size : dealt])}
	}
}

// accept judges the end of an Approach that nothing will refine: it may stand within a standard error of a minimum.
func (d *descent) accept(at *survey, rounds []search.Round) *search.Trace {
	if at.distance > 1 {
		return d.trace(at, rounds)
	}
	lower, defect := d.inspect(at, false)
	if lower != nil {
		defect = search.NewDefect(search.Downward)
	}
	trace := d.trace(at, rounds)
	trace.Stationary, trace.Defect = true, defect
	return trace
}
