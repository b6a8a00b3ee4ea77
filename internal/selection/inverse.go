package selection

// Row k of M is that of the inverse of H among the kept entries, k itself, and k's neighbours. An entry j that is left out biases
// value k by about ρ z standard errors, where ρ is their partial correlation in H and z is j's own distance from its kink.
// So neighbours join one at a time, the most correlated first, until the correlations that remain could be noise.
//
// The kept entries S are eliminated once for all rows: B = H_SS⁻¹ H_SD for the dropped entries D, and R = H_DD - H_DS B.
// Each row then runs a few steps of Cholesky's method on R, with pivots of its own.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/infer"
	"msd/internal/minimise"
	"msd/internal/parallel"
	"msd/lang/stats"
)

const (
	// A row has at most mostNeighbours, whose cost grows with their square, and one for every rowsEach of the data.
	mostNeighbours, rowsEach = 60, 4
	// A squared correlation under negligible moves a value by about a tenth of a standard error at most.
	negligible = 1e-3
	// An entry with under this share of its curvature left is a combination of the others.
	rounding = 1e-9
	// medianSquare is that of a standard normal.
	medianSquare = 0.455
)

// An elimination is a Hessian with its kept entries eliminated.
type elimination struct {
	hessian       *mat.SymDense
	kept, dropped []int
	rows          float64    // of the data
	inverse       *mat.Dense // of H_SS
	slopes        *mat.Dense // Bᵀ
	rest          *mat.Dense // R
	given         [][]int    // the neighbours of each entry, or nil if they are to be chosen
}

// An inversion is M at a point.
type inversion struct {
	infer.Debiasing
	elimination
	neighbours [][]int // of each entry, as places among the dropped ones, after its own if it is one

	point, gradient   []float64
	values, variances []float64 // after Newton's step; a value is NaN if its entry is confounded
}

// invert sets all but the variances. It chooses the neighbours, unless they are given.
func invert(ctx context.Context, task minimise.Task, point []float64, kept, dropped []int, neighbours [][]int) (*inversion, error) {
	hessian, err := curvature(ctx, task, point)
	if err != nil {
		return nil, err
	}
	e := elimination{hessian: hessian, kept: kept, dropped: dropped, rows: task.Sample.Total(), given: neighbours}
	e.rest = block(hessian, e.dropped, e.dropped)
	if e.kept != nil {
		e.inverse = inverseAmong(hessian, e.kept)
		if e.inverse == nil {
			return nil, errCrowded
		}
		across := block(hessian, e.dropped, e.kept)
		e.slopes = factor.Product(across, e.inverse)
		e.rest.Sub(e.rest, factor.Product(across, mat.DenseCopyOf(e.slopes.T())))
	}
	size := len(point)
	v := &inversion{elimination: e, neighbours: make([][]int, size), point: point, gradient: make([]float64, size), values: make([]float64, size)}
	if _, err := task.Objective.Evaluate(ctx, point, v.gradient); err != nil {
		return nil, err
	}
	v.Debiasing = infer.Debiasing{Inverse: mat.NewDense(size, size, nil), Fitted: e.kept, Confounded: make([]bool, size)}
	return v, parallel.For(ctx, size, func(k int) error {
		r := e.fillRow(k, v.Inverse.RawRowView(k))
		if r == nil {
			v.Confounded[k], v.values[k] = true, math.NaN()
			return nil
		}
		v.neighbours[k] = r.neighbours
		v.values[k] = point[k] - floats.Dot(v.Inverse.RawRowView(k), v.gradient)
		return nil
	})
}

// A row is one of M in the making.
type row struct {
	*elimination
	diagonal  float64   // M[k, k], so far
	residual  []float64 // what H m lacks of the k-th unit vector, in the dropped entries
	curvature []float64 // what is left of R's diagonal

	neighbours []int       // as places among the dropped entries
	columns    [][]float64 // of the Cholesky factor L of R, one for each neighbour
	whitened   []float64   // L⁻¹ times the first residual
}

// fillRow returns nil, and leaves the row 0, if the entry cannot be told from the others.
func (e *elimination) fillRow(k int, out []float64) *row {
	r := &row{elimination: e, residual: make([]float64, len(e.dropped)), curvature: make([]float64, len(e.dropped))}
	for j := range r.curvature {
		r.curvature[j] = e.rest.At(j, j)
	}
	place, kept := slices.BinarySearch(e.kept, k)
	if kept {
		r.diagonal = e.inverse.At(place, place)
		floats.Scale(-1, mat.Col(r.residual, place, e.slopes))
	} else {
		own, _ := slices.BinarySearch(e.dropped, k)
		if !r.distinct(own) {
			return nil
		}
		r.residual[own] = 1
		r.join(own)
	}
	for next := r.nextNeighbour(k); next >= 0; next = r.nextNeighbour(k) {
		if !r.distinct(next) {
			return nil
		}
		r.join(next)
	}
	for c := 0; kept && c < len(e.kept); c++ {
		out[e.kept[c]] = e.inverse.At(place, c)
	}
	r.addNeighbours(out)
	return r
}

// distinct reports whether a dropped entry is no combination of the kept ones and the neighbours.
func (r *row) distinct(j int) bool {
	return r.curvature[j] > rounding*math.Abs(r.hessian.At(r.dropped[j], r.dropped[j]))
}

// nextNeighbour returns the dropped entry that is most correlated with entry k, or -1 if noise could explain them all.
// The variance of that noise is 1 / n in a regression, and less where an entry bears on several coordinates, so the median measures it.
func (r *row) nextNeighbour(k int) int {
	count := len(r.neighbours)
	switch {
	case r.given != nil && count < len(r.given[k]):
		return r.given[k][count]
	case r.given != nil, count >= min(mostNeighbours, int(r.rows/rowsEach)):
		return -1
	}
	best, highest := -1, 0.0
	var linked []float64 // the squared correlations that the form of the model does not keep near 0
	for j, x := range r.residual {
		whole := math.Abs(r.hessian.At(r.dropped[j], r.dropped[j]))
		if x*x <= rounding*r.diagonal*whole || r.curvature[j] < -rounding*whole { // The latter is the noise of a U-statistic.
			continue
		}
		square := x * x / (x*x + r.diagonal*max(0, r.curvature[j]))
		if square > highest {
			best, highest = j, square
		}
		if r.hessian.At(k, r.dropped[j]) != 0 {
			linked = append(linked, square)
		}
	}
	noise := 1 / r.rows
	if linked != nil {
		noise = min(noise, stats.Median(linked, nil)/medianSquare)
	}
	if highest < max(negligible, noise*largestSquare(max(1, len(linked)))) {
		return -1
	}
	return best
}

// join makes a dropped entry a neighbour.
func (r *row) join(j int) {
	column, root := slices.Clone(r.rest.RawRowView(j)), math.Sqrt(r.curvature[j])
	for _, earlier := range r.columns {
		floats.AddScaled(column, -earlier[j], earlier)
	}
	floats.Scale(1/root, column)
	whitened := r.residual[j] / root
	r.diagonal += whitened * whitened
	floats.AddScaled(r.residual, -whitened, column)
	for other, x := range column {
		r.curvature[other] -= x * x
	}
	r.neighbours, r.columns, r.whitened = append(r.neighbours, j), append(r.columns, column), append(r.whitened, whitened)
}

// addNeighbours finds their weights by back substitution, and takes from the kept entries what those share with them.
func (r *row) addNeighbours(out []float64) {
	for step, j := range slices.Backward(r.neighbours) {
		weight := r.whitened[step]
		for _, later := range r.neighbours[step+1:] {
			weight -= r.columns[step][later] * out[r.dropped[later]]
		}
		weight /= r.columns[step][j]
		out[r.dropped[j]] = weight
		for c, k := range r.kept {
			out[k] -= weight * r.slopes.At(j, c)
		}
	}
}

func block(a *mat.SymDense, rows, columns []int) *mat.Dense {
	part := mat.NewDense(len(rows), len(columns), nil)
	part.Apply(func(r, c int, _ float64) float64 { return a.At(rows[r], columns[c]) }, part)
	return part
}

// inverseAmong returns the inverse of a matrix among some positions, or nil unless it is positive definite there.
func inverseAmong(a *mat.SymDense, positions []int) *mat.Dense {
	var part mat.SymDense
	part.SubsetSym(a, positions)
	root := factor.Regular(&part)
	if root == nil {
		return nil
	}
	return mat.DenseCopyOf(root.Inverse())
}
