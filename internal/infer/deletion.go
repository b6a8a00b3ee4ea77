package infer

// If a group's gradients total t, and it holds the part Mg of the information M, leaving it out moves the estimate by about
// u = H⁻¹ M (M - Mg)⁻¹ t. A second Newton step adds the terms that give the bias. It starts from the gradient of the other rows at u,
// which is the objective's less the group's own.
//
// In a large sample the objective's is taken to be H u, plus what is even in u of its gradient on a part of the rows.
// What is odd there is mostly the part's own noise, which would swamp a precise entry.

import (
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
	"msd/runtime/objective"
)

const (
	// Past mostRefined groups the bias is a small part of a standard error.
	mostRefined = 64
	// The part has partRows, or pairedRows if their pairs are visited.
	partRows, pairedRows = 20_000, 2000
	// removedShare is how much of a group's information a step leaves out. The rest keeps a parameter of its own finite.
	removedShare = 0.9
)

// A deletion leaves out each group in turn. Its gradients and steps are in the chart.
type deletion struct {
	*Analysis
	chart     *transform.Chart
	all, part grouped // the rows in memory, and a part of them
	onPart    objective.Objective
}

// grouped is some rows, with those of each group.
type grouped struct {
	objective.Sample
	members [][]int
}

func groupBy(numbers []int, sample objective.Sample) grouped {
	byNumber, g := map[int][]int{}, grouped{Sample: sample}
	for row, number := range sample.Clusters() {
		byNumber[int(number)] = append(byNumber[int(number)], row)
	}
	for _, number := range numbers {
		g.members = append(g.members, byNumber[number])
	}
	return g
}

func (g grouped) rowsOf(group int) objective.Sample {
	return objective.Sample{Rows: g.Pick(g.members[group])}
}

func (a *Analysis) newDeletion(groups dependence.Groups) deletion {
	rows, clustered := partRows, *a.problem
	if a.obj.Traits().Pairs {
		rows = pairedRows
	}
	clustered.Sample = dependence.Clustered(a.design.Sample, a.design.Numbers())
	d := deletion{
		Analysis: a, chart: transform.New(a.problem.Model.Params, a.problem.Layout, a.Theta), onPart: a.obj,
		all: groupBy(groups.Numbers, clustered.Sample), part: groupBy(groups.Numbers, clustered.Representative(rows)),
	}
	if d.partial() {
		d.onPart = a.obj.On(d.part.Sample)
	}
	return d
}

// partial reports whether the part leaves out some of the sample.
func (d deletion) partial() bool { return d.part.N < d.all.N || d.problem.Sample.Stream != nil }

// measure replaces the changes of a jackknife, unless the rows in memory have too little information.
func (d deletion) measure(ctx context.Context, j *jackknife) error {
	information, whole, err := d.information(ctx)
	if err != nil {
		return err
	}
	centre := d.chart.Centre()
	whole = centre.PullForm(whole)
	if factor.Regular(whole) == nil {
		return nil
	}
	j.information, j.refined = information, len(information) <= mostRefined
	var atEstimate partGradients
	if j.refined {
		if atEstimate, err = d.onPartAt(ctx, centre, d.obj.Traits().Pairs); err != nil {
			return err
		}
	}
	for g := range information {
		rest := centre.PullForm(information[g])
		rest.ScaleSym(-removedShare, rest)
		rest.AddSym(rest, whole)
		root, total := factor.Damped(rest, 0), centre.Pull(j.Totals.RawRowView(g))
		slope := factor.Times(whole, root.Solve(total)) // H u
		step := d.root.Solve(slope)
		if j.refined {
			gradient, err := d.withoutGroup(ctx, g, step, slope, total, atEstimate)
			if err != nil {
				return err
			}
			further := d.root.Solve(factor.Times(whole, root.Solve(gradient)))
			if float.Finite(floats.Sum(further)) {
				floats.Sub(step, further)
			}
		}
		j.changes.SetCol(g, centre.Push(step))
	}
	return nil
}

// information returns that of each group, and their sum.
func (d deletion) information(ctx context.Context) (each []*mat.SymDense, whole *mat.SymDense, err error) {
	terms := d.rowTerms()
	whole = mat.NewSymDense(len(d.Theta), nil)
	for g, members := range d.all.members {
		metric := mat.NewSymDense(len(d.Theta), nil)
		if members != nil {
			rows := d.all.rowsOf(g)
			if metric, err = terms.On(rows).Metric(ctx, d.Theta); err != nil {
				return nil, nil, err
			}
			metric.ScaleSym(rows.Count(), metric)
		}
		each = append(each, metric)
		whole.AddSym(whole, metric)
	}
	return each, whole, nil
}

// partGradients are those of the objective on the part, at one point.
type partGradients struct {
	point *transform.Point
	mean  []float64
	rows  *mat.Dense // by θ, if they were asked for
}

func (d deletion) onPartAt(ctx context.Context, point *transform.Point, byRows bool) (p partGradients, err error) {
	p.point = point
	if p.mean, err = gradientAt(ctx, d.onPart, point); err == nil && byRows {
		p.rows, err = d.onPart.RowGradients(ctx, point.Theta, nil)
	}
	return p, err
}

func gradientAt(ctx context.Context, obj objective.Objective, point *transform.Point) ([]float64, error) {
	gradient := make([]float64, len(point.Theta))
	_, err := obj.Evaluate(ctx, point.Theta, gradient)
	return point.Pull(gradient), err
}

// withoutGroup returns the gradient of the other rows at a step u, given H u and the group's total gradient at the estimate.
func (d deletion) withoutGroup(ctx context.Context, g int, step, linear, total []float64, atEstimate partGradients) ([]float64, error) {
	ahead, err := d.onPartAt(ctx, d.chart.At(step), atEstimate.rows != nil)
	if err != nil {
		return nil, err
	}
	gradient := floats.SubTo(make([]float64, len(step)), ahead.mean, atEstimate.mean)
	if d.partial() {
		behind, err := d.onPartAt(ctx, d.chart.At(floats.ScaleTo(make([]float64, len(step)), -1, step)), false)
		if err != nil {
			return nil, err
		}
		floats.Add(gradient, floats.SubTo(behind.mean, behind.mean, atEstimate.mean))
		floats.AddScaledTo(gradient, linear, 0.5, gradient)
	}
	floats.Sub(gradient, total)
	if d.all.members[g] == nil {
		return gradient, nil
	}
	change, err := d.ownChange(ctx, g, atEstimate, ahead)
	if err != nil {
		return nil, err
	}
	floats.Sub(gradient, change)
	return gradient, nil
}

// ownChange returns the gradient of the terms that involve a group at another point, less its total at the estimate.
func (d deletion) ownChange(ctx context.Context, g int, atEstimate, ahead partGradients) ([]float64, error) {
	rows := d.all.rowsOf(g)
	alone, share := d.obj.On(rows), rows.Count()/d.all.Count()
	own, err := gradientAt(ctx, alone, ahead.point)
	if err != nil {
		return nil, err
	}
	if atEstimate.rows == nil {
		before, err := gradientAt(ctx, alone, atEstimate.point)
		floats.Sub(own, before)
		floats.Scale(share, own)
		return own, err
	}
	// Over pairs it comes from the gradients of the group's rows, which have each pair within it twice.
	change := d.total(ahead, g)
	floats.Sub(change, d.total(atEstimate, g))
	if rows.Observed() > 1 {
		floats.AddScaled(change, -share*share*(1-1/rows.Observed()), own)
	}
	return change, nil
}

// total returns a group's part of the mean of the rows' gradients.
func (d deletion) total(gradients partGradients, g int) []float64 {
	total, weights := make([]float64, len(d.Theta)), d.part.Weights()
	for _, row := range d.part.members[g] {
		floats.AddScaled(total, weightOf(weights, row), gradients.rows.RawRowView(row))
	}
	floats.Scale(1/d.part.Count(), total)
	return gradients.point.Pull(total)
}
