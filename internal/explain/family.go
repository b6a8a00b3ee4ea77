package explain

import (
	"cmp"
	"fmt"
	"slices"

	"msd/internal/family"
	"msd/symbolic"
	"msd/symbolic/format"
)

// maxNaturals is the most natural parameters that are listed.
const maxNaturals = 16

// family writes the split into natural parameters and statistics, if there is one.
func (d *deriver) family() {
	const name, title = "family", "Exponential family"
	terms, ok := symbolic.Separate(d.model.LogP, nil)
	f, inScore := family.Split(d.op.Score, nil)
	if !ok && !inScore || !d.op.Score.Body.Parametric {
		d.step(name, title, "The model is not an exponential family: its parameters cannot be separated from the data.")
		return
	}
	remark := "The model is an exponential family."
	if f.Linear {
		remark = "The model is an exponential family, and its score is linear in the parameters."
	}
	left, axes := notation("log p", `\log p`), []symbolic.Index(nil)
	if !ok { // only the score separates
		left, axes, terms = notation("∇ log p", `\nabla \log p`), d.op.Score.Axes, f.Terms
	}
	pairs, base := d.pairs(terms, ok)
	if len(pairs) > maxNaturals {
		d.step(name, title, fmt.Sprintf("%s It has %d natural parameters, which are not listed.", remark, len(pairs)))
		return
	}
	var equations []Equation
	for k, t := range pairs {
		natural, naturalEquation := d.part(fmt.Sprint("eta", k+1), t.Natural, t, axes)
		statistic, statisticEquation := d.part(fmt.Sprint("T", k+1), t.Statistic, t, axes)
		equations = append(equations, naturalEquation, statisticEquation)
		pairs[k].Natural, pairs[k].Statistic = natural, statistic
	}
	var parts []symbolic.Expr
	for _, t := range pairs {
		parts = append(parts, symbolic.SumOver(t.Over, symbolic.Mul(t.Natural, t.Statistic)))
	}
	if !base.Is(0) {
		h, equation := d.part("h", base, symbolic.Term{}, axes)
		parts, equations = append(parts, h), append(equations, equation)
	}
	whole := d.equation(left, symbolic.Tensor{Axes: axes, Body: symbolic.Add(parts...)})
	d.step(name, title, remark, append([]Equation{whole}, equations...)...)
}

// pairs returns the terms that have a natural parameter, one for each, and the sum of the others.
// Of a log-density it leaves out those that are constant in the data.
func (d *deriver) pairs(terms []symbolic.Term, dropConstants bool) (pairs []symbolic.Term, base symbolic.Expr) {
	base = symbolic.Num(0)
	for _, t := range terms {
		same := slices.IndexFunc(pairs, func(p symbolic.Term) bool { return len(p.Over)+len(t.Over) == 0 && p.Natural.Same(t.Natural) })
		switch {
		case dropConstants && !t.Statistic.Uses(d.op.X):
		case !t.Natural.Parametric:
			base = symbolic.Add(base, symbolic.SumOver(t.Over, symbolic.Mul(t.Natural, t.Statistic)))
		case same >= 0:
			pairs[same].Statistic = symbolic.Add(pairs[same].Statistic, t.Statistic)
		default:
			pairs = append(pairs, t)
		}
	}
	// The graph's own order changes with the sizes of axes.
	keys := map[symbolic.ID]string{}
	for _, t := range pairs {
		keys[t.Statistic.Key()] = format.Text(symbolic.Tensor{Axes: t.Statistic.Indices(), Body: t.Statistic})
	}
	slices.SortStableFunc(pairs, func(a, b symbolic.Term) int {
		return cmp.Or(len(a.Over)-len(b.Over), cmp.Compare(keys[a.Statistic.Key()], keys[b.Statistic.Key()]))
	})
	return pairs, base
}

// part names a natural parameter or a statistic of the term. It returns the entry of that name, and its equation.
func (d *deriver) part(name string, e symbolic.Expr, t symbolic.Term, axes []symbolic.Index) (symbolic.Expr, Equation) {
	own := slices.DeleteFunc(slices.Concat(axes, t.Over), func(i symbolic.Index) bool { return !e.Has(i) })
	value, symbol := symbolic.Tensor{Axes: own, Body: e}, d.fresh(name, name+"_")
	v := &symbolic.Var{Name: symbol.Text, Shape: value.Shape(), Role: symbolic.Parameter}
	if e.Varies {
		v.Role = symbolic.Row
	}
	return v.At(own...), d.equation(symbol, value)
}
