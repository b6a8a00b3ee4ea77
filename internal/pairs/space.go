package pairs

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"msd/codegen"
	"msd/internal/parallel"
)

// MaxAxes is the most coordinates that a Space can have.
const MaxAxes = 2

// settings are those of a tree with a given number of axes.
type settings struct {
	order     int     // the nodes along each axis of a box
	sparse    int     // the most rows in a box that stands for itself
	minRows   int     // with fewer rows than this, exact sums are faster
	tolerance float64 // of each interpolated value, relative to the kernel's size there
}

var settingsByAxes = [MaxAxes + 1]settings{
	1: {order: 24, sparse: 96, minRows: 1200, tolerance: 1e-11},
	2: {order: 16, sparse: 384, minRows: 6000, tolerance: 1e-8},
}

// A Space is one or two coordinates of which the points of a form are smooth functions.
// Over these the form can be summed in linear time.
type Space struct {
	settings     settings
	place        func(coordinates [][]float64) [][]float64
	interpolator func() (interpolator, error)
}

// NewSpace returns the space in which place gives the points for coordinates, both by column.
func NewSpace(axes int, place func(coordinates [][]float64) [][]float64) *Space {
	s := &Space{settings: settingsByAxes[axes], place: place}
	s.interpolator = sync.OnceValues(func() (interpolator, error) { return newInterpolator(axes, s.settings.order) })
	return s
}

// Plan returns a plan for all pairs of rows. It interpolates if that is faster and passes a check against
// exact sums, and is otherwise Complete. It serves f, and any form whose G is a block of f's.
//
// The rows are split into a tree of boxes. A crowded box is replaced by a grid of Chebyshev nodes, and a sparse one
// keeps its rows. Two boxes meet through their grids only if the form, tried at their edges, interpolates within the
// tolerance; otherwise they are split. A tree that fails the check is built once more, with a tighter tolerance.
func (s *Space) Plan(ctx context.Context, f *Form, coordinates [][]float64) (*Plan, error) {
	const attempts, tightening = 2, 1e-2
	exact := Complete(s.place(coordinates))
	tolerance := s.settings.tolerance
	for attempt := 0; attempt < attempts && exact.rows >= s.settings.minRows; attempt++ {
		p, err := s.build(ctx, f, coordinates, exact.points, tolerance)
		if err != nil {
			return nil, err
		}
		if p.pairs > exact.pairs/2 {
			break
		}
		relative, err := p.measureError(ctx, f)
		if err != nil || relative <= allowedError(p.rows) {
			return p, err
		}
		tolerance *= tightening
	}
	return exact, nil
}

// allowedError bounds the error of a row's sum, relative to that sum's sampling noise, for features
// of random sign. Features of one sign can add their errors up to √n times as large, which
// must still be under a thousandth of the noise.
func allowedError(n int) float64 { return min(1e-7, 1e-3/math.Sqrt(float64(n))) }

// build returns the plan of a tree.
func (s *Space) build(ctx context.Context, f *Form, coordinates, points [][]float64, tolerance float64) (_ *Plan, err error) {
	n := len(coordinates[0])
	b := &builder{Space: s, tolerance: tolerance, order: make([]int32, n)}
	if b.interpolator, err = s.interpolator(); err != nil {
		return nil, err
	}
	if b.diag, err = f.diag(); err != nil {
		return nil, err
	}
	for i := range b.order {
		b.order[i] = int32(i)
	}
	for _, column := range coordinates {
		b.coordinates = append(b.coordinates, slices.Clone(column))
	}
	b.measureReach()
	root := b.newBox(span{0, n}, nil)
	if err := b.meet(ctx, root, root); err != nil {
		return nil, err
	}
	return b.plan(root, points), nil
}

// measureError compares the plan's sums with exact ones, for features of random sign, in rows from all
// over the tree. It returns the root mean square error over that of the sums, in the worst feature.
func (p *Plan) measureError(ctx context.Context, f *Form) (float64, error) {
	const checked = 48
	pair, err := f.pair()
	if err != nil {
		return 0, err
	}
	phi, random := codegen.NewBlock(f.width, p.rows), rand.New(rand.NewPCG(1, 2))
	for k := range phi.Data {
		phi.Data[k] = float64(random.Uint64()&2) - 1
	}
	psi, err := p.Apply(ctx, f, phi)
	if err != nil {
		return 0, err
	}
	row := func(k int) int { return int(p.tree.order[k*(p.rows-1)/(checked-1)]) }
	inputs, exact := f.groups(p.tree.unsorted, phi, psi)[0].inputs, codegen.NewColumns(checked, f.width)
	const shares = 4
	err = parallel.For(ctx, shares, func(share int) error {
		runner, unused := pair.take(), codegen.NewColumns(f.width, 2*maxSegment)
		defer pair.release(runner)
		left := make([]float64, len(inputs))
		for _, part := range cut(span{0, p.rows}, 2*maxSegment) {
			right := within(inputs, part)
			for k := share; k < checked; k += shares {
				own := row(k) - part.from
				runner.Run(0, min(own, part.size()), right, gather(left, inputs, row(k)), unused, exact[k])
				runner.Run(max(own+1, 0), part.size(), right, left, unused, exact[k])
			}
		}
		return nil
	})
	worst := 0.0
	for feature, sums := range codegen.RowsOf(psi) {
		var errors, size float64
		for k := range checked {
			errors, size = math.Hypot(errors, sums[row(k)]-exact[k][feature]), math.Hypot(size, exact[k][feature])
		}
		if errors != 0 {
			worst = max(worst, errors/size)
		}
	}
	return worst, err
}
