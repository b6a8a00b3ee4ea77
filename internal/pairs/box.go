package pairs

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
)

// A box holds a run of the sorted rows. A sparse one stands for itself; a crowded one may have
// its grid stand for it, and is split where the form cannot be interpolated across it.
type box struct {
	rows      span
	low, high []float64 // a little wider than its rows, if they have next to no width
	children  []*box

	grid    *grid
	points  [][]float64 // of the grid's nodes
	nodes   span        // their place after the rows
	segment int32       // of the plan: its nodes if it is crowded, else its rows
}

// A builder finds the meetings of boxes that cover all pairs of rows.
type builder struct {
	*Space
	interpolator
	diag      *program
	tolerance float64

	coordinates [][]float64 // sorted as boxes are split
	order       []int32     // the row at each sorted place
	reach       []float64   // along each axis, the distance over which the form changes
	meetings    [][2]*box
}

func (b *builder) crowded(x *box) bool { return x.rows.size() > b.settings.sparse }

// newBox returns the least box around the rows, widened within the parent so that its nodes are distinct.
func (b *builder) newBox(rows span, parent *box) *box {
	x := &box{rows: rows}
	for axis, column := range within(b.coordinates, rows) {
		low, high := column[0], column[0]
		for _, c := range column {
			if c < low {
				low = c
			}
			if c > high {
				high = c
			}
		}
		const thinnest = 0x1p-40 // leaves the nodes of a grid some digits apart
		least := thinnest * max(b.reach[axis], math.Abs(low))
		if high-low < least {
			high = low + least
			if parent != nil && high > parent.high[axis] {
				low, high = max(parent.low[axis], parent.high[axis]-least), parent.high[axis]
			}
		}
		x.low, x.high = append(x.low, low), append(x.high, high)
	}
	return x
}

// longest returns the axis along which x is widest, and that width in units of the form's reach.
func (b *builder) longest(x *box) (axis int, width float64) {
	for k := range x.low {
		if w := (x.high[k] - x.low[k]) / b.reach[k]; w > width {
			axis, width = k, w
		}
	}
	return axis, width
}

// split halves x across its longest axis, once. Rows that all fall on one side are halved by number.
func (b *builder) split(x *box) []*box {
	if x.children != nil {
		return x.children
	}
	axis, _ := b.longest(x)
	key, middle := b.coordinates[axis], x.low[axis]/2+x.high[axis]/2
	next := x.rows.from
	for i := x.rows.from; i < x.rows.to; i++ {
		below := 0
		if key[i] < middle {
			below = 1
		}
		for _, column := range b.coordinates {
			column[i], column[next] = column[next], column[i]
		}
		b.order[i], b.order[next] = b.order[next], b.order[i]
		next += below
	}
	if next == x.rows.from || next == x.rows.to {
		next = (x.rows.from + x.rows.to) / 2
	}
	x.children = []*box{b.newBox(span{x.rows.from, next}, x), b.newBox(span{next, x.rows.to}, x)}
	return x.children
}

// meet covers the pairs between x and y, or within x if they are one box.
func (b *builder) meet(ctx context.Context, x, y *box) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, widthX := b.longest(x)
	if _, widthY := b.longest(y); widthY > widthX {
		x, y = y, x
	}
	var parts [][2]*box
	switch {
	case x == y && b.serves(x, x), x != y && b.serves(x, y):
		if x == y || b.serves(y, x) {
			b.meetings = append(b.meetings, [2]*box{x, y})
			return nil
		}
		parts = [][2]*box{{x, b.split(y)[0]}, {x, b.split(y)[1]}}
	case x == y:
		halves := b.split(x)
		parts = [][2]*box{{halves[0], halves[0]}, {halves[0], halves[1]}, {halves[1], halves[1]}}
	default:
		parts = [][2]*box{{b.split(x)[0], y}, {b.split(x)[1], y}}
	}
	for _, part := range parts {
		if err := b.meet(ctx, part[0], part[1]); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addGrid(x *box) {
	if x.grid == nil {
		x.grid = newGrid(x.low, x.high, b.settings.order)
		x.points = b.place(x.grid.nodes)
	}
}

// serves reports whether x can meet y as it is: by its own rows, or by a grid that is accurate.
//
// The grid is tried for targets at the corners of y and at the place in y nearest to the centre of x.
// The error is largest on the edge of x nearest a target, or at the target itself, so it is measured there.
func (b *builder) serves(x, y *box) bool {
	if !b.crowded(x) {
		return true
	}
	b.addGrid(x)
	count := 1 + 1<<len(x.low)
	targets, probes := codegen.NewColumns(len(x.low), count), codegen.NewColumns(len(x.low), count)
	for axis := range targets {
		for t := range count {
			target := []float64{y.low[axis], y.high[axis]}[t>>axis&1]
			if t == count-1 {
				target = min(max(x.low[axis]/2+x.high[axis]/2, y.low[axis]), y.high[axis])
			}
			targets[axis][t], probes[axis][t] = target, min(max(target, x.low[axis]), x.high[axis])
		}
	}
	targetPoints, probePoints := b.place(targets), b.place(probes)
	guesses := make([]float64, count)
	for t := range count {
		target := within(targetPoints, span{t, t + 1})
		atNodes, atProbes, atTarget := b.values(target, x.points), b.values(target, probePoints), b.values(target, target)
		for entry, values := range atNodes {
			clear(guesses)
			b.interpolate(x.grid, values, probes, guesses)
			floats.Sub(guesses, atProbes[entry])
			size := max(largest(values), negligible*math.Abs(atTarget[entry][0]))
			if !(largest(guesses) <= b.tolerance*size) {
				return false
			}
		}
	}
	return true
}

// negligible is the fraction of its peak below which a kernel's error is no longer measured against its own size.
const negligible = 1e-4

func largest(values []float64) (size float64) {
	for _, x := range values {
		size = max(size, math.Abs(x))
	}
	return size
}

// values returns the diagonal entries of G between one point and some others.
func (b *builder) values(point, others [][]float64) [][]float64 {
	runner, out := b.diag.take(), codegen.NewColumns(b.diag.outputs, len(others[0]))
	defer b.diag.release(runner)
	runner.Run(0, len(others[0]), others, gather(make([]float64, len(point)), point, 0), out, nil)
	return out
}

// measureReach finds, along each axis, the least power of two over which the form changes by a tenth near a middle row.
func (b *builder) measureReach() {
	const (
		steps, beyondSpread = 128, 16  // doublings that are tried, and how many of them pass the data's spread
		few                 = 63       // rows, for a median
		tiny                = 0x1p-500 // the spread of a constant column, whose square is not yet 0
	)
	centre, spread := make([][]float64, len(b.coordinates)), make([]float64, len(b.coordinates))
	for axis, column := range b.coordinates {
		some := make([]float64, few)
		for k := range some {
			some[k] = column[k*len(column)/few]
		}
		slices.Sort(some)
		centre[axis], spread[axis] = some[few/2:][:1], some[few-1]-some[0]
		if spread[axis] == 0 {
			spread[axis] = max(floats.Max(column)-floats.Min(column), tiny)
		}
	}
	for axis := range centre {
		probes := make([][]float64, len(centre))
		for k := range probes {
			probes[k] = slices.Repeat(centre[k], steps)
		}
		step := func(k int) float64 { return math.Ldexp(spread[axis], k-steps+beyondSpread) }
		for k := range steps {
			probes[axis][k] += step(k)
		}
		values := b.values(b.place(centre), b.place(probes))[0]
		k := slices.IndexFunc(values, func(v float64) bool { return math.Abs(v-values[0]) > math.Abs(values[0])/10 })
		if k < 0 {
			k = steps - beyondSpread
		}
		b.reach = append(b.reach, step(k))
	}
}
