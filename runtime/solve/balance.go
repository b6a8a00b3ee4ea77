package solve

import (
	"math"
	"slices"

	"msd/lang/stats"
	"msd/runtime/stein"
	"msd/symbolic"
)

// balance handles an exponential family whose columns are in very different units, or returns nil.
//
// Score matching weighs a column by the inverse square of its spread, so rounding can hide what
// the wide columns say. But in a family with a parameter for every moment, such as a Gaussian with a
// mean and a precision, the estimate is the same for any weights. So balance fits with the
// columns weighed alike, and keeps the result if it is a stationary point of the objective itself.
func (s *search) balance() *outcome {
	data := s.Model.Data
	if !s.onePass() || !s.Estimator.Stein || s.Estimator.UsesKernel || data.Size() == 1 || data.Space.Chart != nil || s.Optimizer.Approach != nil {
		return nil
	}
	var spreads []float64
	for _, column := range s.Sample.Subsample(1000, s.Seed).Columns[data.Name] {
		spreads = append(spreads, typicalSize(column, nil, stats.Median(column, nil)))
	}
	op := stein.NewOperator(s.Model, s.Estimator.UsesDiffusion)
	if slices.Max(spreads) < 30*slices.Min(spreads) || op.Diffusion.Rank() > 0 {
		return nil
	}
	op.Diffusion = symbolic.Zip(symbolic.Mul, op.Diffusion, symbolic.Constant(data.Shape, spreads))
	even := *s
	even.result, even.recall = &Result{}, recall{}
	var err error
	if even.objective, err = stein.ScoreMatching(s.ctx, s.Problem, op); !s.ok(err) {
		return nil
	}
	end := even.run()
	if s.result.Evaluations += even.result.Evaluations; !s.ok(even.err) || end == nil || end.cause != "" {
		return nil
	}
	whole := s.surface(s.Sample.N, true)
	at := whole.survey(end.theta)
	if at == nil || at.spreads == nil {
		return nil
	}
	for k, g := range at.slope {
		if !(math.Abs(g) <= closely*math.Sqrt(at.spreads[k]/whole.count)) {
			return nil
		}
	}
	for _, step := range even.result.Path {
		if step.Theta != nil {
			step.Value = whole.evaluate(step.Theta).value
			s.result.Path = append(s.result.Path, step)
		}
	}
	end.value, s.result.Equivalent = at.value, even.objective
	return end
}
