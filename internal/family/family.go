// Package family finds exponential families, and fits them from one pass over the data.
//
// If the score is Σ η(θ) · t(x) and the diffusion is free of θ, a Stein objective is a
// quadratic in the natural parameters η. Its coefficients are sums over the data,
// and once they are known the search over θ never touches the data again.
package family

import (
	"math"
	"slices"
	"strconv"

	"msd/codegen"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Family is a score written in its natural parameters.
type Family struct {
	Linear  bool              // whether the score is linear in the declared parameters
	Terms   []symbolic.Term   // the score at Score.Axes is their sum
	Vars    []*symbolic.Var   // the natural parameters
	Natural []symbolic.Tensor // the value of each, from the declared parameters
	Score   symbolic.Tensor   // linear in Vars
}

// Split returns the family to which the score belongs, if any. For centre, see symbolic.Separate.
func Split(score symbolic.Tensor, centre func(symbolic.Tensor) symbolic.Tensor) (Family, bool) {
	terms, ok := symbolic.Separate(score.Body, centre)
	if !ok {
		return Family{}, false
	}
	f := Family{Terms: terms}
	_, f.Linear = symbolic.SeparateLinear(score.Body)
	parts, known := make([]symbolic.Expr, len(terms)), map[symbolic.ID]*symbolic.Var{}
	for k, t := range terms {
		coefficient := t.Natural
		if t.Natural.Parametric {
			natural := symbolic.Tensor{Axes: t.Natural.Indices(), Body: t.Natural}
			key := natural.Entry().Key()
			if known[key] == nil {
				known[key] = &symbolic.Var{Name: "natural " + strconv.Itoa(len(f.Vars)+1), Shape: natural.Shape(), Role: symbolic.Parameter}
				f.Vars, f.Natural = append(f.Vars, known[key]), append(f.Natural, natural)
			}
			coefficient = known[key].At(natural.Axes...)
		}
		parts[k] = symbolic.SumOver(t.Over, symbolic.Mul(coefficient, t.Statistic))
	}
	f.Score = symbolic.Tensor{Axes: score.Axes, Body: symbolic.Add(parts...)}
	return f, true
}

// A centring chooses the constants that are taken out of the statistics.
type centring struct {
	rows codegen.Rows
	far  float64 // from 0, in spreads
	used bool
}

// newCentring takes few rows, since any centre among the data serves. At 30 spreads from 0 a second moment loses three digits.
// A wide row costs more to examine and to centre, so it may lose five.
func newCentring(p *objective.Problem) *centring {
	const wide = 100 // coordinates
	if p.Model.Data.Size() > wide {
		return &centring{rows: p.Sample.Subsample(11, 0).Rows, far: 300}
	}
	return &centring{rows: p.Sample.Subsample(31, 0).Rows, far: 30}
}

// centre returns the median of each entry of t that lies far from 0 for its spread, and 0
// for the others: taking a constant from those would lose digits rather than save them.
func (c *centring) centre(t symbolic.Tensor) symbolic.Tensor {
	evaluator, n := codegen.NewEvaluator(t), c.rows.N
	seen := codegen.NewColumns(t.Size(), n)
	for row := range n {
		for entry, x := range evaluator.Run(c.rows.Row(row))[0] {
			seen[entry][row] = x
		}
	}
	centres := make([]float64, t.Size())
	for entry, xs := range seen {
		slices.Sort(xs)
		median, spread := xs[n/2], xs[n-1-n/10]-xs[n/10] // between the outer deciles
		if math.Abs(median) > c.far*spread {
			centres[entry], c.used = median, true
		}
	}
	return symbolic.Constant(t.Shape(), centres)
}
