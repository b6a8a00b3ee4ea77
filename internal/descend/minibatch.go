package descend

import (
	"cmp"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/search"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// defaultBatch is the rows of a minibatch, unless a regular metric needs more: two for each parameter.
const defaultBatch = 100

// ErrNoPairs refuses minibatches of one row for an objective over pairs.
var ErrNoPairs = diag.Errorf("a batch of 1 row has no pairs: try %v", diag.Set("batch", "50"))

// approach runs the Optimizer on minibatches, and returns the point that it reached.
func (d *descent) approach(theta []float64) []float64 {
	size := min(cmp.Or(d.Batch, max(defaultBatch, 2*len(theta))), d.Sample.N)
	chart := transform.New(d.Model.Params, d.Layout, theta)
	rows := make([]int, d.Sample.N)
	for k := range rows {
		rows[k] = k
	}
	unitless, dealer := chart.Unitless(), NewDealer(d.Sample, rows, rand.New(rand.NewPCG(d.Seed, 1)))
	x, err := d.Optimizer.Approach(d.ctx, &solve.Batches{
		Dim: chart.Dim(), PerEpoch: d.Sample.N / size, Rate: d.Rate,
		Reach: func(direction []float64) float64 { return 1 / doublings(direction, unitless) },
		Next:  func(x []float64) *solve.Batch { return d.batch(dealer.Deal(size), chart.At(x)) },
	})
	if !d.ok(err) || !d.fits(x, chart.Dim()) {
		return theta
	}
	return chart.At(x).Theta
}

// batch evaluates the objective on a few rows. It returns nil once the run has ended.
func (d *descent) batch(rows objective.Sample, point *transform.Point) *solve.Batch {
	few := &descent{run: d.run, Task: Task{Problem: &objective.Problem{Sample: rows}, Objective: d.Objective.On(rows), Progress: search.As(search.Minibatch, d.Progress)}}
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

// A Dealer deals minibatches without replacement, and starts again when the rows run out.
type Dealer struct {
	sample objective.Sample
	order  []int
	dealt  int
	random *rand.Rand
}

// NewDealer returns a Dealer of the listed rows. It shuffles the list.
func NewDealer(sample objective.Sample, rows []int, random *rand.Rand) *Dealer {
	return &Dealer{sample: sample, order: rows, random: random}
}

// Len returns the number of rows.
func (d *Dealer) Len() int { return len(d.order) }

// Deal returns the next batch.
func (d *Dealer) Deal(size int) objective.Sample {
	if d.dealt+size > len(d.order) {
		d.dealt = 0
	}
	for range size {
		pick := d.dealt + d.random.IntN(len(d.order)-d.dealt)
		d.order[d.dealt], d.order[pick] = d.order[pick], d.order[d.dealt]
		d.dealt++
	}
	return objective.Sample{Rows: d.sample.Pick(d.order[d.dealt-size : d.dealt])}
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
