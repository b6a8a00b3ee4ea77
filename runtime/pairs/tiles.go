package pairs

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"msd/codegen"
	"msd/codegen/vector"
)

const (
	tileRows   = 96              // a tile of this many rows of a segment stays in the second-level cache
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
	if !f.dear() {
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

// visitTiles applies a scalar kernel to many features at once, as products with tiles of its values.
func (p *Plan) visitTiles(ctx context.Context, f *Form, phi, psi vector.Matrix) error {
	kernel, err := f.diag()
	if err != nil {
		return err
	}
	cache, all := p.cache(f), span{0, phi.Rows}
	return p.run(ctx, func(k int, a, b span) {
		var known, made []vector.Matrix
		if k < len(cache) {
			if tiles := cache[k].Load(); tiles != nil {
				known = *tiles
			}
		}
		scratch := scratchTiles.Get().(*[]float64)
		defer scratchTiles.Put(scratch)
		for t, rows := range cut(a, tileRows) {
			columns := b
			if a == b {
				columns.from = rows.from
			}
			tile := vector.Matrix{Data: *scratch, Rows: rows.size(), Cols: columns.size(), Stride: tileStride}
			if known != nil {
				tile = known[t]
			} else {
				if k < len(cache) {
					tile = codegen.NewBlock(tile.Rows, tile.Cols)
					made = append(made, tile)
				}
				p.fill(kernel, f.points, tile, rows, columns)
			}
			kernel.backend.MulAdd(window(psi, all, columns), window(phi, all, rows), tile)
			kernel.backend.MulAddNT(window(psi, all, rows), window(phi, all, columns), tile)
		}
		if made != nil {
			cache[k].Store(&made)
		}
	})
}

// fill computes a tile. Where rows and columns start together, it keeps only what is above the diagonal.
func (p *Plan) fill(kernel *program, points int, tile vector.Matrix, rows, columns span) {
	runner := kernel.take()
	defer kernel.release(runner)
	left, right, out := make([]float64, points), within(p.points[:points], columns), codegen.RowsOf(tile)
	for r := range out {
		runner.Run(0, tile.Cols, right, gather(left, p.points, rows.from+r), out[r:r+1], nil)
		if rows.from == columns.from {
			clear(out[r][:r+1])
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

// Contract works on the field ξ(i, j) = G(uᵢ, uⱼ) φⱼ, of which it takes the entries l that belong to f's
// first feature variable. Over the pairs i ≠ j of a plan that does not interpolate, it returns
//
//	sums[l][i] = Σⱼ ξₗ(i, j) weights[j]    and    products[l][c][j] = Σᵢ tests[l][c][i] ξₗ(i, j).
//
// For many tests that is far cheaper than to Apply the form to each.
func (p *Plan) Contract(ctx context.Context, f *Form, phi vector.Matrix, weights []float64, tests []vector.Matrix) (sums vector.Matrix, products []vector.Matrix, err error) {
	fields, err := f.fields()
	if err != nil {
		return sums, nil, err
	}
	sums = codegen.NewBlock(fields.outputs, p.rows)
	for _, test := range tests {
		products = append(products, codegen.NewBlock(test.Rows, test.Cols))
	}
	inputs := slices.Concat(p.points[:f.points], codegen.RowsOf(phi), [][]float64{weights})
	lanes := min(max(tileSize/32/fields.outputs/64*64, 64), maxSegment)
	depth := min(max(tileSize/lanes/fields.outputs, 16), tileRows)
	buffers := sync.Pool{New: func() any { return new(codegen.NewBlock(fields.outputs*depth, lanes)) }}

	oneWay := func(a, b span) {
		runner, buffer := fields.take(), buffers.Get().(*vector.Matrix)
		defer fields.release(runner)
		defer buffers.Put(buffer)
		left, sum, out := make([]float64, f.points), make([]float64, fields.outputs), make([][]float64, fields.outputs)
		for _, columns := range cut(b, lanes) {
			right := within(inputs, columns)
			for _, rows := range cut(a, depth) {
				for i := rows.from; i < rows.to; i++ {
					for l := range out {
						out[l], sum[l] = buffer.Data[(l*depth+i-rows.from)*buffer.Stride:], 0
					}
					own := i - columns.from
					if own < 0 || own > columns.size() {
						own = columns.size()
					}
					runner.Run(0, own, right, gather(left, inputs, i), out, sum)
					runner.Run(own+1, columns.size(), right, left, out, sum)
					for l := range out {
						if sums.Data[l*sums.Stride+i] += sum[l]; own < columns.size() {
							out[l][own] = 0
						}
					}
				}
				for l, test := range tests {
					if all := (span{0, test.Rows}); test.Rows > 0 {
						tile := window(*buffer, span{l * depth, l*depth + rows.size()}, span{0, columns.size()})
						fields.backend.MulAdd(window(products[l], all, columns), window(test, all, rows), tile)
					}
				}
			}
		}
	}
	return sums, products, p.run(ctx, func(_ int, a, b span) {
		if oneWay(a, b); a != b {
			oneWay(b, a)
		}
	})
}
