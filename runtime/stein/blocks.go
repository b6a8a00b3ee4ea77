package stein

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/family"
	"msd/internal/parallel"
	"msd/runtime/objective"
	"msd/symbolic"
)

// moments is a plan for the blocks of a quadratic. Block l is the mean of scale[l]² f fᵀ over its features f.
type moments struct {
	design  family.Design
	grams   []codegen.Gram // over the design's features, followed by the scales
	gramOf  []int          // by block
	columns [][]int        // the features of each Gram's whole matrix
	entries int            // of all the whole matrices

	// cubic says that the blocks are slices of one symmetric array: see trim.
	cubic bool
}

// planMoments lists the distinct Gram matrices of a design with one scale, or a scale for each block.
func planMoments(design family.Design, scales symbolic.Tensor) *moments {
	m, known := &moments{design: design, gramOf: make([]int, len(design.Blocks))}, map[string]int{}
	for l, block := range design.Blocks {
		if len(block.Features) == 0 {
			continue
		}
		term := codegen.GramTerm{Columns: slices.Compact(slices.Sorted(slices.Values(block.Features))), Scale: design.Width}
		if scales.Rank() > 0 {
			term.Scale += l
		}
		key := binary.AppendUvarint(nil, uint64(term.Scale))
		for _, column := range term.Columns {
			key = binary.AppendUvarint(key, uint64(column))
		}
		if _, ok := known[string(key)]; !ok {
			known[string(key)], m.grams, m.columns = len(m.grams), append(m.grams, codegen.Gram{term}), append(m.columns, term.Columns)
			m.entries += len(term.Columns) * len(term.Columns)
		}
		m.gramOf[l] = known[string(key)]
	}
	if first, ok := squaresAmong(design.Features, scales); ok {
		m.trim(first)
	}
	return m
}

// squaresAmong returns the first column of a feature that is a multiple of the squared scales.
func squaresAmong(features []symbolic.Tensor, scales symbolic.Tensor) (first int, ok bool) {
	for _, f := range features {
		if scales.Rank() == 1 && slices.Equal(f.Shape(), scales.Shape()) {
			if _, ok := symbolic.Div(symbolic.Pow(scales.Body, 2), f.At(scales.Axes...)).Number(); ok {
				return first, true
			}
		}
		first += f.Size()
	}
	return 0, false
}

// trim uses the symmetry of third moments. If all blocks have the same features, and scale[l]² is the
// feature f[l], then entry (a, b) of block l is the mean of f[l] f[a] f[b]. Only the block with the
// largest of the three numbers need sum it, which saves two thirds of the work.
func (m *moments) trim(first int) {
	d := len(m.design.Blocks)
	if len(m.grams) != d || slices.ContainsFunc(m.columns, func(c []int) bool { return !slices.Equal(c, m.columns[0]) }) {
		return
	}
	at := slices.Index(m.columns[0], first)
	if at < 0 || at+d > len(m.columns[0]) || m.columns[0][at+d-1] != first+d-1 {
		return
	}
	order := slices.Concat(m.columns[0][:at], m.columns[0][at+d:], m.columns[0][at:at+d])
	for l := range d {
		m.columns[l], m.grams[l][0].Columns = order, order[:len(order)-d+l+1]
	}
	m.cubic = true
}

// complete returns the whole matrix of block l from the trimmed sums.
func complete(sums []*mat.Dense, l int) *mat.Dense {
	size := sums[len(sums)-1].RawMatrix().Rows
	others := size - len(sums)
	own, whole := others+l, make([]float64, size*size)
	for a := range size {
		if a <= own {
			copy(whole[a*size:], sums[l].RawRowView(a))
			continue
		}
		for b, x := range sums[a-others].RawRowView(own) {
			whole[a*size+b], whole[b*size+a] = x, x
		}
	}
	return mat.NewDense(size, size, whole)
}

// blocks turns the sums of the plan's Grams into a quadratic's blocks.
func (m *moments) blocks(ctx context.Context, sums []*mat.Dense) ([]objective.Block, error) {
	blocks := make([]objective.Block, len(m.design.Blocks))
	err := parallel.For(ctx, len(blocks), func(l int) error {
		if len(m.design.Blocks[l].Params) == 0 {
			return nil
		}
		a := sums[m.gramOf[l]]
		if m.cubic {
			a = complete(sums, l)
		}
		blocks[l] = arrange(m.design.Blocks[l], m.columns[m.gramOf[l]], a)
		return nil
	})
	return slices.DeleteFunc(blocks, func(b objective.Block) bool { return b.A == nil }), err
}

// arrange returns the block for a matrix over the given features. It is that same
// matrix, which blocks may then share, if each feature goes with one parameter.
func arrange(block family.DesignBlock, features []int, a *mat.Dense) objective.Block {
	place := make(map[int]int, len(features))
	for k, feature := range features {
		place[feature] = k
	}
	type use struct{ param, place int }
	uses := make([]use, len(block.Params))
	for k, param := range block.Params {
		uses[k] = use{param, place[block.Features[k]]}
	}
	slices.SortStableFunc(uses, func(a, b use) int { return cmp.Compare(a.place, b.place) })
	index := make([]int, len(uses))
	for k, u := range uses {
		index[k] = u.param
	}
	if len(uses) == len(features) {
		return objective.NewBlock(index, a)
	}
	repeated := mat.NewDense(len(uses), len(uses), nil)
	for r, row := range uses {
		for c, column := range uses {
			repeated.Set(r, c, a.At(row.place, column.place))
		}
	}
	return objective.NewBlock(index, repeated)
}
