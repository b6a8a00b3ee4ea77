package symbolic

import (
	"slices"
	"sync/atomic"
)

// An Index runs over Size positions, starting from Offset, or else Through a table. Positions count from 0.
// Indices that came from one call of NewIndex move together.
type Index struct {
	id           int // 0 for a fixed position; axis + 1 inside a Node; otherwise unique
	Size, Offset int
	table        *lookup
}

const maxAxes = 1 << 10

var indexCount atomic.Int64

// NewIndex returns a new index over size positions.
func NewIndex(size int) Index { return Index{id: maxAxes + int(indexCount.Add(1)), Size: size} }

// NewIndices returns a new index for each axis of shape.
func NewIndices(shape []int) []Index {
	at := make([]Index, len(shape))
	for k, size := range shape {
		at[k] = NewIndex(size)
	}
	return at
}

// Position returns the index that is fixed at k.
func Position(k int) Index { return Index{Size: 1, Offset: k} }

// Shift returns i + by.
func (i Index) Shift(by int) Index {
	i.Offset += by
	return i
}

// Fixed reports whether i is a Position.
func (i Index) Fixed() bool { return i.id == 0 }

// Base returns i without its shift and its table, so that indices that move together compare equal.
func (i Index) Base() Index { return Index{id: i.id, Size: i.Size} }

// Axis tells, for an index in a Node's Args, which axis of that Node it follows.
// The indices that the Node binds are numbered after its axes.
func (i Index) Axis() int { return i.id - 1 }

// Value returns the position of an index in a Node's Args, given the Node's own positions.
func (i Index) Value(positions []int) int {
	if i.Fixed() {
		return i.Offset
	}
	return i.Turn(positions[i.Axis()])
}

// Elements returns the number of entries in a tensor of the given shape.
func Elements(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// Positions yields every position in shape, row by row, in one reused slice.
func Positions(shape []int) func(yield func([]int) bool) {
	return func(yield func([]int) bool) {
		at := make([]int, len(shape))
		for range Elements(shape) {
			if !yield(at) {
				return
			}
			advance(at, shape)
		}
	}
}

func advance(at, shape []int) {
	for k := len(at) - 1; k >= 0; k-- {
		if at[k]++; at[k] < shape[k] {
			return
		}
		at[k] = 0
	}
}

// axes returns the indices by which a Node's Args refer to its axes.
func axes(shape []int) []Index {
	at := make([]Index, len(shape))
	for k, size := range shape {
		at[k] = Index{id: k + 1, Size: size}
	}
	return at
}

func sizes(at []Index) []int {
	shape := make([]int, len(at))
	for k, i := range at {
		shape[k] = i.Size
	}
	return shape
}

func find(at []Index, i Index) int {
	return slices.IndexFunc(at, func(j Index) bool { return j.id == i.id })
}

// Union appends to set the moving indices of at that it lacks.
func Union(set, at []Index) []Index {
	for _, i := range at {
		if !i.Fixed() && find(set, i) < 0 {
			set = append(set, i.Base())
		}
	}
	return set
}

// without returns the moving indices of at that are not in drop.
func without(at, drop []Index) []Index {
	return slices.DeleteFunc(Union(nil, at), func(i Index) bool { return find(drop, i) >= 0 })
}

func repeats(at []Index) bool {
	for k, i := range at {
		if !i.Fixed() && find(at[:k], i) >= 0 {
			return true
		}
	}
	return false
}

// rename returns at with each index of from replaced by its partner in to.
func rename(at, from, to []Index) []Index {
	renamed := slices.Clone(at)
	for k, i := range at {
		if p := find(from, i); p >= 0 && !i.Fixed() {
			renamed[k] = i.after(to[p])
		}
	}
	return renamed
}
