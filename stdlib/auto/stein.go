package auto

import (
	"context"
	"errors"
	"iter"
	"slices"

	"msd/internal/diagnose"
	"msd/internal/float"
	"msd/internal/minimise"
	"msd/internal/precondition"
	"msd/internal/search"
	"msd/internal/start"
	"msd/internal/validity"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/stdlib/contrastive"
	"msd/symbolic"
)

// matching is score matching with each column weighed by its spread, so that no column's units matter.
var matching = objective.Estimator{
	Name: "score matching", Stein: true,
	Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
		op, x := stein.NewOperator(p.Model, false), p.Model.Data
		if x.Space.Diffusion == nil && x.Size() > 1 && op.Diffusion.Rank() == 0 {
			var spreads []float64
			for _, column := range p.Sample.Columns[x.Name] {
				spreads = append(spreads, stats.TypicalSize(column, nil, stats.Median(column, nil)))
			}
			op.Diffusion = symbolic.Zip(symbolic.Mul, op.Diffusion, symbolic.Constant(x.Shape, spreads))
		}
		return stein.ScoreMatching(ctx, p, op)
	},
}

func (r *rehearsal) canMatchScores() bool {
	checker := validity.Check(r.Problem, matching, nil)
	_, refusal := checker.Before()
	return refusal == nil && checker.Doubt() == ""
}

// steinEstimate searches by score matching if that is valid, and otherwise by contrastive divergence. It returns nil if neither can start.
func (r *rehearsal) steinEstimate(ctx context.Context) (*minimise.Result, error) {
	estimator := matching
	if !r.canMatchScores() && r.Model.Data.Space.Chart == nil {
		estimator = contrastive.Divergence
	}
	obj, err := estimator.Objective(ctx, r.Problem)
	if err != nil {
		return nil, err
	}
	task := r.task(obj)
	task.Switches = nil // A pilot need not be exact.
	result, err := minimise.Run(ctx, task)
	if errors.Is(err, search.ErrNoValue) {
		return nil, nil
	}
	return result, err
}

// starts yields the Stein estimate and a few guesses. Kinks that move make its search slow, so if the model has
// those the guesses come first, unless it is a mixture, whose guesses need trying. A large mixture goes from its
// clusters before any of those, since score matching would only lose its weights.
func (r *rehearsal) starts(ctx context.Context, l *likelihood) iter.Seq2[[]float64, error] {
	estimate := func(yield func([]float64, error) bool) {
		stein, err := r.stein()
		if err != nil {
			yield(nil, err)
		} else if stein != nil && stein.Cause != diagnose.Collapse && stein.Cause != diagnose.Runaway {
			yield(r.withPlainWeights(stein), nil)
		}
	}
	order := []iter.Seq2[[]float64, error]{estimate, start.Guesses(ctx, r.task(l).Task)}
	parts := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Varies }, r.Model.LogP)
	if len(r.switches) > 0 && !slices.ContainsFunc(parts, (*symbolic.Node).IsShift) {
		slices.Reverse(order)
	}
	order = slices.Insert(order, 0, start.LargeMixture(ctx, r.task(l).Task))
	return func(yield func([]float64, error) bool) {
		for _, starts := range order {
			for theta, err := range starts {
				if !yield(theta, err) {
					return
				}
			}
		}
	}
}

// withPlainWeights returns a Stein estimate. If its search failed, the parameters that have
// two bounds are put back to their starts, since it cannot see a mixture's weights, and may have lost them.
func (r *rehearsal) withPlainWeights(stein *minimise.Result) []float64 {
	theta, plain := slices.Clone(stein.Theta), r.Start()
	hasTwoBounds := func(p lang.Param) bool { return float.Finite(p.Type.High-p.Type.Low) && !p.Type.Compact }
	for k, bounded := range start.Entries(r.Problem, hasTwoBounds) {
		if bounded && !stein.Converged() {
			theta[k] = plain[k]
		}
	}
	return theta
}

// declineIfGaussian steps aside where score matching is maximum likelihood already, as for a normal's mean and covariance
// or a linear regression. That is then exact, and takes one pass.
//
// If the score s has a constant slope -K, the density is normal, and its negative log-likelihood is (sᵀK⁻¹s - log det K) / 2.
func (r *rehearsal) declineIfGaussian(ctx context.Context) error {
	x := r.Model.Data
	if r.Robust || !isEuclidean(r.Model) {
		return nil
	}
	score := symbolic.Gradient(r.Model.LogP, x.Var)[0]
	precision := symbolic.Jacobian(score, x.Var).Map(symbolic.Neg).Matrix(x.Size())
	if precision.Body.Varies || !r.canMatchScores() {
		return nil
	}
	estimate, err := r.stein()
	if err != nil || estimate == nil || !estimate.Converged() {
		return err
	}
	score = score.Vector()
	loss := symbolic.Sub(symbolic.Dot(score, symbolic.MatMul(symbolic.Inverse(precision), score)), symbolic.LogDet(precision))
	_, same, err := precondition.IsStationary(ctx, r.Problem, objective.Mean(r.Problem, loss, score), estimate.Theta)
	if err == nil && same {
		return objective.Declined{Reason: "which is maximum likelihood for this model", Exact: true}
	}
	return err
}

// isEuclidean reports whether the rows lie in a whole space of real numbers, which score matching would weigh evenly.
func isEuclidean(model *lang.Model) bool {
	space := model.Data.Space
	return !space.Discrete && space.Period == 0 && space.Diffusion == nil && model.Support == nil && model.Diffusion == nil && !model.HasKernel
}
