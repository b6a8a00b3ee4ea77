package codegen

import (
	"context"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/internal/parallel"
)

// A Gram is the sum, over the rows and over its terms, of f fᵀ.
type Gram []GramTerm

// A GramTerm makes f from a Map's output: the listed Columns, times the column Scale.
type GramTerm struct {
	Columns []int
	Scale   int
}

// Grams accumulates Gram matrices of a Map's output, a slab of rows at a time.
type Grams struct {
	features BoundMap
	grams    []Gram
	backend  vector.Backend
	partial  [][]vector.Matrix // by Gram and by part of the slab
	slab     [][]float64
	partRows int
	tiles    pool[*scaler]
}

// tileRows is the inner dimension of each product.
const tileRows = 512

// scalerWidth is how many columns one call of a scaler's kernel takes, so that one kernel serves Grams of every size.
const scalerWidth = 4

// A scaler fills a tile with the scaled columns of a term.
type scaler struct {
	tile   vector.Matrix
	out    [][]float64
	in     [scalerWidth + 1][]float64
	runner *vector.Runner
}

// fill returns the term's f for rows from, ..., to-1 of the slab, as a matrix with a row for each column.
func (s *scaler) fill(slab [][]float64, term GramTerm, from, to int) vector.Matrix {
	s.in[scalerWidth] = slab[term.Scale][from:to]
	for first := 0; first < len(term.Columns); first += scalerWidth {
		for k := range scalerWidth {
			s.in[k] = slab[term.Columns[min(first+k, len(term.Columns)-1)]][from:to]
		}
		s.runner.Run(0, to-from, s.in[:], nil, s.out[first:first+scalerWidth], nil)
	}
	return vector.Matrix{Data: s.tile.Data, Rows: len(term.Columns), Cols: to - from, Stride: s.tile.Stride}
}

// NewGrams returns sums over no rows.
func NewGrams(features BoundMap, grams []Gram) (*Grams, error) {
	g := &Grams{features: features, grams: grams, backend: features.program.backend}
	widest, entries := 0, 1
	for _, gram := range grams {
		k := len(gram[0].Columns)
		widest, entries = max(widest, k), entries+k*k
	}
	kernel, err := scalerKernel(g.backend)
	if err != nil {
		return nil, err
	}
	// A part of the slab fits a core's cache. Few Grams need many parts to keep the cores busy.
	g.partRows = max(8, (1<<16)/features.Width, min(512, (1<<20)/features.Width)) / 8 * 8
	parts := max(1, min(16/max(1, len(grams)), (1<<23)/entries))
	g.partial = make([][]vector.Matrix, len(grams))
	for k := range grams {
		g.partial[k] = make([]vector.Matrix, parts)
	}
	g.tiles.fresh = func() *scaler {
		tile := NewBlock(widest+scalerWidth, tileRows)
		return &scaler{tile: tile, out: RowsOf(tile), runner: kernel.NewRunner()}
	}
	return g, nil
}

// scalerKernels holds the kernel of each back end, since compiling one costs more than a small sum.
var scalerKernels sync.Map

// scalerKernel returns the kernel that multiplies scalerWidth columns by one more.
func scalerKernel(backend vector.Backend) (*vector.Kernel, error) {
	if kernel, ok := scalerKernels.Load(backend); ok {
		return kernel.(*vector.Kernel), nil
	}
	b := vector.NewBuilder()
	for k := range scalerWidth {
		b.Store(k, b.Mul(b.Column(k), b.Column(scalerWidth)))
	}
	kernel, err := b.Compile(backend)
	if err == nil {
		scalerKernels.Store(backend, kernel)
	}
	return kernel, err
}

// Add adds the rows to the sums.
func (g *Grams) Add(ctx context.Context, rows Rows) error {
	if len(g.grams) == 0 {
		return nil
	}
	size := min(rows.N, g.partRows*len(g.partial[0]))
	if g.slab == nil || len(g.slab[0]) < size {
		g.slab = NewColumns(g.features.Width, size)
	}
	for from := 0; from < rows.N; from += size {
		slab := rows.Slice(from, min(rows.N, from+size))
		if err := g.features.RunAll(ctx, slab, g.slab); err != nil {
			return err
		}
		parts := (slab.N + g.partRows - 1) / g.partRows
		err := parallel.For(ctx, len(g.grams)*parts, func(job int) error {
			part := job % parts
			g.addPart(job/parts, part, min(slab.N, (part+1)*g.partRows))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Grams) addPart(gram, part, end int) {
	sum, k := &g.partial[gram][part], len(g.grams[gram][0].Columns)
	if sum.Data == nil {
		*sum = NewBlock(k, k)
	}
	tile := g.tiles.get()
	defer g.tiles.put(tile)
	for _, term := range g.grams[gram] {
		for from := part * g.partRows; from < end; from += tileRows {
			g.backend.GramAdd(*sum, tile.fill(g.slab, term, from, min(end, from+tileRows)))
		}
	}
}

// Matrices returns each sum in full, multiplied by scale. The Grams are then spent.
func (g *Grams) Matrices(scale float64) []*mat.Dense {
	matrices := make([]*mat.Dense, len(g.grams))
	for m, parts := range g.partial {
		k := len(g.grams[m][0].Columns)
		full := make([]float64, k*k)
		for r := range k {
			row := full[r*k:][:r+1]
			for _, part := range parts {
				if part.Data != nil {
					floats.Add(row, part.Row(r)[:r+1])
				}
			}
			floats.Scale(scale, row)
		}
		vector.Matrix{Data: full, Rows: k, Cols: k, Stride: k}.Mirror()
		matrices[m], g.partial[m] = mat.NewDense(k, k, full), nil
	}
	return matrices
}
