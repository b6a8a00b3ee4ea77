package pairs

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
)

// Apply returns Σⱼ G(uᵢ, uⱼ) φⱼ for every row i, over the rows j ≠ i with which the
// plan pairs it. It does so for each group of f.Width() features in phi.
func (p *Plan) Apply(ctx context.Context, f *Form, phi vector.Matrix) (vector.Matrix, error) {
	psi := codegen.NewBlock(phi.Rows, phi.Cols)
	if p.tree != nil {
		return psi, p.applyTree(ctx, f, phi, psi)
	}
	return psi, p.visit(ctx, f, phi, psi)
}

// ApplySkewed is Apply for a caller that needs only the symmetric part of the map, as a quadratic form does.
// Under a scalar kernel each pair then adds twice to one of its rows, which is half the work.
func (p *Plan) ApplySkewed(ctx context.Context, f *Form, phi vector.Matrix) (vector.Matrix, error) {
	if p.tree != nil || f.width > 1 {
		return p.Apply(ctx, f, phi)
	}
	psi, err := p.Multiply(ctx, f, []vector.Matrix{phi}, phi.Rows)
	return psi[0], err
}

// Diagonal returns G(uᵢ, uᵢ) φᵢ for every row i, for each group of features in phi.
func (p *Plan) Diagonal(ctx context.Context, f *Form, phi vector.Matrix) (vector.Matrix, error) {
	points, psi := p.points, codegen.NewBlock(phi.Rows, phi.Cols)
	if p.tree != nil {
		points = p.tree.unsorted
	}
	all := []span{{0, p.rows}}
	if f.width > 1 {
		return psi, f.addSelf(ctx, 1, points, phi, psi, all)
	}
	// A scalar kernel is computed once for all the features.
	ones, kernel := codegen.NewBlock(1, p.rows), codegen.NewBlock(1, p.rows)
	floats.AddConst(1, ones.Data)
	err := f.addSelf(ctx, 1, points, ones, kernel, all)
	features := codegen.RowsOf(phi)
	for k, column := range codegen.RowsOf(psi) {
		floats.MulTo(column, features[k], kernel.Data[:p.rows])
	}
	return psi, err
}

// addSelf adds factor · G(uᵢ, uᵢ) φᵢ to psi, in the rows of the spans.
func (f *Form) addSelf(ctx context.Context, factor float64, points [][]float64, phi, psi vector.Matrix, spans []span) error {
	self, err := f.self()
	if err != nil {
		return err
	}
	const worthACore = 1 << 14 // rows
	var parts []span
	for _, s := range spans {
		parts = append(parts, cut(s, worthACore)...)
	}
	groups := f.groups(points, phi, psi)
	return parallel.For(ctx, len(parts), func(k int) error {
		runner := self.take()
		defer self.release(runner)
		for _, g := range groups {
			runner.Run(parts[k].from, parts[k].to, g.inputs, []float64{factor}, g.outputs, nil)
		}
		return nil
	})
}

// A group holds the columns for one run of a program: the points and features, and the sums.
type group struct{ inputs, outputs [][]float64 }

func (f *Form) groups(points [][]float64, phi, psi vector.Matrix) (groups []group) {
	in, out := codegen.RowsOf(phi), codegen.RowsOf(psi)
	for k := 0; k < len(in); k += f.width {
		groups = append(groups, group{slices.Concat(points[:f.points], in[k:k+f.width]), out[k : k+f.width]})
	}
	return groups
}

// visit runs the plan's jobs, adding to psi.
func (p *Plan) visit(ctx context.Context, f *Form, phi, psi vector.Matrix) error {
	if f.width == 1 && (phi.Rows > 1 || f.dear()) {
		return p.visitTiles(ctx, f, []vector.Matrix{phi}, []vector.Matrix{psi}, 0)
	}
	pair, err := f.pair()
	if err != nil {
		return err
	}
	groups := f.groups(p.points, phi, psi)
	return p.run(ctx, func(_ int, a, b span) {
		runner := pair.take()
		defer pair.release(runner)
		left, sums := make([]float64, f.points+f.width), make([]float64, f.width)
		for _, g := range groups {
			for i := a.from; i < a.to; i++ {
				clear(sums)
				runner.Run(after(i, a, b), b.to, g.inputs, gather(left, g.inputs, i), g.outputs, sums)
				for k, sum := range sums {
					g.outputs[k][i] += sum
				}
			}
		}
	})
}

// after returns the first row of b that is paired with row i of a.
func after(i int, a, b span) int {
	if a == b {
		return i + 1
	}
	return b.from
}

// gather fills row with entry i of each column.
func gather(row []float64, columns [][]float64, i int) []float64 {
	for k := range row {
		row[k] = columns[k][i]
	}
	return row
}

// window returns some rows and columns of m, which share its storage.
func window(m vector.Matrix, rows, columns span) vector.Matrix {
	return m.Part(rows.from, columns.from, rows.size(), columns.size())
}
