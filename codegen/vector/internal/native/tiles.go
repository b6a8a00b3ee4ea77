package native

import (
	"math/bits"
	"unsafe"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/execute"
	"msd/codegen/vector/internal/ir"
)

// The largest tiles: 24 accumulators, and a general register for each row of A and of B.
const (
	maxTileRows  = 6
	maxTileWidth = 4
)

// Tiles is the machine code for the pieces of a matrix product, each of which keeps its part of C in registers.
type Tiles struct {
	// Product takes up to ProductRows rows and ProductCols columns of C; Dots, up to DotRows and DotCols.
	ProductRows, ProductCols, DotRows, DotCols int

	lanes    int
	code     *execute.Code
	products [maxTileRows][maxTileWidth][2]int // by rows, vectors, and whether the last vector is partial
	dots     [maxTileRows][maxTileWidth]int
}

// Tile is a call of Product or Dots, which trust it to stay within its matrices. Strides are in bytes.
type Tile struct {
	A, B, C                   *float64
	StrideA, StrideB, StrideC int

	depth int // the inner dimension, in bytes
	load  int // 1 to start from C, 0 from zero
	mask  uintptr
}

// CompileTiles emits tiles of every size.
func CompileTiles(target *asm.Target) (*Tiles, error) {
	t := &Tiles{lanes: target.Lanes, ProductRows: maxTileRows, DotRows: maxTileRows, DotCols: maxTileWidth}
	vectors := maxTileWidth
	if target.Vectors < 31 {
		t.ProductRows, vectors, t.DotRows = 4, 3, 3
	}
	t.ProductCols = vectors * target.Lanes
	e := tileEmitter{target.NewAssembler(), target}
	for rows := range t.ProductRows {
		for width := range vectors {
			for i, last := range []asm.Shape{asm.Whole, asm.Partial} {
				t.products[rows][width][i] = len(e.Code())
				e.product(rows+1, width+1, last)
			}
		}
	}
	for rows := range t.DotRows {
		for cols := range t.DotCols {
			t.dots[rows][cols] = len(e.Code())
			e.dots(rows+1, cols+1)
		}
	}
	var err error
	t.code, err = execute.Load(e.Code())
	return t, err
}

// Product sets C = A B, or adds A B to C, where A is rows by depth and B is depth by cols.
func (t *Tiles) Product(tile *Tile, rows, cols, depth int, add bool) {
	tile.depth, tile.load, tile.mask = 8*depth, 0, maskFor(cols)
	if add {
		tile.load = 1
	}
	width := (cols - 1) >> bits.TrailingZeros(uint(t.lanes)) // in vectors, less one
	t.code.Call(t.products[rows-1][width][min(cols&(t.lanes-1), 1)], unsafe.Pointer(tile))
}

// Dots adds A Bᵀ to C, where A is rows by depth and B is cols by depth.
func (t *Tiles) Dots(tile *Tile, rows, cols, depth int) {
	tile.depth, tile.mask = 8*depth, maskFor(depth)
	t.code.Call(t.dots[rows-1][cols-1], unsafe.Pointer(tile))
}

// General registers of a tile.
const (
	inner   = asm.Args + 1 // position along the inner dimension, in bytes
	end     = inner + 1
	rowsOfA = end + 1
	rowsOfB = rowsOfA + maxTileRows
)

type tileEmitter struct {
	asm.Assembler
	target *asm.Target
}

// product adds, for each k, a broadcast entry of each row of A times row k of B.
func (e tileEmitter) product(rows, width int, last asm.Shape) {
	const pointer, stride, masks = rowsOfB, rowsOfB + 1, rowsOfB + 2
	var tile Tile
	vector := func(base asm.Reg, j int) asm.Mem {
		m := asm.Mem{Base: base, Disp: int32(8 * e.target.Lanes * j)}
		if j == width-1 {
			m.Shape = last
		}
		return m
	}
	forEachOfC := func(do func(asm.Vec, asm.Mem)) {
		e.LoadWord(pointer, argument(unsafe.Offsetof(tile.C)))
		e.LoadWord(stride, argument(unsafe.Offsetof(tile.StrideC)))
		for i := range rows {
			for j := range width {
				do(asm.Vec(i*width+j), vector(pointer, j))
			}
			e.Address(pointer, asm.Mem{Base: pointer, Index: stride})
		}
	}
	if last == asm.Partial {
		e.LoadWord(masks, argument(unsafe.Offsetof(tile.mask)))
		e.SetPartial(asm.Mem{Base: masks, Disp: vector(masks, width-1).Disp})
	}
	e.clear(rows * width)
	e.LoadWord(end, argument(unsafe.Offsetof(tile.load)))
	e.While(inner, end, func() {
		forEachOfC(e.Load)
		e.Address(end, asm.Mem{Base: inner})
	})
	e.rowPointers(rowsOfA, rows, unsafe.Offsetof(tile.A), unsafe.Offsetof(tile.StrideA))
	e.LoadWord(pointer, argument(unsafe.Offsetof(tile.B)))
	e.LoadWord(stride, argument(unsafe.Offsetof(tile.StrideB)))
	e.LoadWord(end, argument(unsafe.Offsetof(tile.depth)))
	b, a := asm.Vec(rows*width), asm.Vec(e.target.Vectors)
	e.While(inner, end, func() {
		for j := range width {
			e.Load(b+asm.Vec(j), vector(pointer, j))
		}
		for i := range rows {
			e.Load(a, asm.Mem{Base: rowsOfA + asm.Reg(i), Index: inner, Shape: asm.Broadcast})
			for j := range width {
				e.mulAdd(asm.Vec(i*width+j), a, b+asm.Vec(j))
			}
		}
		e.Address(pointer, asm.Mem{Base: pointer, Index: stride})
		e.Address(inner, asm.Mem{Base: inner, Disp: 8})
	})
	forEachOfC(func(v asm.Vec, m asm.Mem) { e.Store(m, v) })
	e.Return()
}

// dots keeps a vector of partial sums for each entry of C, and adds up their lanes at the end.
func (e tileEmitter) dots(rows, cols int) {
	var tile Tile
	a, b := asm.Vec(rows*cols), asm.Vec(e.target.Vectors)
	advance := func(shape asm.Shape, step int32) {
		for i := range rows {
			e.Load(a+asm.Vec(i), asm.Mem{Base: rowsOfA + asm.Reg(i), Index: inner, Shape: shape})
		}
		for j := range cols {
			e.Load(b, asm.Mem{Base: rowsOfB + asm.Reg(j), Index: inner, Shape: shape})
			for i := range rows {
				e.mulAdd(asm.Vec(i*cols+j), a+asm.Vec(i), b)
			}
		}
		e.Address(inner, asm.Mem{Base: inner, Disp: step})
	}
	e.clear(rows * cols)
	e.rowPointers(rowsOfA, rows, unsafe.Offsetof(tile.A), unsafe.Offsetof(tile.StrideA))
	e.rowPointers(rowsOfB, cols, unsafe.Offsetof(tile.B), unsafe.Offsetof(tile.StrideB))
	depth, size := argument(unsafe.Offsetof(tile.depth)), int32(8*e.target.Lanes)
	e.LoadWord(end, depth)
	e.Address(end, asm.Mem{Base: end, Disp: 1 - size})
	e.While(inner, end, func() { advance(asm.Whole, size) })
	e.LoadWord(end, depth)
	e.While(inner, end, func() {
		e.LoadWord(end, argument(unsafe.Offsetof(tile.mask))) // no other register is left
		e.SetPartial(asm.Mem{Base: end, Index: inner})
		advance(asm.Partial, partialStep(e.target))
		e.LoadWord(end, depth)
	})
	e.rowPointers(rowsOfA, rows, unsafe.Offsetof(tile.C), unsafe.Offsetof(tile.StrideC))
	for i := range rows {
		sums := make([]asm.Vec, cols)
		for j := range sums {
			sums[j] = asm.Vec(i*cols + j)
		}
		e.AddLanes(asm.Mem{Base: rowsOfA + asm.Reg(i)}, sums...)
	}
	e.Return()
}

// clear zeroes the accumulators and inner.
func (e tileEmitter) clear(accumulators int) {
	for v := range accumulators {
		zero(e, asm.Vec(v))
	}
	e.Clear(inner)
}

// rowPointers points count registers at the rows of a matrix. It overwrites end.
func (e tileEmitter) rowPointers(first asm.Reg, count int, start, stride uintptr) {
	e.LoadWord(first, argument(start))
	e.LoadWord(end, argument(stride))
	for r := first + 1; r < first+asm.Reg(count); r++ {
		e.Address(r, asm.Mem{Base: r - 1, Index: end})
	}
}

func (e tileEmitter) mulAdd(sum, x, y asm.Vec) {
	e.Apply(ir.MulAdd, sum, [4]asm.Operand{{Vec: x}, {Vec: y}, {Vec: sum}}, 0)
}
