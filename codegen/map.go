package codegen

import (
	"context"
	"sync"

	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/internal/hugepage"
	"msd/internal/parallel"
	"msd/symbolic"
)

// A Map computes formulas in every row. It is safe for concurrent use.
type Map struct {
	// Width is the number of output columns: every entry of every tensor, in order.
	Width   int
	program *program

	shortcut *shortcut // which the program takes, if not nil
	whole    func() (*Map, error)
}

// CompileMap compiles the tensors, which may not contain a Total.
func CompileMap(outputs ...symbolic.Tensor) (*Map, error) {
	short := findShortcut(outputs)
	if short == nil {
		return compileMap(outputs)
	}
	m, err := compileMap(short.outputs)
	m.shortcut, m.whole = short, sync.OnceValues(func() (*Map, error) { return compileMap(outputs) })
	return m, err
}

func compileMap(outputs []symbolic.Tensor) (m *Map, err error) {
	m = &Map{}
	m.program, err = compile(outputs, func(b *vector.Builder, s *Scalarizer) {
		for _, t := range outputs {
			for _, value := range s.Entries(t) {
				b.Store(m.Width, value)
				m.Width++
				s.spend(1)
				s.work++
			}
		}
	})
	return m, err
}

// Run returns the output columns for all rows, computed on all cores.
func (m *Map) Run(ctx context.Context, values symbolic.Values, rows Rows) ([][]float64, error) {
	out := NewColumns(m.Width, rows.N)
	return out, m.Bind(values).RunAll(ctx, rows, out)
}

// NewColumns allocates width columns of n rows.
func NewColumns(width, n int) [][]float64 { return RowsOf(NewBlock(width, n)) }

// NewBlock allocates a matrix with a row for each of width columns of n rows.
func NewBlock(width, n int) vector.Matrix {
	stride := n/8*8 | 8 // whole cache lines, and an odd number of them, so that columns do not compete for cache sets
	if stride < n {
		stride += 16
	}
	return vector.Matrix{Data: hugepage.Make(width * stride), Rows: width, Cols: n, Stride: stride}
}

// NewDense is mat.NewDense for a matrix that may be large.
func NewDense(rows, columns int) *mat.Dense {
	return mat.NewDense(rows, columns, hugepage.Make(rows*columns))
}

// RowsOf returns the rows of m, which share its storage.
func RowsOf(m vector.Matrix) [][]float64 {
	rows := make([][]float64, m.Rows)
	for k := range rows {
		rows[k] = m.Data[k*m.Stride:][:m.Cols:m.Cols]
	}
	return rows
}

// A BoundMap is a Map at fixed values of the variables that do not change from row to row.
// It is safe for concurrent use.
type BoundMap struct {
	*Map
	uniforms []float64
}

// Bind does the work that all rows share.
func (m *Map) Bind(values symbolic.Values) BoundMap {
	if m.shortcut.misses(values) {
		if whole, err := m.whole(); err == nil { // If it is too large, the shortcut is the best there is.
			m = whole
		}
	}
	return BoundMap{m, m.program.uniforms(values)}
}

// RunRange computes rows from, ..., to-1 on the calling goroutine, into the start of each column of out.
func (m BoundMap) RunRange(rows Rows, from, to int, out [][]float64) {
	m.program.run(rows, from, to, m.uniforms, out, nil)
}

// RunAll computes all rows into out, on all cores.
func (m BoundMap) RunAll(ctx context.Context, rows Rows, out [][]float64) error {
	bounds := Chunks(rows.N, m.program.cost, 256)
	return parallel.For(ctx, len(bounds)-1, func(k int) error {
		part := make([][]float64, len(out))
		for c, column := range out {
			part[c] = column[bounds[k]:]
		}
		m.RunRange(rows, bounds[k], bounds[k+1], part)
		return nil
	})
}
