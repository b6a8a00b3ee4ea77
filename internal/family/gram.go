package family

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/parallel"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Gram is a plan for the mean of Σₗ scale[l]² ∇t[l] ∇t[l]ᵀ, for a tensor t that is linear in θ.
// Each l gives a block, over only the parameters that t[l] has.
type Gram struct {
	design      Design
	featuresFor func(objective.Sample) (*codegen.Map, error)

	grams   []codegen.Gram // over the design's features, followed by the scales
	gramOf  []int          // by block
	columns [][]int        // the features of each Gram's whole matrix
	// cubic says that the blocks are slices of one symmetric array: see trim.
	cubic bool
}

// maxGramEntries limits the memory of the blocks, to 800 MB.
const maxGramEntries = 100 << 20

// NewGram takes one scale, or one for each entry of t. It returns nil if t is not linear, or its blocks are too large.
func NewGram(t, scales symbolic.Tensor, layout *objective.Layout) *Gram {
	design, ok := NewDesign(t, layout)
	if !ok {
		return nil
	}
	g, known, entries := &Gram{design: design, gramOf: make([]int, len(design.Blocks))}, map[string]int{}, 0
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
			known[string(key)], g.grams, g.columns = len(g.grams), append(g.grams, codegen.Gram{term}), append(g.columns, term.Columns)
			entries += len(term.Columns) * len(term.Columns)
		}
		g.gramOf[l] = known[string(key)]
	}
	if entries > maxGramEntries {
		return nil
	}
	if first, ok := squaresAmong(design.Features, scales); ok {
		g.trim(first)
	}
	g.featuresFor = objective.ByWeight(func(weight symbolic.Expr) (*codegen.Map, error) {
		weighted := symbolic.Zip(symbolic.Mul, scales, symbolic.Scalar(symbolic.Sqrt(weight)))
		return codegen.CompileMap(append(slices.Clip(design.Features), weighted)...)
	})
	return g
}

// Sums returns those of no rows, for a sample's rows to be added to. The values are those that the scales need.
func (g *Gram) Sums(values symbolic.Values, sample objective.Sample) (*codegen.Grams, error) {
	features, err := g.featuresFor(sample)
	if err != nil {
		return nil, err
	}
	return codegen.NewGrams(features.Bind(values), g.grams)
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
func (g *Gram) trim(first int) {
	d := len(g.design.Blocks)
	if len(g.grams) != d || slices.ContainsFunc(g.columns, func(c []int) bool { return !slices.Equal(c, g.columns[0]) }) {
		return
	}
	at := slices.Index(g.columns[0], first)
	if at < 0 || at+d > len(g.columns[0]) || g.columns[0][at+d-1] != first+d-1 {
		return
	}
	order := slices.Concat(g.columns[0][:at], g.columns[0][at+d:], g.columns[0][at:at+d])
	for l := range d {
		g.columns[l], g.grams[l][0].Columns = order, order[:len(order)-d+l+1]
	}
	g.cubic = true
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

// Blocks returns the means of the Sums of so many rows.
func (g *Gram) Blocks(ctx context.Context, totals *codegen.Grams, count float64) ([]objective.Block, error) {
	sums, blocks := totals.Matrices(1/count), make([]objective.Block, len(g.design.Blocks))
	err := parallel.For(ctx, len(blocks), func(l int) error {
		if len(g.design.Blocks[l].Params) == 0 {
			return nil
		}
		a := sums[g.gramOf[l]]
		if g.cubic {
			a = complete(sums, l)
		}
		blocks[l] = arrange(g.design.Blocks[l], g.columns[g.gramOf[l]], a)
		return nil
	})
	return slices.DeleteFunc(blocks, func(b objective.Block) bool { return b.A == nil }), err
}

// arrange returns the block for a matrix over the given features. It is that same
// matrix, which blocks may then share, if each feature goes with one parameter.
func arrange(block DesignBlock, features []int, a *mat.Dense) objective.Block {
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
