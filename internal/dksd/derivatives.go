package dksd

import (
	"context"
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
	"msd/internal/parallel"
	"msd/runtime/objective"
	"msd/symbolic"
)

// batchSize bounds the numbers of a Jacobian that are in memory together.
const batchSize = 6 << 20

// eachBatch computes the Jacobian of f a few parameters at a time: one group of features for each, from the first on.
func (d *discrepancy) eachBatch(ctx context.Context, f *features, values symbolic.Values, visit func(first int, J vector.Matrix) error) error {
	size, n := d.layout.Size(), d.rows().N
	batches := (size*f.width*n-1)/batchSize + 1
	buffer := codegen.NewBlock(((size-1)/batches+1)*f.width, n)
	for first := 0; first < size; first += buffer.Rows / f.width {
		J := part(buffer, 0, min(buffer.Rows, (size-first)*f.width))
		err := parallel.For(ctx, J.Rows/f.width, func(k int) error {
			return fill(ctx, f.tangent, f.toward(values, first+k), d.rows(), part(J, k*f.width, f.width))
		})
		if err == nil {
			err = visit(first, J)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isZero(column []float64) bool {
	return !slices.ContainsFunc(column, func(x float64) bool { return x != 0 })
}

// sumPlain returns K J, for groups of width features of which only the first ones, those of b, count.
// K is right only in its symmetric part, so Jᵀ K J must be symmetrised.
// A scalar kernel treats each feature alone, so it skips those that are 0.
func (d *discrepancy) sumPlain(ctx context.Context, J vector.Matrix, width int) (vector.Matrix, error) {
	var places []int
	var columns [][]float64
	for k, column := range codegen.RowsOf(J) {
		if k%width < d.kernel.x.Size() && (!d.kernel.scalar || !isZero(column)) {
			places, columns = append(places, k), append(columns, column)
		}
	}
	KJ := codegen.NewBlock(J.Rows, J.Cols)
	sums, err := d.pairing.sumBy(ctx, (*pairs.Plan).ApplySkewed, d.kernel.plain, stack(columns, J.Cols))
	for k, column := range codegen.RowsOf(sums) {
		copy(KJ.Data[places[k]*KJ.Stride:], column)
	}
	return KJ, err
}

// second holds what one sweep over the columns of J gives.
type second struct {
	hessian   *mat.SymDense
	metric    *mat.SymDense // if the kernel is split
	gradients vector.Matrix // if it is not: Jᵢᵀψᵢ + φᵢᵀ(G J)ᵢ, with a feature for each parameter
}

func (d *discrepancy) secondAt(ctx context.Context, theta []float64) (second, error) {
	return d.second.get(theta, func() (result second, _ error) {
		s, err := d.sumsAt(ctx, theta)
		if err != nil {
			return result, err
		}
		size, f, values, psi := d.layout.Size(), d.phi, d.layout.Values(theta), d.pairing.weighted(s.psi)
		hessian, metric := mat.NewDense(size, size, nil), mat.NewDense(size, size, nil)
		if !d.kernel.split {
			result.gradients = codegen.NewBlock(size, d.rows().N)
		}
		gradients := codegen.RowsOf(result.gradients)
		err = d.eachBatch(ctx, f, values, func(first int, J vector.Matrix) (err error) {
			var GJ vector.Matrix
			if d.kernel.split {
				GJ, err = d.sumPlain(ctx, J, f.width)
			} else {
				GJ, err = d.pairing.sum(ctx, d.kernel.full, J)
			}
			if err != nil {
				return err
			}
			return parallel.For(ctx, J.Rows/f.width, func(k int) error {
				slope, image, column := part(J, k*f.width, f.width), part(GJ, k*f.width, f.width), hessian.RawRowView(first+k)
				if err := f.pullBack(ctx, f.gradient, values, d.rows(), d.pairing.weighted(image), 2/d.divisor(), column); err != nil {
					return err
				}
				if err := f.pullBack(ctx, f.curvature, f.toward(values, first+k), d.rows(), psi, 2/d.divisor(), column); err != nil {
					return err
				}
				if d.kernel.split {
					return d.addMetricColumn(ctx, f, values, slope, image, metric.RawRowView(first+k))
				}
				addProducts(gradients[first+k], slope, s.psi)
				addProducts(gradients[first+k], s.phi, image)
				return nil
			})
		})
		result.hessian, result.metric = objective.Symmetrise(hessian), objective.Symmetrise(metric)
		return result, err
	})
}

// addProducts adds aᵢ·bᵢ to each row's sum, over the features that b has.
func addProducts(sums []float64, a, b vector.Matrix) {
	left := codegen.RowsOf(a)
	for k, right := range codegen.RowsOf(b) {
		for i, x := range left[k] {
			sums[i] += x * right[i]
		}
	}
}

// addMetricColumn adds the mean of Jᵀ K slope, given the sum of K slope, which it overwrites.
// The mean takes in each observation's pair with itself, without which it could be indefinite.
func (d *discrepancy) addMetricColumn(ctx context.Context, f *features, values symbolic.Values, slope, image vector.Matrix, column []float64) error {
	if err := d.addOwn(ctx, slope, image); err != nil {
		return err
	}
	return f.pullBack(ctx, f.gradient, values, d.rows(), d.pairing.weighted(image), 1/d.pairing.divisor(true), column)
}

// addOwn adds each observation's pair with itself to the sum of K slope, if the statistic left it out.
func (d *discrepancy) addOwn(ctx context.Context, slope, image vector.Matrix) error {
	if d.pairing.withOwn {
		return nil
	}
	own, err := d.pairing.diagonal(ctx, d.kernel.plain, part(slope, 0, d.kernel.x.Size()))
	if err != nil {
		return err
	}
	if d.pairing.sampled {
		own = d.pairing.weighted(own)
	}
	addScaled(image, 1, own)
	return nil
}

func clone(m *mat.SymDense, err error) (*mat.SymDense, error) {
	if err != nil {
		return nil, err
	}
	return mat.NewSymDense(m.SymmetricDim(), slices.Clone(m.RawSymmetric().Data)), nil
}

func (d *discrepancy) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	s, err := d.secondAt(ctx, theta)
	return clone(s.hessian, err)
}

func (d *discrepancy) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	if d.kernel.split {
		s, err := d.secondAt(ctx, theta)
		return clone(s.metric, err)
	}
	return clone(d.metric.get(theta, func() (*mat.SymDense, error) {
		f, values, metric := d.residual(), d.layout.Values(theta), mat.NewDense(len(theta), len(theta), nil)
		maps.Copy(values, d.held.Values(theta))
		err := d.eachBatch(ctx, f, values, func(first int, J vector.Matrix) error {
			KJ, err := d.sumPlain(ctx, J, f.width)
			if err != nil {
				return err
			}
			return parallel.For(ctx, J.Rows/f.width, func(k int) error {
				return d.addMetricColumn(ctx, f, values, part(J, k*f.width, f.width), part(KJ, k*f.width, f.width), metric.RawRowView(first+k))
			})
		})
		return objective.Symmetrise(metric), err
	}))
}

// gradientSums returns Σ ∇k⁰ over the partners of one observation of each row, with a feature for each parameter.
func (d *discrepancy) gradientSums(ctx context.Context, theta []float64) (vector.Matrix, error) {
	if !d.kernel.split {
		s, err := d.secondAt(ctx, theta)
		return s.gradients, err
	}
	return d.gradients.get(theta, func() (vector.Matrix, error) {
		gradients := codegen.NewBlock(len(theta), d.rows().N)
		phi, err := d.featuresAt(ctx, theta)
		if err != nil {
			return gradients, err
		}
		// Most columns of J may be 0, so a pass over the pairs waits for a batch's worth of those that are not.
		var slopes []slope
		return gradients, d.eachBatch(ctx, d.phi, d.layout.Values(theta), func(first int, J vector.Matrix) error {
			for k, column := range codegen.RowsOf(J) {
				if !isZero(column) {
					slopes = append(slopes, slope{k % phi.Rows, first + k/phi.Rows, slices.Clone(column)})
				}
			}
			if first+J.Rows/phi.Rows < len(theta) && len(slopes)*J.Cols < batchSize/2 {
				return nil
			}
			defer func() { slopes = nil }()
			return d.pairing.addGradients(ctx, phi, slopes, codegen.RowsOf(gradients))
		})
	})
}

// RowGradients returns twice the mean of ∇k⁰ over each point's partners. A new point pairs with every observation.
func (d *discrepancy) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	first, factor := 0, 2*d.pairing.count/d.divisor()
	if points != nil {
		first, factor = d.given.N, 2/d.given.Count()
		d = d.joined(*points)
	}
	sums, err := d.gradientSums(ctx, theta)
	if err != nil {
		return nil, err
	}
	columns := codegen.RowsOf(sums)
	if d.blocks != nil {
		columns = d.blocks.byRow(columns, d.given)
	}
	g := mat.NewDense(d.given.N-first, len(theta), nil)
	for k, column := range columns {
		g.SetCol(k, column[first:])
	}
	g.Scale(factor, g)
	return g, nil
}

// joined returns the objective on d's rows followed by the points, which have no weight and so are nobody's partner.
func (d *discrepancy) joined(points objective.Sample) *discrepancy {
	const manyPoints = 1000 // for which all pairs in linear time beat the exact pairs with the points
	own, weights := d.given, d.given.Weights()
	if weights == nil {
		weights = slices.Repeat([]float64{1}, own.N)
	}
	both := objective.Sample{Rows: codegen.Rows{N: own.N + points.N, Columns: map[string][][]float64{}}}
	for name, columns := range own.Columns {
		for k := 0; k < len(columns) && points.Columns[name] != nil; k++ {
			both.Columns[name] = append(both.Columns[name], slices.Concat(columns[k], points.Columns[name][k]))
		}
	}
	both.Columns[objective.Weight.Name] = [][]float64{slices.Concat(weights, make([]float64, points.N))}
	joined := &discrepancy{model: d.model, given: both, pairing: allPairs(d.kernel, both, false)}
	if d.kernel.space == nil || points.N < manyPoints {
		joined.pairing.newPlan = func(context.Context) (*pairs.Plan, error) {
			return pairs.Between(d.kernel.place(both.Rows), own.N), nil
		}
	}
	return joined
}

func (d *discrepancy) Spread(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	sums, err := d.gradientSums(ctx, theta)
	if err != nil {
		return nil, err
	}
	factor := 2 * d.pairing.count / d.divisor()
	weighted := d.pairing.weighted(sums)
	if d.blocks != nil {
		sums, factor = d.blocks.totals(weighted), factor/2 // a block's total has each pair twice
		weighted = sums
	}
	spread := mat.NewDense(len(theta), len(theta), nil)
	backend.MulAddNT(vector.View(spread), weighted, sums)
	spread.Scale(factor*factor/d.pairing.count, spread)
	return objective.Symmetrise(spread), nil
}
