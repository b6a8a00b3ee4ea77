package symbolic

import (
	"runtime"
	"slices"
	"sync"
	"weak"
)

// A lookup is the table of positions through which an Index runs. The lowest is 0, and they are not consecutive.
type lookup struct {
	id        ID
	positions []int
	extent    int // one more than the highest
	distinct  int
	turns     func() [][]int // for each position, the turns that lead to it
}

// lookups holds each table in use once, so that equal indices compare equal.
var lookups = struct {
	sync.Mutex
	byID map[ID]weak.Pointer[lookup]
}{byID: map[ID]weak.Pointer[lookup]{}}

func newLookup(positions []int) *lookup {
	id := ID{}
	for _, position := range positions {
		id = id.integer(position)
	}
	lookups.Lock()
	defer lookups.Unlock()
	if known := lookups.byID[id].Value(); known != nil {
		return known
	}
	extent := slices.Max(positions) + 1
	distinct := len(slices.Compact(slices.Sorted(slices.Values(positions))))
	table := &lookup{id, positions, extent, distinct, sync.OnceValue(func() [][]int {
		turns := make([][]int, extent)
		for turn, position := range positions {
			turns[position] = append(turns[position], turn)
		}
		return turns
	})}
	lookups.byID[id] = weak.Make(table)
	runtime.AddCleanup(table, forgetLookup, id)
	return table
}

func forgetLookup(id ID) {
	lookups.Lock()
	defer lookups.Unlock()
	if lookups.byID[id].Value() == nil {
		delete(lookups.byID, id)
	}
}

// Through returns the index that is at positions[k] when i is at k. So x.At(i.Through(positions)) is a gather.
func (i Index) Through(positions []int) Index {
	own, consecutive := make([]int, i.Size), true
	for turn := range own {
		own[turn] = positions[i.Turn(turn)]
		consecutive = consecutive && own[turn] == own[0]+turn
	}
	lowest := slices.Min(own)
	switch {
	case lowest == slices.Max(own):
		return Position(lowest)
	case consecutive:
		return i.Base().Shift(lowest)
	}
	for turn := range own {
		own[turn] -= lowest
	}
	return Index{id: i.id, Size: i.Size, Offset: lowest, table: newLookup(own)}
}

// Gathers reports whether i runs through a table, and not over consecutive positions.
func (i Index) Gathers() bool { return i.table != nil }

// Turn returns the position of i in one of its Size turns.
func (i Index) Turn(turn int) int {
	if i.table != nil {
		turn = i.table.positions[turn]
	}
	return i.Offset + turn
}

// Turns returns the position of i in each turn.
func (i Index) Turns() []int {
	positions := make([]int, i.Size)
	for turn := range positions {
		positions[turn] = i.Turn(turn)
	}
	return positions
}

// end returns one more than the highest position of i.
func (i Index) end() int {
	if i.table != nil {
		return i.Offset + i.table.extent
	}
	return i.Offset + i.Size
}

// turnsAt yields the turns in which i is at the position.
func (i Index) turnsAt(position int, yield func(turn int) bool) bool {
	switch {
	case position < i.Offset || position >= i.end():
		return true
	case i.table == nil:
		return yield(position - i.Offset)
	}
	for _, turn := range i.table.turns()[position-i.Offset] {
		if !yield(turn) {
			return false
		}
	}
	return true
}

// after returns what i becomes when the index that it follows is replaced by j.
func (i Index) after(j Index) Index {
	switch {
	case i.table == nil:
		return j.Shift(i.Offset)
	case j.Fixed():
		return Position(i.Turn(j.Offset))
	case j == j.Base() && j.Size == i.Size:
		i.id = j.id
		return i
	}
	return j.Through(i.table.positions).Shift(i.Offset)
}

// Split returns the indices that run through all of a shape, row by row, as i runs over as many positions.
func (i Index) Split(shape []int) []Index {
	return i.unravel(Index{Size: Elements(shape)}.Turns(), shape)
}

// unravel returns the indices that are at the entry entries[k] of a shape, counted row by row, when i is at k.
func (i Index) unravel(entries, shape []int) []Index {
	at, stride := make([]Index, len(shape)), 1
	for axis, size := range slices.Backward(shape) {
		positions := make([]int, len(entries))
		for k, entry := range entries {
			positions[k] = entry / stride % size
		}
		at[axis], stride = i.Through(positions), stride*size
	}
	return at
}

// A Pick puts Index at Positions[k] when the indices By are at their k-th entry, row by row.
type Pick struct {
	Index     Index
	Positions []int
	By        []Index
}

// Gather returns e with the picks made. Several share one loop, over all their indices, so that a window of a matrix is read as one of a vector is.
func Gather(e Expr, picks ...Pick) Expr {
	var at []Index
	for _, p := range picks {
		at = Union(at, p.By)
	}
	flat := NewIndex(Elements(sizes(at)))
	split := flat.Split(sizes(at))
	from, to := slices.Clone(at), slices.Clone(split)
	for _, p := range picks {
		by, positions := rename(p.By, at, axes(sizes(at))), make([]int, 0, flat.Size)
		for turns := range Positions(sizes(at)) {
			positions = append(positions, p.Positions[flatten(by, sizes(by), turns)])
		}
		from, to = append(from, p.Index), append(to, flat.Through(positions))
	}
	return Sum(flat, Mul(deltas(split, at), e.Rename(from, to)))
}

// Reshape returns the entries of t, row by row, in another shape of as many entries.
func (t Tensor) Reshape(shape ...int) Tensor {
	flat := NewIndex(t.Size())
	entry := t.At(flat.Split(t.Shape())...)
	if len(shape) == 1 {
		return Tensor{[]Index{flat}, entry}
	}
	return Build(shape, func(at ...Index) Expr { return Gather(entry, Pick{flat, flat.Turns(), at}) })
}

// wholeGathers returns the ways in which the operands have the index i, if each runs through all of an axis, and together those axes
// have no more entries than i has turns. Then f(a[t(i)], b[u(i)]) is better read from the whole of f(a[j], b[k]), which others may share.
func wholeGathers(args []Expr, i Index) (ways []Index) {
	entries, sparse := 1, false
	for _, arg := range args {
		sparse = sparse || arg.Sparse()
		for axis, j := range arg.At {
			switch {
			case j.id != i.id:
			case !j.Gathers() || j.Offset != 0 || !j.table.onto() || arg.Op == OpDelta || arg.Shape[axis] != j.end():
				return nil
			case !slices.Contains(ways, j):
				ways, entries = append(ways, j), min(entries*j.end(), i.Size+1)
			}
		}
	}
	if entries > i.Size || sparse && len(ways) > 1 {
		return nil
	}
	return ways
}

// replaceIndices puts to[k] wherever the operands have exactly from[k].
func replaceIndices(args []Expr, from, to []Index) []Expr {
	replaced := make([]Expr, len(args))
	for a, arg := range args {
		replaced[a] = Expr{arg.Node, slices.Clone(arg.At)}
		for axis, i := range arg.At {
			if k := slices.Index(from, i); k >= 0 {
				replaced[a].At[axis] = to[k]
			}
		}
	}
	return replaced
}

// onto reports whether the table has every position below its extent.
func (t *lookup) onto() bool { return t.distinct == t.extent }
