package pairs

import (
	"context"
	"slices"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
)

// A tree sums as a multipole method does. Features go up from rows to the grids of ever larger
// boxes, the plan's jobs pair grids and sparse boxes, and the sums come back down. A parent's
// polynomials are reproduced exactly by its children's grids, so the levels add no error.
type tree struct {
	interpolator
	order       []int32     // the row at each sorted place
	unsorted    [][]float64 // the points in the order of the rows
	coordinates [][]float64 // of the sorted rows, and then of the nodes
	levels      [][]transfer

	// A grid that meets itself sums over all pairs of its nodes, each node with itself too.
	// That pairs each row of its box with itself, which has to be taken back.
	ownNodes, ownRows []span
}

// A transfer joins a grid with the rows and nodes beneath it.
type transfer struct {
	grid    *grid
	nodes   span
	sources []span
}

// maxLeaf is the most rows in one transfer, so that all cores have some.
const maxLeaf = 1 << 16

// plan lays out the boxes that meet, and the grids beneath them.
func (b *builder) plan(root *box, points [][]float64) *Plan {
	t := &tree{interpolator: b.interpolator, order: b.order, unsorted: points}
	p := &Plan{rows: root.rows.size(), tree: t}
	meets := map[*box]bool{}
	for _, m := range b.meetings {
		meets[m[0]], meets[m[1]] = true, true
	}
	var gridded []*box
	end := p.rows
	var lay func(x *box, level int, needed bool) span
	lay = func(x *box, level int, needed bool) (standIn span) {
		needed, standIn = (needed || meets[x]) && b.crowded(x), x.rows
		if x.rows.size() > maxLeaf {
			b.split(x)
		}
		var sources []span
		for _, child := range x.children {
			sources = append(sources, lay(child, level+1, needed))
		}
		if sources == nil {
			sources = []span{x.rows}
		}
		if needed {
			b.addGrid(x)
			from := (end + 7) / 8 * 8 // on a cache line
			end = from + len(x.points[0])
			x.nodes, standIn, gridded = span{from, end}, span{from, end}, append(gridded, x)
			for len(t.levels) <= level {
				t.levels = append(t.levels, nil)
			}
			t.levels[level] = append(t.levels[level], transfer{x.grid, x.nodes, sources})
		}
		x.segment, p.segments = int32(len(p.segments)), append(p.segments, standIn)
		return standIn
	}
	lay(root, 0, false)

	t.coordinates, p.points = codegen.NewColumns(len(b.coordinates), end), codegen.NewColumns(len(points), end)
	copyColumns(t.coordinates, 0, b.coordinates)
	copyColumns(p.points, 0, b.place(b.coordinates))
	for _, x := range gridded {
		copyColumns(t.coordinates, x.nodes.from, x.grid.nodes)
		copyColumns(p.points, x.nodes.from, x.points)
	}
	meetings := make([][2]int32, len(b.meetings))
	for k, m := range b.meetings {
		if meetings[k] = [2]int32{m[0].segment, m[1].segment}; m[0] == m[1] && b.crowded(m[0]) {
			t.ownNodes, t.ownRows = append(t.ownNodes, m[0].nodes), append(t.ownRows, m[0].rows)
		}
	}
	return p.schedule(meetings)
}

func copyColumns(to [][]float64, at int, from [][]float64) {
	for k, column := range from {
		copy(to[k][at:], column)
	}
}

func (p *Plan) applyTree(ctx context.Context, f *Form, phi, psi vector.Matrix) error {
	t := p.tree
	in, out := codegen.NewBlock(phi.Rows, len(p.points[0])), codegen.NewBlock(phi.Rows, len(p.points[0]))
	given, wanted, sorted, sums := codegen.RowsOf(phi), codegen.RowsOf(psi), codegen.RowsOf(in), codegen.RowsOf(out)
	dominants := make([]int, phi.Rows)
	var err error
	each := func(n int, job func(k int)) {
		if err == nil {
			err = parallel.For(ctx, n, func(k int) error { job(k); return nil })
		}
	}
	each(phi.Rows, func(c int) {
		from, to := given[c], sorted[c]
		for k, row := range t.order {
			to[k] = from[row]
		}
		dominants[c] = dominant(to[:p.rows])
		if dominants[c] >= 0 {
			to[dominants[c]] = 0
		}
	})
	for _, level := range slices.Backward(t.levels) {
		each(len(level), func(k int) { t.move(level[k], sorted, t.anterpolate) })
	}
	if err != nil {
		return err
	}
	if err = p.visit(ctx, f, in, out); err != nil {
		return err
	}
	err = f.addSelf(ctx, 1, p.points, in, out, t.ownNodes)
	for _, level := range t.levels {
		each(len(level), func(k int) { t.move(level[k], sums, t.interpolate) })
	}
	if err == nil {
		err = f.addSelf(ctx, -1, p.points, in, out, t.ownRows)
	}
	for c, k := range dominants {
		if k >= 0 && err == nil {
			err = p.broadcast(f, f.groups(p.points, in, out)[c/f.width], k, c%f.width, given[c][t.order[k]])
		}
	}
	each(phi.Rows, func(c int) {
		from, to := sums[c], wanted[c]
		for k, row := range t.order {
			to[row] = from[k]
		}
	})
	return err
}

func (t *tree) move(tr transfer, columns [][]float64, move func(*grid, []float64, [][]float64, []float64)) {
	for _, source := range tr.sources {
		coordinates := within(t.coordinates, source)
		for _, column := range columns {
			move(tr.grid, column[tr.nodes.from:tr.nodes.to], coordinates, column[source.from:source.to])
		}
	}
}

// dominant returns the place of an entry that dwarfs all the others together, or -1.
// Its pair with itself could not be taken back without losing the other pairs' digits.
func dominant(column []float64) int {
	const dwarfs = 16 // times the others' sum of squares
	var at int
	var most, total float64
	for k, x := range column {
		total += x * x
		if x*x > most {
			at, most = k, x*x
		}
	}
	if most > dwarfs*(total-most) {
		return at
	}
	return -1
}

// broadcast adds to all other rows the exact effect of one feature of sorted row i.
func (p *Plan) broadcast(f *Form, g group, i, feature int, value float64) error {
	pair, err := f.pair()
	if err != nil {
		return err
	}
	runner, left, unused := pair.take(), make([]float64, f.points+f.width), make([]float64, f.width)
	defer pair.release(runner)
	gather(left[:f.points], p.points, i)
	left[f.points+feature] = value
	runner.Run(0, i, g.inputs, left, g.outputs, unused)
	runner.Run(i+1, p.rows, g.inputs, left, g.outputs, unused)
	return nil
}
