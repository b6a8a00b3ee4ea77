package infer

// With few clusters a sandwich is too small, because the fit has moved towards each of them, and an estimate such as a scale
// is biased. The jackknife mends both, from the change in the estimate when a group of rows is left out.
//
// No group is refitted. If its gradients total t, and it holds the part Mg of the information M, the change is about
// H⁻¹ M (M - Mg)⁻¹ t. A second Newton step, from the gradient that the other rows have there, adds the terms that give the bias.
// Where those would cost too much, a group's information is taken to be its share of the weight.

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
	// Up to mostMeasured groups have their information measured, if their factorisations take under mostProducts.
	mostMeasured, mostProducts = 500, 2e9
	// Past mostRefined groups the bias is a small part of a standard error.
	mostRefined = 64
	// Both are measured on a part of the rows, which is smaller if their pairs are visited.
	partRows, pairedRows = 20_000, 2000
	// removedShare is the part of a group's information that a step leaves out. The rest keeps a parameter of its own finite.
	removedShare = 0.9
)

// A jackknife holds what leaving out each group does to the estimate.
type jackknife struct {
	dependence.Groups
	changes     *mat.Dense      // a row for each entry of θ, and a column for each group
	information []*mat.SymDense // of each group, or nil
	refined     bool            // whether the changes are exact enough to show the bias
}

func (a *Analysis) newJackknife(ctx context.Context) (*jackknife, error) {
	groups, err := a.design.Groups(ctx, a.gradients())
	if err != nil {
		return nil, err
	}
	j := &jackknife{Groups: groups, changes: product(a.bread, mat.DenseCopyOf(groups.Totals.T()))}
	j.changes.Apply(func(_, g int, change float64) float64 { return change / (1 - groups.Shares[g]) }, j.changes)
	count, size := float64(len(groups.Shares)), float64(len(a.Theta))
	if count > mostMeasured || count*size*size*size > mostProducts || a.design.Numbers() == nil {
		return j, nil
	}
	d := a.newDeletion(groups)
	return j, d.measure(ctx, j)
}

// A deletion leaves each group in turn out of a part of the rows.
type deletion struct {
	*Analysis
	chart   *transform.Chart
	part    objective.Sample
	onPart  objective.Objective
	members [][]int // the part's rows in each group
}

func (a *Analysis) newDeletion(groups dependence.Groups) deletion {
	d := deletion{Analysis: a, chart: transform.New(a.problem.Model.Params, a.problem.Layout, a.Theta), onPart: a.obj}
	rows, grouped := partRows, *a.problem
	if a.obj.Traits().Pairs {
		rows = pairedRows
	}
	grouped.Sample = a.design.Clustered()
	d.part = grouped.Representative(rows)
	if d.part.N < grouped.Sample.N || a.problem.Sample.Stream != nil {
		d.onPart = a.obj.On(d.part)
	}
	byNumber := map[int][]int{}
	for row, number := range d.part.Clusters() {
		byNumber[int(number)] = append(byNumber[int(number)], row)
	}
	for _, number := range groups.Numbers {
		d.members = append(d.members, byNumber[number])
	}
	return d
}

func (d deletion) rowsOf(g int) objective.Sample {
	return objective.Sample{Rows: d.part.Pick(d.members[g])}
}

// measure replaces the changes of a jackknife, unless the part has too little information.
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
	j.information, j.refined = information, len(d.members) <= mostRefined
	var offsets *mat.Dense
	if j.refined {
		if offsets, err = d.offsets(ctx, j.Totals); err != nil {
			return err
		}
	}
	for g := range d.members {
		rest := centre.PullForm(information[g])
		rest.ScaleSym(-removedShare, rest)
		rest.AddSym(rest, whole)
		root := factor.Damped(rest, 0)
		newton := func(slope []float64) []float64 { return d.root.Solve(times(whole, root.Solve(slope))) }
		step := newton(centre.Pull(j.Totals.RawRowView(g)))
		if j.refined {
			point := d.chart.At(step)
			slope, err := d.gradientWithout(ctx, g, point.Theta)
			if err != nil {
				return err
			}
			further := newton(floats.AddTo(make([]float64, len(step)), point.Pull(slope), offsets.RawRowView(g)))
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
	for g, members := range d.members {
		metric := mat.NewSymDense(len(d.Theta), nil)
		if members != nil {
			rows := d.rowsOf(g)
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

// offsets returns, in the chart, what the gradient without each group has at the estimate in the whole sample and not in
// the part. With that added, the part stands in for the whole only in how the gradient changes.
func (d deletion) offsets(ctx context.Context, totals *mat.Dense) (*mat.Dense, error) {
	mean, gradients, err := d.gradients(ctx, d.Theta)
	if err != nil {
		return nil, err
	}
	offsets, centre := mat.NewDense(len(d.members), d.chart.Dim(), nil), d.chart.Centre()
	for g := range d.members {
		offset := d.total(gradients, g)
		floats.Sub(offset, mean)
		floats.Sub(offset, totals.RawRowView(g))
		offsets.SetRow(g, centre.Pull(offset))
	}
	return offsets, nil
}

func (d deletion) gradients(ctx context.Context, theta []float64) (mean []float64, rows *mat.Dense, err error) {
	mean = make([]float64, len(theta))
	if _, err = d.onPart.Evaluate(ctx, theta, mean); err != nil {
		return nil, nil, err
	}
	rows, err = d.onPart.RowGradients(ctx, theta, nil)
	return mean, rows, err
}

// total returns a group's part of the mean of the rows' gradients.
func (d deletion) total(gradients *mat.Dense, g int) []float64 {
	total, weights := make([]float64, len(d.Theta)), d.part.Weights()
	for _, row := range d.members[g] {
		floats.AddScaled(total, weightOf(weights, row), gradients.RawRowView(row))
	}
	floats.Scale(1/d.part.Count(), total)
	return total
}

// gradientWithout returns the objective's gradient on the part, less the terms that involve a group.
func (d deletion) gradientWithout(ctx context.Context, g int, theta []float64) ([]float64, error) {
	mean, gradients, err := d.gradients(ctx, theta)
	if err != nil {
		return nil, err
	}
	floats.Sub(mean, d.total(gradients, g))
	if !d.obj.Traits().Pairs || len(d.members[g]) < 2 {
		return mean, nil
	}
	// The group's total has each pair within it twice.
	rows, within := d.rowsOf(g), make([]float64, len(theta))
	_, err = d.obj.On(rows).Evaluate(ctx, theta, within)
	share := rows.Count() / d.part.Count()
	floats.AddScaled(mean, share*share*(1-1/rows.Observed()), within)
	return mean, err
}

// setPivots gives each quantity the jackknife's scale, freedom and correction. See probe for quantities and directions.
func (j *jackknife) setPivots(sizes []effectiveSize, quantities, directions *mat.Dense, clusters bool) {
	changes, count := j.changes, float64(len(j.Shares))
	if quantities != nil {
		changes = product(quantities, changes)
	}
	for k := range sizes {
		shares := j.Shares
		if j.information != nil {
			shares = make([]float64, len(j.information))
			for g, information := range j.information {
				shares[g] = quadraticForm(information, directions.RawRowView(k))
			}
		}
		if !(floats.Sum(shares) > 0) { // It is a constant.
			continue
		}
		size := &sizes[k]
		size.jackknife.scale, size.jackknife.freedom = dependence.Jackknife(changes.RawRowView(k), shares)
		if j.refined {
			size.jackknife.correction = -floats.Sum(changes.RawRowView(k)) * (count - 1) / count
		}
		groups := dependence.Effective(shares)
		if clusters && groups < fewestRows {
			size.rows = groups
		}
	}
}

// covariance returns the jackknife's, of some quantities.
func (j *jackknife) covariance(quantities *mat.Dense) *mat.SymDense {
	var covariance mat.SymDense
	covariance.SymOuterK(1-1/float64(len(j.Shares)), product(quantities, j.changes))
	return &covariance
}
