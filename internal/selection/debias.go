package selection

// A debiased value is θ̃ - M g, for the objective's gradient g at a sparse point θ̃, and a stand-in M for the inverse
// of its Hessian there (van de Geer and others 2014). The point is the fit without the penalty, with only the entries that
// are clearly off their kinks. Each row of M is exact for those and for the entries that are most like its own: see inverse.go.
// So in a linear family each value is what a fit of all those entries gives, as in Yu, Gupta and Kolar (2020).
//
// Where the rows are plenty, or the penalty has no kinks, all entries are kept, and the values are those of the fit without the penalty.

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/internal/infer"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/internal/sparse"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	errCrowded = infer.Unavailable("the entries that the penalty leaves cannot be told apart without it, so they cannot be debiased: " +
		"use a stronger penalty with abs or norm, drop a column that repeats others, or give more rows")
	errFar = infer.Unavailable("the objective is too far from quadratic for a Newton step to debias the estimate: use a weaker penalty, or give more rows")
)

// Debias returns the point from which a penalised estimate is debiased, with the means of doing so. They are nil
// if the point is itself free of the bias. The error is an infer.Unavailable if there is no such point.
func Debias(ctx context.Context, task minimise.Task, kinks *penalty.Kinks, theta []float64) ([]float64, *infer.Debiasing, error) {
	task.Progress = nil
	if kinks.Empty() || plenty(task) {
		whole, err := refit(ctx, task, penalty.NoKinks(len(theta)), theta)
		if whole != nil || err != nil {
			return whole, nil, err
		}
	}
	point, dropped, err := prune(ctx, task, kinks, theta)
	if err != nil {
		return nil, nil, err
	}
	return grow(ctx, task, kinks, point, dropped)
}

// grow refits the kept entries, and then keeps any other whose debiased value is clearly off its kink, as a strong penalty leaves some.
func grow(ctx context.Context, task minimise.Task, kinks *penalty.Kinks, point []float64, dropped []bool) (_ []float64, _ *infer.Debiasing, err error) {
	const mostRounds = 4 // Each finds what the larger entries of the last one hid.
	var last *inversion
	for range mostRounds {
		point, err = refit(ctx, task, penalty.Fixing(point, kinks.Held(), dropped), point)
		if err != nil {
			return nil, nil, err
		}
		if point == nil {
			break
		}
		if !slices.Contains(dropped, true) {
			return point, nil, nil
		}
		kept, others := split(dropped)
		if last, err = invert(ctx, task, point, kept, others, nil); err != nil {
			return nil, nil, err
		}
		if last.variances, err = stepVariances(ctx, task, point, last.Inverse); err != nil {
			return nil, nil, err
		}
		before, limit := slices.Clone(dropped), largestSquare(countHeld(kinks))
		for k, value := range last.values {
			step := value - point[k]
			dropped[k] = dropped[k] && !(step*step > limit*last.variances[k])
		}
		if slices.Equal(dropped, before) {
			break
		}
	}
	if last == nil {
		return nil, nil, errCrowded
	}
	if last.overshoots(task) {
		return nil, nil, errFar
	}
	return last.point, &last.Debiasing, last.allowForFewRows(ctx, task, kinks)
}

// overshoots reports whether Newton's step leaves the bounds of an entry's type, or has no end since the objective curves downwards.
// That of a U-statistic may do so by noise alone.
func (v *inversion) overshoots(task minimise.Task) bool {
	for k, value := range v.values {
		kind := task.Model.Params[task.Layout.Owner(k)].Type
		if value < kind.Low || value > kind.High {
			return true
		}
	}
	for j, k := range v.dropped {
		if v.rest.At(j, j) < -rounding*math.Abs(v.hessian.At(k, k)) && !task.Objective.Traits().Unbiased {
			return true
		}
	}
	return false
}

// The error of a value's own fit differs from that of Newton's step by about the share of the rows that the fit uses up, which is slight past mostRows.
const mostRows = 500

func (v *inversion) allowForFewRows(ctx context.Context, task minimise.Task, kinks *penalty.Kinks) error {
	if v.rows > mostRows {
		return nil
	}
	if err := v.inflate(ctx, task); err != nil {
		return err
	}
	dropped := make([]bool, len(v.point))
	for _, k := range v.dropped {
		dropped[k] = true
	}
	return v.measureBias(ctx, task, penalty.Fixing(v.point, kinks.Held(), dropped))
}

func countHeld(kinks *penalty.Kinks) int {
	_, held := split(kinks.Held())
	return len(held)
}

// plenty reports whether a fit of all the entries has a bias that is small beside its errors. With w entries
// for each coordinate of the data, the one is of order w / n and the other 1 / √n.
func plenty(task minimise.Task) bool {
	const margin = 10 // which keeps that of a precision matrix under half a standard error
	width := float64(task.Layout.Size()) / float64(task.Model.Data.Size())
	return task.Sample.Total() >= margin*width*width
}

// curvature returns the Hessian, or what stands for it at a point that is no minimum. That of an exponential family with natural parameters
// η(θ), such as b / s² in a regression, has a term in the gradient by η. It is 0 at a minimum, but here it holds the very noise that Newton's
// step is to undo. Twice the metric lacks just that term.
func curvature(ctx context.Context, task minimise.Task, theta []float64) (*mat.SymDense, error) {
	_, quadratic := task.Objective.(objective.Linear)
	_, linear := symbolic.SeparateLinear(task.Model.LogP)
	_, exponential := symbolic.Separate(task.Model.LogP, nil)
	if quadratic || linear || !exponential {
		return task.Objective.Hessian(ctx, theta)
	}
	metric, err := task.Objective.Metric(ctx, theta)
	if err == nil {
		metric.ScaleSym(2, metric)
	}
	return metric, err
}

// refit minimises the objective under some kinks alone. It returns nil if there is no minimum.
func refit(ctx context.Context, task minimise.Task, kinks *penalty.Kinks, guess []float64) ([]float64, error) {
	found, err := minimise.New(task).Minimise(ctx, penalty.Penalty{Smooth: symbolic.Num(0), Kinks: kinks}, slices.Clone(guess), sparse.Exactly)
	if err != nil || !found.Converged() {
		return nil, err
	}
	return found.Theta, nil
}

// prune puts back on its kink each entry that is no farther from it than noise would take one of so many, and marks all that are on one.
// A weak penalty selects the entries that best fit the noise, and a refit with them would understate it.
func prune(ctx context.Context, task minimise.Task, kinks *penalty.Kinks, theta []float64) (point []float64, dropped []bool, err error) {
	point, dropped = slices.Clone(theta), kinks.Pinned(theta)
	selected, _ := split(dropped)
	if selected == nil {
		return point, dropped, nil
	}
	steps, variances, err := unshrink(ctx, task, theta, selected)
	if err != nil {
		return nil, nil, err
	}
	// The rows' gradients have lost the share of their variance that the selected entries use up (Bellec and Zhang 2022).
	left := 1 - float64(len(selected))/(task.Sample.Total()*float64(task.Model.Data.Size()))
	limit := largestSquare(countHeld(kinks)) / max(0, left)
	for c, k := range selected {
		centre := 0.0
		if len(kinks.At[k]) > 0 {
			centre = slices.MinFunc(kinks.At[k], func(a, b penalty.Kink) int {
				return cmp.Compare(math.Abs(a.Centre-theta[k]), math.Abs(b.Centre-theta[k]))
			}).Centre
		}
		gap := theta[k] - steps[c] - centre
		if kinks.Holds(k) && gap*gap < limit*variances[c] {
			point[k], dropped[k] = centre, true
		}
	}
	if !transform.Inside(task.Model.Params, task.Layout, point) {
		return slices.Clone(theta), kinks.Pinned(theta), nil
	}
	return point, dropped, nil
}

// largestSquare is about the largest of the squares of so many standard normals.
func largestSquare(count int) float64 { return 2 * math.Log(float64(count)) }

// unshrink returns H⁻¹g among the selected entries, which is Newton's step back to their fit without the penalty, and its variances.
func unshrink(ctx context.Context, task minimise.Task, theta []float64, selected []int) (steps, variances []float64, err error) {
	hessian, err := curvature(ctx, task, theta)
	if err != nil {
		return nil, nil, err
	}
	inverse := inverseAmong(hessian, selected)
	if inverse == nil {
		return nil, nil, errCrowded
	}
	gradient, padded := make([]float64, len(theta)), mat.NewDense(len(selected), len(theta), nil)
	if _, err := task.Objective.Evaluate(ctx, theta, gradient); err != nil {
		return nil, nil, err
	}
	for c, k := range selected {
		padded.SetCol(k, inverse.RawRowView(c))
	}
	variances, err = stepVariances(ctx, task, theta, padded)
	return factor.Times(padded, gradient), variances, err
}

// stepVariances returns those of M g, for some rows M of an inverse Hessian.
func stepVariances(ctx context.Context, task minimise.Task, theta []float64, inverse *mat.Dense) ([]float64, error) {
	gradients, err := dependence.CentredGradients(ctx, task.Objective, task.Sample, theta)
	if err != nil {
		return nil, err
	}
	influences := gradients.Times(mat.DenseCopyOf(inverse.T()))
	design, err := dependence.New(ctx, task.Problem, influences)
	if err != nil {
		return nil, err
	}
	return design.Variances(ctx, influences)
}

// split returns the positions that are not marked, and those that are.
func split(marks []bool) (unmarked, marked []int) {
	for k, mark := range marks {
		if mark {
			marked = append(marked, k)
		} else {
			unmarked = append(unmarked, k)
		}
	}
	return unmarked, marked
}
