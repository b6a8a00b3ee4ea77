package solve

import (
	"fmt"
	"math"
	"slices"

	"msd/lang/stats"
	"msd/runtime/stein"
	"msd/symbolic"
)

// unevenSpreads returns the spreads of the columns, if they differ so much that score matching all but ignores some.
func (s *search) unevenSpreads() (spreads []float64) {
	data := s.Model.Data
	if !s.Estimator.Stein || s.Estimator.UsesKernel || data.Size() == 1 || data.Space.Chart != nil || data.Space.Diffusion != nil {
		return nil
	}
	for _, column := range s.Sample.Subsample(200, s.Seed).Columns[data.Name] {
		spreads = append(spreads, typicalSize(column, nil, stats.Median(column, nil)))
	}
	if slices.Max(spreads) < 30*slices.Min(spreads) {
		return nil
	}
	return spreads
}

// unitsHint adds to a failure the remedy for uneven columns.
func (s *search) unitsHint() string {
	spreads := s.unevenSpreads()
	if spreads == nil || s.Model.Diffusion != nil {
		return ""
	}
	return fmt.Sprintf(". The columns' spreads differ by a factor of %.2g, so score matching heeds only the narrowest: "+
		"weigh them alike with `const width = mad(%s)` and `diffusion = width`", slices.Max(spreads)/slices.Min(spreads), s.Model.Data.Name)
}

// balance handles an exponential family whose columns are in very different units, or returns nil.
//
// Score matching weighs a column by the inverse square of its spread, so rounding can hide what
// the wide columns say. But in a family with a parameter for every moment, such as a Gaussian with a
// mean and a precision, the estimate is the same for any weights. So balance fits with the
// columns weighed alike, and keeps the result if it is a stationary point of the objective itself.
func (s *search) balance() *outcome {
	data := s.Model.Data
	if !s.onePass() || s.Optimizer.Approach != nil {
		return nil
	}
	spreads, op := s.unevenSpreads(), stein.NewOperator(s.Model, s.Estimator.UsesDiffusion)
	if spreads == nil || op.Diffusion.Rank() > 0 {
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
