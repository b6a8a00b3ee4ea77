package contrastive

import (
	"context"

	"msd/diag"
	"msd/lang"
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
	r := stepped(p.Model, -1).each(symbolic.Exp)
	above := stepped(p.Model, 1).each(func(delta symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Neg(delta)) })
	loss := symbolic.Sub(symbolic.Dot(r, r), symbolic.Scale(2, above.Sum()))
	// 1 - r takes the place of the score.
	return mean(p, loss, r.Map(func(r symbolic.Expr) symbolic.Expr { return symbolic.Sub(symbolic.Num(1), r) })), nil
}

func fisherNotation(*lang.Model) objective.Notation {
	return objective.Notation{
		Text:   "Σⱼ (p($x - eⱼ) / p($x))² - 2 p($x) / p($x + eⱼ)",
		LaTeX:  `\sum_{j} \left(\frac{p($x - e_j)}{p($x)}\right)^{2} - 2\,\frac{p($x)}{p($x + e_j)}`,
		Remark: "A finite range wraps round. A term is left out where its neighbour has probability 0.",
	}
}
