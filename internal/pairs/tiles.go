package pairs

import (
	"context"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
)

const (
	tileRows   = 96              // a tile of this many rows of a segment stays in the second-level cache
	panelRows  = 36              // and so do this many features beside it
	tileStride = maxSegment + 8  // an odd number of cache lines
	tileSize   = 1 << 16         // the numbers in a scratch tile
	cacheSize  = (768 << 20) / 8 // the most numbers that a plan keeps for one kernel
	dearCost   = 48              // past this many operations, reading a value from memory beats computing it
)

var scratchTiles = sync.Pool{New: func() any { return new(vector.Aligned(tileSize)) }}

func (f *Form) dear() bool { return f.cost() > dearCost }

// A tileCache keeps the kernel's values for the plan's first jobs, once they have been wanted twice.
type tileCache struct {
	passes atomic.Int64
	tiles  []atomic.Pointer[[]vector.Matrix]
}

func (p *Plan) cache(f *Form) []atomic.Pointer[[]vector.Matrix] {
	if f.width > 1 || !f.dear() {
		return nil
	}
	found, ok := p.caches.Load(f)
	if !ok {
		jobs := 0
		for room := cacheSize; jobs < p.jobs && room > 0; jobs++ {
			if j, ok := p.job(jobs); ok {
				room -= p.segments[j.segment[0]].size() * (p.segments[j.segment[1]].size() + 16)
			}
		}
		found, _ = p.caches.LoadOrStore(f, &tileCache{tiles: make([]atomic.Pointer[[]vector.Matrix], jobs)})
	}
	if c := found.(*tileCache); c.passes.Add(1) > 1 {
		return c.tiles
	}
	return nil
}

// Multiply applies each kernel of a form from NewKernels to its own matrix of features, in one pass.
// So many of the first kernel's first features are skewed, as by ApplySkewed. The plan must not interpolate.
func (p *Plan) Multiply(ctx context.Context, kernels *Form, phi []vector.Matrix, skewed int) ([]vector.Matrix, error) {
	psi := make([]vector.Matrix, len(phi))
	for k, m := range phi {
		psi[k] = codegen.NewBlock(m.Rows, m.Cols)
	}
	err := p.visitTiles(ctx, kernels, phi, psi, skewed)
	floats.Scale(2, psi[0].Data[:skewed*psi[0].Stride])
	return psi, err
}

// visitTiles applies scalar kernels to many features at once, as products with tiles of their values.
// In the skewed features, each pair adds to only one of its rows.
func (p *Plan) visitTiles(ctx context.Context, f *Form, phi, psi []vector.Matrix, skewed int) error {
	kernels, err := f.diag()
	if err != nil {
		return err
	}
	cache, panels := p.cache(f), make([][]span, len(phi))
	for k, m := range phi {
		panels[k] = cut(span{0, m.Rows}, panelRows)
	}
	return p.run(ctx, func(job int, a, b span) {
		var known, made []vector.Matrix
		if job < len(cache) {
			if tiles := cache[job].Load(); tiles != nil {
				known = *tiles
			}
		}
		scratch := scratchTiles.Get().(*[]float64)
		defer scratchTiles.Put(scratch)
		for t, rows := range cut(a, tileRows/kernels.outputs) {
			columns := b
			if a == b {
				columns.from = rows.from
			}
			tiles := vector.Matrix{Data: *scratch, Rows: kernels.outputs * rows.size(), Cols: columns.size(), Stride: tileStride}
			if known != nil {
				tiles = known[t]
			} else {
				if job < len(cache) {
					tiles = codegen.NewBlock(tiles.Rows, tiles.Cols)
					made = append(made, tiles)
				}
				fill(kernels, p.points[:f.points], tiles, rows, columns)
			}
			for k, output := range kernels.outputOf {
				tile := window(tiles, span{output * rows.size(), (output + 1) * rows.size()}, span{0, tiles.Cols})
				for _, some := range panels[k] {
					kernels.backend.MulAdd(window(psi[k], some, columns), window(phi[k], some, rows), tile)
					if k == 0 {
						some.from = max(some.from, skewed)
					}
					if some.size() > 0 {
						kernels.backend.MulAddNT(window(psi[k], some, rows), window(phi[k], some, columns), tile)
					}
				}
			}
		}
		if made != nil {
			cache[job].Store(&made)
		}
	})
}

// fill computes a tile for each output, one below another. Where rows and columns
// start together, it keeps only what is above the diagonal.
func fill(kernels *program, points [][]float64, tiles vector.Matrix, rows, columns span) {
	runner := kernels.take()
	defer kernels.release(runner)
	left, right, out := make([]float64, len(points)), within(points, columns), make([][]float64, kernels.outputs)
	for r := range rows.size() {
		for k := range out {
			out[k] = tiles.Data[(k*rows.size()+r)*tiles.Stride:]
		}
		runner.Run(0, tiles.Cols, right, gather(left, points, rows.from+r), out, nil)
		for k := 0; k < len(out) && rows.from == columns.from; k++ {
			clear(out[k][:r+1])
		}
	}
}

// within returns a span of each column.
func within(columns [][]float64, s span) [][]float64 {
	parts := make([][]float64, len(columns))
	for k, column := range columns {
		parts[k] = column[s.from:s.to]
	}
	return parts
}
