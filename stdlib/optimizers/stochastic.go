package optimizers

import (
	"context"
	"errors"
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/runtime/solve"
)

// natural takes steps of -G⁻¹g / (2k), where G is a running mean of the batches' metrics.
//
// A step of a half is Newton's, so with k = 1, 2, 3, ... the iterate is the mean of the batches'
// own estimates, which is as good as an estimate from all their rows together. The count k
// starts once successive steps disagree, which shows that noise has taken over from travel,
// and is halved while more of them agree in a row than chance would explain.
func natural(_ context.Context, b *solve.Batches) ([]float64, error) {
	const (
		damping              = 0.01       // of the diagonal of one batch's metric, which may be singular
		epochs, fewest, most = 3, 10, 200 // of the batches that are averaged
		travel               = 100        // steps that are allowed for reaching the noise
	)
	if b.Rate != 0 {
		return nil, errors.New("the optimiser natural chooses its own steps: a step size is for sgd")
	}
	x, previous := make([]float64, b.Dim), make([]float64, b.Dim)
	metric, scale := mat.NewSymDense(b.Dim, nil), 0.0
	averaged, streak, enough := 0, 0, min(max(epochs*b.PerEpoch, fewest), most)
	for steps := 0; averaged < enough && steps < 3*enough+travel; steps++ {
		batch := b.Next(x)
		if batch == nil {
			break
		}
		if math.IsInf(batch.Value, 1) {
			floats.Scale(0.5, previous)
			floats.Sub(x, previous)
			continue
		}
		own, size := batch.Metric()
		if own == nil {
			break
		}
		share := 1 / float64(min(steps, 1)+averaged+1)
		blend(metric, own, share)
		scale += share * (size - scale)
		root := factor.Damped(metric, damping*share)
		if root == nil {
			break
		}
		streak++
		if floats.Dot(previous, batch.Gradient) > 0 {
			streak = 0
		}
		if averaged > 0 || streak == 0 {
			averaged++
		}
		if streak > bits.Len(uint(averaged)) {
			averaged /= 2
		}
		step := root.Solve(batch.Gradient)
		floats.Scale(-0.5/float64(averaged+1), step)
		v := mat.NewVecDense(b.Dim, step)
		floats.Scale(min(1, b.Reach(step), math.Sqrt(scale/(4*mat.Inner(v, metric, v)))), step)
		floats.Add(x, step)
		previous = step
	}
	return x, nil
}

// blend moves mean by a share of the way to next.
func blend(mean, next *mat.SymDense, share float64) {
	mean.ScaleSym(1-share, mean)
	next.ScaleSym(share, next)
	mean.AddSym(mean, next)
}

// sgd takes steps of -rate · g, and returns the mean of the second half of its path.
// The default rate is a quarter of the largest that the first batch's metric shows to be stable.
func sgd(_ context.Context, b *solve.Batches) ([]float64, error) {
	x, mean, rate := make([]float64, b.Dim), make([]float64, b.Dim), b.Rate
	steps := min(max(100*b.PerEpoch, 5000), 20_000)
	for step := range steps {
		batch := b.Next(x)
		if batch == nil || math.IsInf(batch.Value, 1) {
			break
		}
		if rate == 0 {
			metric, _ := batch.Metric()
			if metric == nil {
				break
			}
			rate = 0.25 / math.Abs(mat.Trace(metric))
		}
		share := 1 / float64(max(1, step+1-steps/2))
		for k := range x {
			mean[k] += share * (x[k] - mean[k])
		}
		floats.AddScaled(x, -rate, batch.Gradient)
	}
	return mean, nil
}
