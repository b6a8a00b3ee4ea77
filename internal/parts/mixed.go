package parts

// Pairs within parts stand for all pairs only if each part is like a random draw from all the rows. Otherwise the gradient
// is biased by the square of the parts' differences. Those are measured on all the rows, by an analysis of variance of
// bounded features: of each column, and of random sums of columns, which show how the columns go together. A difference
// that this misses is of the order of a part's own noise, and its square is far below a standard error.

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/codegen"
	"msd/diag"
	"msd/runtime/objective"
)

const (
	randomSums = 16
	// falseAlarm is the chance of refusing parts that are random, if the features' means are normal.
	falseAlarm = 1e-9
	// quantiles of the pilot turn a column into ranks, which have no units and no outliers.
	quantiles = 64
)

// Mixed makes each part one batch from now on, and refuses parts that are not like random draws from all the rows.
func (s *Source) Mixed(ctx context.Context) error {
	if s.whole {
		return nil
	}
	s.whole = true
	features := newFeatures(s.survey.Pilot.Rows)
	counts := make(codegen.Sums, 2) // of rows and of parts
	totals, squares, between := make(codegen.Sums, features.size), make(codegen.Sums, features.size), make(codegen.Sums, features.size)
	err := s.Batches(codegen.Tallying(ctx, &counts, &totals, &squares, &between), func(rows codegen.Rows) error {
		n := float64(rows.N)
		counts.Merge([]float64{n, 1})
		features.each(rows, func(k int, values []float64) {
			total := floats.Sum(values)
			totals[k] += total
			squares[k] += floats.Dot(values, values)
			between[k] += total * total / n
		})
		return nil
	})
	if err != nil {
		s.whole = false
		return err
	}
	const constant = 1e-9 // a variance that is only rounding
	n, null := counts[0], distuv.ChiSquared{K: counts[1] - 1}
	for k, total := range totals {
		variance := (squares[k] - total*total/n) / n
		if null.K > 0 && variance > constant && null.Survival(max(0, between[k]-total*total/n)/variance) < falseAlarm/float64(features.size) {
			return diag.Errorf("%w, as they do when the rows are sorted, and a kernel method pairs rows only within a part, which would bias it: "+
				"deal the rows into parts at random, or use %v", ErrUnmixed, diag.Set("method", "dsm"))
		}
	}
	return nil
}

// ErrUnmixed is wrapped by the refusal of Mixed.
var ErrUnmixed = errors.New("the parts differ from one another by more than chance")

// features are the cosine and the sine of each column's rank, and of each random sum of the ranks.
type features struct {
	names []string
	cuts  [][]float64 // the quantiles of each column
	size  int
}

func newFeatures(pilot codegen.Rows) features {
	f := features{names: slices.Sorted(maps.Keys(pilot.Columns))}
	for _, column := range f.columns(objective.Sample{Rows: pilot}.Subsample(quantiles, 0).Rows) {
		f.cuts = append(f.cuts, slices.Sorted(slices.Values(column)))
	}
	f.size = 2 * (len(f.cuts) + randomSums)
	return f
}

func (f features) columns(rows codegen.Rows) (columns [][]float64) {
	for _, name := range f.names {
		columns = append(columns, rows.Columns[name]...)
	}
	return columns
}

func (f features) each(rows codegen.Rows, use func(k int, values []float64)) {
	random, sums := rand.New(rand.NewPCG(0, 0)), codegen.NewColumns(randomSums, rows.N)
	angles, sines, cosines, k := make([]float64, rows.N), make([]float64, rows.N), make([]float64, rows.N), 0
	waves := func(angles []float64) {
		for row, angle := range angles {
			sines[row], cosines[row] = math.Sincos(angle)
		}
		use(k, sines)
		use(k+1, cosines)
		k += 2
	}
	for c, column := range f.columns(rows) {
		for row, x := range column {
			rank, _ := slices.BinarySearch(f.cuts[c], x)
			angles[row] = 1.5 * math.Pi * float64(rank) / float64(len(f.cuts[c])) // under a turn, so that the ends differ
		}
		waves(angles)
		for _, sum := range sums {
			floats.AddScaled(sum, random.NormFloat64()/math.Sqrt(float64(len(f.cuts))), angles)
		}
	}
	for _, sum := range sums {
		waves(sum)
	}
}
