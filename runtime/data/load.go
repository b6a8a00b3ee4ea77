package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/runtime/data/table"
)

// Load reads the files, one after another, into memory. "-" is standard input.
// Later files must have the columns that the first one supplied, in any order.
func Load(ctx context.Context, paths []string, req Request) (*Set, error) {
	r := &reader{req: req}
	if err := r.readFiles(ctx, paths); err != nil {
		return nil, err
	}
	return r.take()
}

// Scan passes the rows that Load would return to yield, in order, a chunk at a
// time, and holds only a few megabytes. All chunks but the last have the same
// number of rows, a power of two that depends on the number of columns alone.
// A chunk is the caller's to keep; its Summary covers the rows read so far.
// An error from yield ends the scan and is returned.
func Scan(ctx context.Context, paths []string, req Request, yield func(*Set) error) (Summary, error) {
	req, err := Settle(ctx, paths, req)
	if err != nil {
		return Summary{}, err
	}
	r := &reader{req: req, yield: func(r *reader) error {
		chunk, err := r.take()
		if err != nil {
			return err
		}
		return yield(chunk)
	}}
	err = r.readFiles(ctx, paths)
	if err == nil && r.store.n > 0 {
		err = r.yield(r)
	}
	return r.summary, err
}

// FromMatrix takes observations from the rows of m, by the rules for a file
// whose header holds names. Without names, columns are col1, col2 and so on.
func FromMatrix(m mat.Matrix, names []string, req Request) (*Set, error) {
	if m == nil {
		return nil, errors.New("the matrix is nil")
	}
	t, err := matrixTable(m, names)
	if err != nil {
		return nil, err
	}
	return fromTable(context.Background(), t, req)
}

func fromTable(ctx context.Context, t *table.Table, req Request) (*Set, error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	r := &reader{req: req}
	if err := r.readTable(ctx, t); err != nil {
		return nil, err
	}
	if err := r.checkRows(); err != nil {
		return nil, err
	}
	return r.take()
}

// Columns returns the names of a file's columns, reading only its first rows, as the request says to.
func Columns(ctx context.Context, path string, req Request) ([]string, error) {
	t, err := req.open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	return namesOf(t, allColumns(t)), nil
}

// Rereadable reports whether the files can be read more than once, which
// standard input and pipes cannot.
func Rereadable(paths []string) bool {
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == "-" || err == nil && !info.Mode().IsRegular() {
			return false
		}
	}
	return true
}

// collectAfter is how many runs of formulas may pass between collections.
const collectAfter = 1 << 21

// A reader takes the rows of successive tables into a store.
type reader struct {
	req     Request
	yield   func(*reader) error // uses a full store; nil to keep all rows
	choice  *choice             // made on the first table that has rows
	store   store
	summary Summary
	weights weightSums
	leftOut []int
}

func (r *reader) readFiles(ctx context.Context, paths []string) error {
	if err := r.req.validate(); err != nil {
		return err
	}
	if len(paths) == 0 {
		return errors.New("no data file was named")
	}
	for _, path := range paths {
		t, err := r.req.open(ctx, path)
		if err != nil {
			return err
		}
		r.summary.Files = append(r.summary.Files, t.Name)
		err = r.readTable(ctx, t)
		t.Close()
		if err != nil {
			return err
		}
	}
	return r.checkRows()
}

func (r *reader) readTable(ctx context.Context, t *table.Table) error {
	r.summary.note(t.Name, t.Notes...)
	r.summary.Skipped.add(Skipped{Blank: t.Skipped.Blank, Comment: t.Skipped.Comment})
	if t.NoRows {
		return nil
	}
	if r.choice == nil {
		if err := r.choose(t); err != nil {
			return err
		}
	}
	p, err := r.choice.plan(t, r.req)
	if err != nil {
		return err
	}
	if r.yield == nil {
		if err := r.store.expect(p); err != nil {
			return err
		}
	}
	blank, evaluated, totals := r.summary.Skipped.Blank, 0, checkTotals(p)
	err = p.run(ctx, func(b *batch) error {
		// Formulas leave garbage, which the collector would let grow as large as the data.
		evaluated += b.runs
		if evaluated > collectAfter && r.yield == nil {
			runtime.GC()
			evaluated = 0
		}
		r.summary.Skipped.add(b.skipped)
		if r.req.ForPrediction {
			r.listLeftOut(b)
		}
		r.weights.sum += b.weights.sum
		r.weights.squares += b.weights.squares
		if b.block.Cell != nil && !r.req.KeepSummaries {
			if err := totals(b); err != nil {
				return err
			}
		}
		return r.keep(t, b)
	})
	if len(t.Columns) == 1 && r.summary.Skipped.Blank > blank {
		r.summary.note(t.Name, "in a file of one column, a blank line may have been a missing value")
	}
	return err
}

func (r *reader) choose(t *table.Table) (err error) {
	if r.choice, err = choose(t, r.req); err != nil {
		return err
	}
	r.summary.Where, r.summary.Weights = r.req.Where, r.req.Weights
	r.summary.SamplingWeights, r.summary.Cluster = r.req.SamplingWeights, r.req.Cluster
	r.summary.note(t.Name, r.choice.notes...)
	return nil
}

// keep stores a batch, and yields each chunk that it completes.
func (r *reader) keep(t *table.Table, b *batch) error {
	if r.yield == nil {
		r.summary.Rows += b.n
		return r.store.add(t, b, 0, b.n)
	}
	chunk := chunkRows(len(b.columns))
	for from := 0; from < b.n; {
		if r.store.n == 0 {
			r.store.reserve(len(b.columns), chunk)
		}
		to := min(b.n, from+chunk-r.store.n)
		r.summary.Rows += to - from
		err := r.store.add(t, b, from, to)
		if err == nil && r.store.n == chunk {
			err = r.yield(r)
			r.store = store{}
		}
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

// chunkRows is a power of two that keeps a chunk to a few megabytes.
func chunkRows(columns int) int {
	const log2Rows, log2Numbers = 16, 21 // at most
	return 1 << min(log2Rows, max(0, log2Numbers-bits.Len(uint(columns-1))))
}

func (r *reader) checkRows() error {
	s := r.summary
	if s.Rows > 0 || r.req.part {
		return nil
	}
	files := cmp.Or(abridge(s.Files, shownFiles), "the table")
	if s.Skipped.NoLag > 0 {
		return diag.Errorf("no rows of %s are left after skipping %s. A lag never reaches across a row that is left out, "+
			"so if several series are interleaved, name them with %v", files, s.Skipped, clusterOption)
	}
	if s.Skipped.Filtered+s.Skipped.Missing+s.Skipped.ZeroWeight > 0 {
		return fmt.Errorf("no rows of %s are left after skipping %s", files, s.Skipped)
	}
	return fmt.Errorf("there are no rows of data in %s", files)
}
