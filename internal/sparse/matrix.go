package sparse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
	"msd/internal/parallel"
	"msd/runtime/objective"
)

// A matrix is symmetric: a sum of dense blocks, a diagonal and a part of low rank. It is not safe for concurrent use.
type matrix struct {
	backend vector.Backend
	stacks  []stack
	ridge   []float64
	lowRank lowRank
	// product, if set, stands for all of those, in a matrix that is known only by its products and its diagonal.
	product func(out, x []float64)

	diagonal []float64 // of the whole
	unit     []float64 // the size of the diagonal before any cancellation; never 0
	work     int       // the multiply-adds in one product
}

// A stack is the blocks that share one matrix, so that their products with a vector are one matrix product.
type stack struct {
	a     vector.Matrix
	index [][]int // of each block in θ

	weights [][]float64   // if set, each block is diag(w) a diag(w)
	in, out vector.Matrix // a row for each block
}

// A lowRank is Σ sign · f fᵀ over the columns f of its factors. The zero lowRank is 0.
type lowRank struct {
	factors vector.Matrix
	signs   []float64
}

// load adds to loads the signed products of the columns with a step in one position.
func (l lowRank) load(loads []float64, position int, step float64) {
	for j, f := range l.row(position) {
		loads[j] += l.signs[j] * f * step
	}
}

// loads returns the signed products of the columns with x.
func (l lowRank) loads(x []float64) []float64 {
	loads := make([]float64, len(l.signs))
	for k := range l.factors.Rows {
		floats.AddScaled(loads, x[k], l.row(k))
	}
	floats.Mul(loads, l.signs)
	return loads
}

func (l lowRank) row(position int) []float64 { return l.factors.Row(position) }

// newMatrix returns the A of a quadratic.
func newMatrix(q *objective.Quadratic) *matrix {
	size, work := len(q.Linear), 0
	m, blocks := &matrix{backend: factor.Backend(), ridge: make([]float64, size)}, []objective.Block(nil)
	for _, block := range q.Blocks {
		if len(block.Index) == 1 {
			m.ridge[block.Index[0]] += block.A.At(0, 0)
		} else {
			blocks, work = append(blocks, block), work+len(block.Index)*len(block.Index)
		}
	}
	if len(blocks) > 1 && work >= size*size {
		blocks = []objective.Block{wholeBlock((&objective.Quadratic{Blocks: blocks, Linear: q.Linear}).Dense())}
	}
	place := map[*mat.Dense]int{}
	for _, block := range blocks {
		if _, ok := place[block.A]; !ok {
			place[block.A], m.stacks = len(m.stacks), append(m.stacks, stack{a: vector.View(block.A)})
		}
		s := &m.stacks[place[block.A]]
		s.index = append(s.index, block.Index)
	}
	m.prepare()
	m.unit = make([]float64, size)
	for k, x := range m.diagonal {
		m.unit[k] = cmp.Or(math.Abs(x), 1)
	}
	return m
}

// wholeBlock returns the block that adds a to all of θ.
func wholeBlock(a *mat.SymDense) objective.Block {
	return objective.Block{Index: positions(a.SymmetricDim()), A: mat.DenseCopyOf(a)}
}

func positions(n int) []int {
	all := make([]int, n)
	for k := range all {
		all[k] = k
	}
	return all
}

// prepare works out what follows from the stacks and the ridge.
func (m *matrix) prepare() {
	m.diagonal = slices.Clone(m.ridge)
	for k := range m.lowRank.factors.Rows {
		for j, f := range m.lowRank.row(k) {
			m.diagonal[k] += m.lowRank.signs[j] * f * f
		}
		m.work += len(m.lowRank.signs)
	}
	for k := range m.stacks {
		s := &m.stacks[k]
		s.in, s.out = codegen.NewBlock(len(s.index), s.a.Rows), codegen.NewBlock(len(s.index), s.a.Rows)
		m.work += len(s.index) * s.a.Rows * s.a.Rows
		for _, index := range s.index {
			for r, position := range index {
				m.diagonal[position] += s.a.Row(r)[r]
			}
		}
	}
}

// memberships counts the blocks that hold each position.
func (m *matrix) memberships() []int {
	counts := make([]int, len(m.ridge))
	for _, s := range m.stacks {
		for _, index := range s.index {
			for _, position := range index {
				counts[position]++
			}
		}
	}
	return counts
}

// eachPart calls job on consecutive ranges of the stacks, on all cores if that is worth their waking.
func (m *matrix) eachPart(ctx context.Context, job func(from, to int)) error {
	const worthwhile, mostParts = 1 << 17, 64 // multiply-adds for one part
	n := len(m.stacks)
	parts := min(n, 1+m.work/worthwhile, mostParts)
	return parallel.For(ctx, parts, func(k int) error {
		job(k*n/parts, (k+1)*n/parts)
		return nil
	})
}

// mul sets out = A x. Its callers watch for cancellation, since one product is brief.
func (m *matrix) mul(out, x []float64) {
	if m.product != nil {
		m.product(out, x)
		return
	}
	_ = m.eachPart(context.Background(), func(from, to int) {
		for _, s := range m.stacks[from:to] {
			s.mul(m.backend, x)
		}
	})
	floats.MulTo(out, m.ridge, x)
	loads := m.lowRank.loads(x)
	for k := range m.lowRank.factors.Rows {
		out[k] += floats.Dot(m.lowRank.row(k), loads)
	}
	for _, s := range m.stacks {
		for b, index := range s.index {
			products := s.out.Row(b)
			for r, position := range index {
				out[position] += products[r]
			}
		}
	}
}

func (s stack) mul(backend vector.Backend, x []float64) {
	for b, index := range s.index {
		local := s.in.Row(b)
		for r, position := range index {
			local[r] = x[position]
		}
		if s.weights != nil {
			floats.Mul(local, s.weights[b])
		}
	}
	clear(s.out.Data)
	backend.MulAddNT(s.out, s.in, s.a)
	for b, weights := range s.weights {
		floats.Mul(s.out.Row(b), weights)
	}
}

// size returns the squared length of x, in units in which the diagonal is 1.
func (m *matrix) size(x []float64) (sum float64) {
	for k, unit := range m.unit {
		sum += unit * x[k] * x[k]
	}
	return sum
}

// inverse approximates A⁻¹ by Σ D B⁻¹ D over the blocks B, where D is each block's share of the diagonal
// (the Neumann-Neumann preconditioner). It returns nil unless every block is positive definite.
func (m *matrix) inverse(ctx context.Context) (*matrix, error) {
	counts := m.memberships()
	inverse := &matrix{backend: m.backend, stacks: make([]stack, len(m.stacks)), ridge: make([]float64, len(counts))}
	for k, count := range counts {
		if count == 0 {
			inverse.ridge[k] = 1 / m.unit[k]
		}
	}
	err := m.eachPart(ctx, func(from, to int) {
		var scratch vector.Matrix
		for k := from; k < to && ctx.Err() == nil; k++ {
			size := m.stacks[k].a.Rows
			if scratch.Rows < size {
				scratch = codegen.NewBlock(size, size)
			}
			inverse.stacks[k] = m.invertStack(m.stacks[k], counts, scratch)
		}
	})
	if err != nil || slices.ContainsFunc(inverse.stacks, func(s stack) bool { return s.index == nil }) {
		return nil, ctx.Err()
	}
	inverse.prepare()
	return inverse, nil
}

// invertStack gives the blocks their mean share of the ridge. It returns the zero stack if they have no inverse.
func (m *matrix) invertStack(s stack, counts []int, scratch vector.Matrix) stack {
	size := s.a.Rows
	a, diagonal, before := codegen.NewBlock(size, size), make([]float64, size), make([]float64, size)
	a.SetScaled(1, s.a)
	for r := range size {
		before[r] = math.Inf(1)
		for _, index := range s.index {
			a.Row(r)[r] += m.ridge[index[r]] / float64(counts[index[r]]*len(s.index))
			before[r] = min(before[r], m.unit[index[r]]/math.Abs(m.diagonal[index[r]]))
		}
		diagonal[r] = a.Row(r)[r]
	}
	floats.Mul(before, diagonal)
	if !invert(m.backend, a, scratch, before) {
		return stack{}
	}
	inverse := stack{a: a, index: s.index}
	for _, index := range s.index {
		weights := make([]float64, size)
		for r, position := range index {
			weights[r] = diagonal[r] / m.diagonal[position]
		}
		inverse.weights = append(inverse.weights, weights)
	}
	return inverse
}
