package validity

import (
	"context"
	"fmt"
	"math"

	"msd/codegen"
	"msd/diag"
	"msd/internal/parallel"
	"msd/lang"
)

// Admit refuses the first row of the data or of a covariate that lies outside its domain or a fixed support, and
// normalises rows in place where the domain does so. It reports whether any observation lies
// exactly on the boundary. Place names a row, counted from 0.
func Admit(ctx context.Context, model *lang.Model, rows codegen.Rows, place func(row int) string) (onBoundary bool, err error) {
	if err := AdmitCovariates(ctx, model, rows, place); err != nil {
		return false, err
	}
	onBoundary, err = admitVariable(ctx, model.Data, rows, place)
	if err != nil {
		return false, err
	}
	return onBoundary, admitToSupport(ctx, model, rows, place)
}

// AdmitCovariates is Admit for rows that need have no observations.
func AdmitCovariates(ctx context.Context, model *lang.Model, rows codegen.Rows, place func(row int) string) error {
	for _, v := range model.Given {
		if _, err := admitVariable(ctx, v, rows, place); err != nil {
			return err
		}
	}
	return nil
}

// An admission is the outcome for a range of rows.
type admission struct {
	onBoundary bool
	row        int   // the first one refused
	reason     error // nil if none is
}

func admitVariable(ctx context.Context, v lang.Variable, rows codegen.Rows, place func(int) string) (onBoundary bool, err error) {
	if rows.N == 0 || v.Space.Admit == nil && !v.Space.HasFaces() {
		return false, nil
	}
	const costPerEntry, maxChunks = 8, 256
	bounds := codegen.Chunks(rows.N, costPerEntry*v.Size(), maxChunks)
	outcomes := make([]admission, len(bounds)-1)
	if err := parallel.For(ctx, len(outcomes), func(k int) error {
		outcomes[k] = admitRange(v, rows.Columns[v.Name], bounds[k], bounds[k+1])
		return nil
	}); err != nil {
		return false, err
	}
	for _, outcome := range outcomes {
		if outcome.reason != nil {
			return false, fmt.Errorf("%s: %w", place(outcome.row), outcome.reason)
		}
		onBoundary = onBoundary || outcome.onBoundary
	}
	return onBoundary, nil
}

// admitRange looks at rows from, ..., to-1. Each refusal lowers to, so the first row's stands.
func admitRange(v lang.Variable, columns [][]float64, from, to int) (a admission) {
	space, row := v.Space, make([]float64, len(columns))
	for r := from; space.Admit != nil && r < to; r++ {
		readRow(row, columns, r)
		if err := space.Admit(row); err != nil {
			a.row, to = r, r
			a.reason = fmt.Errorf("%s is outside the domain %s: %w", describe(v.Var, readRow(row, columns, r)), space.Name, err)
			break
		}
		writeRow(columns, r, row)
	}
	for k, column := range columns {
		space := v.Space.Along(k)
		low, high := space.Low, space.High
		for r, x := range column[from:to] {
			if low < x && x < high && !space.Discrete {
				continue
			}
			if !space.Holds(x) {
				a.row, to = from+r, from+r
				a.reason = diag.Errorf("%s = %v is outside the domain %s, which holds %s: correct the row, leave it out with %v, or declare another domain",
					entryName(v.Var, k), x, space.Name, extent(space), diag.Option("where"))
				break
			}
			a.onBoundary = !space.Discrete
		}
	}
	return a
}

func extent(space lang.Space) string {
	switch {
	case space.Discrete && space.Levels() == 2:
		return fmt.Sprintf("only %v and %v", space.Low, space.High)
	case space.Discrete:
		step := space.Spacing()
		space.Discrete = false
		return fmt.Sprintf("%s in steps of %v", extent(space), step)
	case math.IsInf(space.High, 1):
		return fmt.Sprintf("numbers from %v up", space.Low)
	case math.IsInf(space.Low, -1):
		return fmt.Sprintf("numbers up to %v", space.High)
	}
	return fmt.Sprintf("numbers from %v to %v", space.Low, space.High)
}

func readRow(row []float64, columns [][]float64, r int) []float64 {
	for k, column := range columns {
		row[k] = column[r]
	}
	return row
}

func writeRow(columns [][]float64, r int, row []float64) {
	for k, column := range columns {
		column[r] = row[k]
	}
}
