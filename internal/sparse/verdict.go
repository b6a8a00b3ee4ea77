package sparse

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// A verdict is a cause of failure in words. The zero verdict accepts.
type verdict struct {
	cause solve.Cause
	words string
}

// unbiased reports whether the objective is a U-statistic, which need have no minimum.
func (f *fitter) unbiased() bool { return f.Estimator.UsesKernel && f.Statistic != objective.V }

func (f *fitter) count() float64 { return max(f.Count, f.Sample.Count()) }

// explain puts a snag into words. Its direction is measured against the diagonal, unit.
func (f *fitter) explain(trouble snag, unit []float64) verdict {
	if trouble.cause == "" {
		return verdict{}
	}
	names, words := f.involved(trouble.direction, unit), ""
	switch cause, far := trouble.cause, farColumn(f.Problem, 3e4); {
	case f.centring == nil && far >= 0:
		return verdict{solve.Unidentified, fmt.Sprintf("column %d of %s varies so little for its distance from 0 that %s cannot be told apart: "+
			"centre it, with `const m = mean(%[2]s)` and %[2]s - m in logp", far+1, f.Model.Data.Name, names)}
	case cause == solve.Saddle && f.unbiased():
		words = fmt.Sprintf("the U-statistic has no minimum: it curves downwards in %s, so this point is a saddle. "+
			"Use --statistic v, which is never negative, or more rows", names)
	case cause == solve.Saddle:
		words = fmt.Sprintf("the objective has no minimum: it curves downwards in %s, so this point is a saddle. Check the sign of the penalty", names)
	case cause == solve.Runaway:
		words = fmt.Sprintf("the objective is unbounded below: %.0f rows say nothing about a combination of %s, and the penalty is too weak to hold it. "+
			"Use a stronger penalty, add a ridge term such as 0.1 * sum(%s^2), or give more rows",
			f.count(), names, f.Model.Params[f.Layout.Owner(ranked(trouble.direction, unit)[0])].Name)
	case cause == solve.Unidentified && f.count() <= float64(f.Model.Data.Size()):
		words = fmt.Sprintf("too few rows: with %.0f rows of %d columns, %s cannot be told apart. Give more rows than columns, or add a penalty",
			f.count(), f.Model.Data.Size(), names)
	case cause == solve.Unidentified:
		words = fmt.Sprintf("%s cannot be told apart: they can change together and leave the fit as it is. Drop a redundant term, or a column that is constant or repeats others; "+
			"declare a symmetric matrix as symmetric; give more rows; or add a ridge penalty", names)
	case cause == solve.Stalled:
		words = "the solver stopped short of a minimum, because the parameters can hardly be told apart and the objective may be unbounded below: " +
			"drop a column that nearly repeats others, give more rows, or use a stronger penalty"
	}
	return verdict{trouble.cause, words}
}

// outside names the parameter whose type theta breaks.
func (f *fitter) outside(theta []float64) verdict {
	values := f.Layout.Values(theta)
	p := f.Model.Params[slices.IndexFunc(f.Model.Params, func(p lang.Param) bool { return p.Admit(values[p.Name]) != nil })]
	remedy := "Widen the type if logp allows, or use more rows or a stronger penalty"
	if p.Type.Kind == lang.SPD {
		remedy = "Declare it as symmetric, or use more rows or a stronger penalty"
	}
	if f.unbiased() {
		remedy += ", or --statistic v"
	}
	return verdict{solve.Constraint, fmt.Sprintf("the search stopped at a constraint: the objective goes on falling where %s is not of its type, %s, "+
		"so the best fit lies on the edge of the type. %s", p.Name, p.Type.Kind, remedy)}
}

// ranked returns the positions that take part in a direction, those with most of it first.
func ranked(direction, unit []float64) []int {
	shares := make([]float64, len(direction))
	for k, x := range direction {
		shares[k] = math.Abs(x) * math.Sqrt(unit[k])
	}
	order := positions(len(direction))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	largest := shares[order[0]]
	return slices.DeleteFunc(order, func(k int) bool { return shares[k] < 0.01*largest })
}

// involved lists the entries that take part in a direction.
func (f *fitter) involved(direction, unit []float64) string {
	if direction == nil {
		return "the parameters"
	}
	const most = 5
	order := ranked(direction, unit)
	var names []string
	for _, k := range order[:min(most, len(order))] {
		names = append(names, f.Layout.Label(k))
	}
	if len(order) > most {
		names = append(names, fmt.Sprintf("%d more", len(order)-most))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
