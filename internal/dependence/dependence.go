// Package dependence turns values of the rows, such as their gradients, into the covariance of their mean.
//
// However the rows were collected, that covariance is a sum of squares of totals of the weighted values:
//
//	independent rows    each row is a total by itself
//	clusters            a total for each of the G clusters, and a factor G / (G - 1)
//	L lags              a total for each window of L + 1 rows, and a factor 1 / (L + 1), which gives Bartlett's weights
//
// Intervals, tests and cross-validation need Groups of rows that are independent of one another: the clusters, or for a
// series blocks so long that little of the dependence crosses their ends.
package dependence

import (
	"context"
	"maps"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
	"msd/runtime/objective"
)

// Values yields all the rows of a sample in order, block by block, with a row of unweighted values for each.
// It may be called several times, and what it yields is only read. Each column must have a weighted mean of 0.
type Values func(ctx context.Context, yield func(rows objective.Sample, values *mat.Dense) error) error

// Held returns values that are in memory.
func Held(rows objective.Sample, values *mat.Dense) Values {
	return func(_ context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		return yield(rows, values)
	}
}

// Less returns the values less their means.
func (v Values) Less(means []float64) Values {
	return func(ctx context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		return v(ctx, func(rows objective.Sample, block *mat.Dense) error {
			centred := mat.DenseCopyOf(block)
			for row := range rows.N {
				floats.Sub(centred.RawRowView(row), means)
			}
			return yield(rows, centred)
		})
	}
}

// Times returns each row of values times a matrix.
func (v Values) Times(a *mat.Dense) Values {
	return func(ctx context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		return v(ctx, func(rows objective.Sample, block *mat.Dense) error { return yield(rows, factor.Product(block, a)) })
	}
}

// blockEntries bounds the matrices of values that are held at once, to 32 MB each.
const blockEntries = 1 << 22

// EachBlock yields a whole sample in blocks for which so many values a row fit in memory. If it is cut, the rows have Numbers.
func EachBlock(ctx context.Context, sample objective.Sample, width int, yield func(objective.Sample) error) error {
	size := max(1, blockEntries/width)
	if sample.Stream == nil && sample.N <= size {
		return yield(sample)
	}
	var next objective.Position
	return sample.Batches(ctx, func(rows codegen.Rows) error {
		for from := 0; from < rows.N; from += size {
			block := next.Number(rows.Slice(from, min(from+size, rows.N)))
			if err := yield(objective.Sample{Rows: block}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Gradients returns those of the rows of an objective's own sample. Their mean is 0 at its minimum.
func Gradients(obj objective.Objective, sample objective.Sample, theta []float64) Values {
	return func(ctx context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		yieldAt := func(rows objective.Sample, points *objective.Sample) error {
			gradients, err := obj.RowGradients(ctx, theta, points)
			if err != nil {
				return err
			}
			return yield(rows, gradients)
		}
		// An objective over pairs holds them all anyway, and would pair a row with itself if that came as a new point.
		if sample.Stream == nil && (obj.Traits().Pairs || sample.N*len(theta) <= blockEntries) {
			return yieldAt(sample, nil)
		}
		if obj.Traits().Pairs { // A stream has pairs only within its batches.
			return sample.Batches(ctx, func(rows codegen.Rows) error {
				batch := objective.Sample{Rows: rows}
				if batch.Observed() < 2 {
					return nil
				}
				return Gradients(obj.On(batch), batch, theta)(ctx, yield)
			})
		}
		return EachBlock(ctx, sample, len(theta), func(block objective.Sample) error { return yieldAt(block, &block) })
	}
}

// CentredGradients returns the Gradients less their mean, for a point that is no minimum.
func CentredGradients(ctx context.Context, obj objective.Objective, sample objective.Sample, theta []float64) (Values, error) {
	mean := make([]float64, len(theta))
	if _, err := obj.Evaluate(ctx, theta, mean); err != nil {
		return nil, err
	}
	if obj.Traits().Pairs { // Each pair is in the gradients of two rows.
		floats.Scale(2, mean)
	}
	return Gradients(obj, sample, theta).Less(mean), nil
}

// A Design says how the rows of a sample were collected.
type Design struct {
	Sample objective.Sample // which holds any weights and clusters
	Lags   int

	blocks int // that a series is cut into; 0 if the rows are no series
}

// New returns the design of a problem's rows. For a series it reads the values, to see how far their dependence reaches.
func New(ctx context.Context, p *objective.Problem, values Values) (Design, error) {
	d := Design{Sample: p.Sample, Lags: p.Lags}
	if p.Lags == 0 {
		return d, nil
	}
	reach, err := chooseLags(ctx, p.Sample.Total(), values)
	if p.Lags == objective.AutoLags {
		d.Lags = reach
	}
	d.blocks = countBlocks(p.Sample.Total(), max(reach, d.Lags))
	return d, err
}

// Independent returns the design of the same rows if none depended on another.
func Independent(sample objective.Sample) Design {
	sample.Columns = maps.Clone(sample.Columns)
	delete(sample.Columns, objective.Cluster.Name)
	return Design{Sample: sample}
}

// Covariance returns that of the weighted mean of the values.
func (d Design) Covariance(ctx context.Context, values Values) (*mat.SymDense, error) {
	var sum *mat.Dense
	var entries codegen.Sums
	scale, err := d.eachTotal(codegen.Tallying(ctx, &entries), values, func(totals *mat.Dense) {
		columns := mat.DenseCopyOf(totals.T())
		if sum == nil {
			sum = mat.NewDense(columns.RawMatrix().Rows, columns.RawMatrix().Rows, nil)
			entries = sum.RawMatrix().Data
		}
		factor.Backend().MulAddNT(vector.View(sum), vector.View(columns), vector.View(columns))
	})
	if err != nil {
		return nil, err
	}
	sum.Scale(scale, sum)
	return objective.Symmetrise(sum), nil
}

// Variances returns the diagonal of the Covariance, at less cost.
func (d Design) Variances(ctx context.Context, values Values) ([]float64, error) {
	var sums codegen.Sums
	scale, err := d.eachTotal(codegen.Tallying(ctx, &sums), values, func(totals *mat.Dense) {
		rows, width := totals.Dims()
		if sums == nil {
			sums = make([]float64, width)
		}
		for row := range rows {
			for k, x := range totals.RawRowView(row) {
				sums[k] += x * x
			}
		}
	})
	floats.Scale(scale, sums)
	return sums, err
}

// eachTotal passes totals to use, a row for each, and returns the factor that makes the sum of their squares a covariance.
func (d Design) eachTotal(ctx context.Context, values Values, use func(totals *mat.Dense)) (scale float64, err error) {
	n := d.Sample.Total()
	switch {
	case d.Sample.Clusters() != nil:
		groups, err := d.Groups(ctx, values)
		if err != nil {
			return 0, err
		}
		use(groups.Totals)
		count := float64(len(groups.Shares))
		return count / (count - 1), nil
	case d.Lags > 0:
		return 1 / (n * n * float64(d.Lags+1)), eachWindow(ctx, values, d.Lags+1, use)
	}
	return 1 / (n * n), values(ctx, func(rows objective.Sample, block *mat.Dense) error {
		totals := scaled(block, rows.SamplingWeights())
		for row, frequency := range rows.Frequencies() { // Its repeats are independent, so their squares add.
			floats.Scale(math.Sqrt(frequency), totals.RawRowView(row))
		}
		use(totals)
		return nil
	})
}

// scaled returns a copy of the values, with each row times its factor unless those are nil.
func scaled(values *mat.Dense, factors []float64) *mat.Dense {
	product := mat.DenseCopyOf(values)
	for row, factor := range factors {
		floats.Scale(factor, product.RawRowView(row))
	}
	return product
}
