package solve

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/internal/transform"
	"msd/runtime/objective"
)

const defaultBatch = 100

// approach runs the Optimizer on minibatches, and returns the point that it reached.
func (s *search) approach(theta []float64) []float64 {
	size := min(cmp.Or(s.Batch, max(defaultBatch, 2*len(theta))), s.Sample.N)
	chart := transform.New(s.Model.Params, s.Layout, theta)
	unitless, draw := chart.Unitless(), s.shuffler(size)
	x, err := s.Optimizer.Approach(s.ctx, &Batches{
		Dim: chart.Dim(), PerEpoch: s.Sample.N / size, Rate: s.Rate,
		Reach: func(direction []float64) float64 { return 1 / stride(direction, unitless) },
		Next: func(x []float64) *Batch {
			f, point := &surface{search: s, obj: s.objective.On(draw())}, chart.At(x)
			at := f.evaluate(point.Theta)
			if s.err != nil {
				return nil
			}
			if float.Finite(at.value) {
				s.record(at.theta, at.value, size)
			}
			return &Batch{at.value, point.Pull(at.gradient), func() (*mat.SymDense, float64) {
				metric := s.matrix(f.obj.Metric, at.theta)
				if metric == nil {
					return nil, 0
				}
				return point.PullForm(metric), s.scale(f.obj, at.theta)
			}}
		},
	})
	if err == nil && len(x) != chart.Dim() {
		err = fmt.Errorf("the optimiser %s returned %d coordinates, not %d", s.Optimizer.Name, len(x), chart.Dim())
	}
	if !s.ok(err) {
		return theta
	}
	return chart.At(x).Theta
}

// shuffler returns a function that deals batches without replacement, and shuffles when the rows run out.
func (s *search) shuffler(size int) func() objective.Sample {
	random := rand.New(rand.NewPCG(s.Seed, 1))
	order, dealt := make([]int, s.Sample.N), 0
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
		return objective.Sample{Rows: s.Sample.Pick(order[dealt-size : dealt])}
	}
}

// accept judges the end of an Approach that nothing will refine.
func (f *surface) accept(at *site) *outcome {
	if at.distance > 1 {
		return at.outcome(fail(Stalled, "%s stopped about %.2g standard errors short of a minimum: "+
			"change the step size or the batch, or use --optimizer natural, which needs no tuning", f.Optimizer.Name, at.distance))
	}
	lower, end := f.examine(at, []mark{at.mark()})
	if lower != nil {
		end = f.saddle([]string{"some direction"})
	}
	return at.outcome(end)
}
