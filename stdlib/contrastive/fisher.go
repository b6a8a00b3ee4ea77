package contrastive

import (
	"context"

	"msd/diag"
	"msd/runtime/objective"
	"msd/symbolic"
)

// The discrete Fisher divergence is the mean of Σⱼ (rⱼ(x) - r*ⱼ(x))², where rⱼ(x) = p(x - eⱼ) / p(x) and r* is the
// same for the data's distribution. Summing by parts removes r* and leaves, up to a constant,
//
//	Σⱼ rⱼ(x)² - 2 rⱼ(x + eⱼ).
//
// The second term is absent where p(x + eⱼ) is 0, as no row lies there.

func fisherObjective(_ context.Context, p *objective.Problem) (objective.Objective, error) {
	data := p.Model.Data
	if !data.Space.Discrete {
		return nil, data.Span.Errorf("dfd is for discrete data, and %s is %s: declare it as count, integer(a, b) or binary, or use %v",
			data.Name, data.Space.Name, diag.Set("method", "dsm"))
	}
	ratio := stepped(p.Model, -1).each(symbolic.Exp, 0)
	ratioAbove := stepped(p.Model, 1).each(func(delta symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Neg(delta)) }, 0)
	loss := symbolic.Sub(symbolic.Dot(ratio, ratio), symbolic.Scale(2, ratioAbove.Sum()))
	// 1 - r takes the place of the score.
	return mean(p, loss, ratio.Map(func(r symbolic.Expr) symbolic.Expr { return symbolic.Sub(symbolic.Num(1), r) }))
}
