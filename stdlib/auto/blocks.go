package auto

// The Hessian of log Σ exp(t[k]) is Σ ∇²exp(t[k]) / Σ exp(t[k]), which has a block for each component, less the outer product
// of its gradient. Both logp and log Z have that form. So H + mean(∇log Z ∇log Zᵀ - ∇logp ∇logpᵀ) joins no two entries that
// belong to different components, and one product of H with a vector gives a column of every block at once.

import (
	"context"
	"maps"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/factor"
	"msd/internal/parallel"
	"msd/runtime/objective"
	"msd/symbolic"
)

// blocks find the Hessian of a mixture's likelihood in about as many passes as one component has parameters.
type blocks struct {
	layout     *objective.Layout
	logp, logZ objective.Objective // for their Spreads
	sameZ      bool                // in every row

	directions *objective.Layout
	product    func(objective.Sample) (*codegen.Totals, error) // the count of rows, and then the sum of H times a direction
	entries    func() (own [][]int, shared []int)              // the positions in θ that each component alone reads, and the rest
}

func newBlocks(p *objective.Problem, terms []symbolic.Expr, logZ symbolic.Expr) *blocks {
	directions, derive := p.Layout.Directions()
	return &blocks{
		layout: p.Layout, logp: objective.Mean(p, p.Model.LogP), logZ: objective.Mean(p, logZ), sameZ: !logZ.Varies, directions: directions,
		entries: sync.OnceValues(func() ([][]int, []int) { return ownEntries(p.Layout, terms) }),
		product: objective.ByWeight(func(weight symbolic.Expr) (*codegen.Totals, error) {
			totals := []symbolic.Tensor{symbolic.Scalar(symbolic.Total(weight))}
			loss := symbolic.Total(symbolic.Mul(weight, symbolic.Sub(logZ, p.Model.LogP)))
			for _, gradient := range symbolic.Gradient(loss, p.Layout.Vars...) {
				totals = append(totals, gradient.Map(derive))
			}
			return codegen.CompileTotals(totals...)
		}),
	}
}

func ownEntries(layout *objective.Layout, terms []symbolic.Expr) (own [][]int, shared []int) {
	const nobody, several = -1, -2
	readers := slices.Repeat([]int{nobody}, layout.Size())
	for k, term := range terms {
		for j, v := range layout.Vars {
			if !term.Uses(v) {
				continue
			}
			unread := symbolic.Unread([]symbolic.Tensor{symbolic.Scalar(term)}, []*symbolic.Var{v})[v.Name]
			for entry, position := range layout.Entries(j) {
				switch {
				case unread != nil && unread[entry]:
				case readers[position] == nobody, readers[position] == k:
					readers[position] = k
				default:
					readers[position] = several
				}
			}
		}
	}
	own = make([][]int, len(terms))
	for position, k := range readers {
		if k == nobody || k == several {
			shared = append(shared, position)
		} else {
			own[k] = append(own[k], position)
		}
	}
	return own, shared
}

func (b *blocks) hessian(ctx context.Context, sample objective.Sample, theta []float64) (*mat.SymDense, error) {
	outer, err := b.outerProducts(ctx, sample, theta)
	if err != nil {
		return nil, err
	}
	own, shared := b.entries()
	var together [][]int // the j-th entries of all the components
	for _, positions := range own {
		for j, position := range positions {
			if j == len(together) {
				together = append(together, nil)
			}
			together[j] = append(together[j], position)
		}
	}
	passes := slices.AppendSeq(together, slices.Chunk(shared, 1))
	columns := make([][]float64, len(passes))
	err = parallel.For(ctx, len(passes), func(j int) (err error) {
		direction := make([]float64, len(theta))
		for _, position := range passes[j] {
			direction[position] = 1
		}
		columns[j], err = b.times(ctx, sample, theta, direction)
		if err == nil {
			floats.Sub(columns[j], factor.Times(outer, direction))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	hessian := mat.NewSymDense(len(theta), nil)
	for _, positions := range own {
		for j, position := range positions {
			for _, other := range positions[j:] {
				hessian.SetSym(other, position, columns[j][other])
			}
		}
	}
	for j, position := range shared {
		for other, value := range columns[len(together)+j] {
			hessian.SetSym(other, position, value)
		}
	}
	hessian.AddSym(hessian, outer)
	return hessian, nil
}

// outerProducts returns the mean of ∇logp ∇logpᵀ - ∇log Z ∇log Zᵀ.
func (b *blocks) outerProducts(ctx context.Context, sample objective.Sample, theta []float64) (*mat.SymDense, error) {
	outer, err := b.logp.On(sample).Spread(ctx, theta)
	if err != nil {
		return nil, err
	}
	if b.sameZ {
		sample = objective.Sample{Rows: sample.Slice(0, 1)}
		delete(sample.Columns, objective.Weight.Name)
	}
	ofZ, err := b.logZ.On(sample).Spread(ctx, theta)
	if err != nil {
		return nil, err
	}
	ofZ.ScaleSym(-1, ofZ)
	outer.AddSym(outer, ofZ)
	return outer, nil
}

// times returns the product of the Hessian with a direction.
func (b *blocks) times(ctx context.Context, sample objective.Sample, theta, direction []float64) ([]float64, error) {
	totals, err := b.product(sample)
	if err != nil {
		return nil, err
	}
	values := b.directions.Values(direction)
	maps.Copy(values, b.layout.Values(theta))
	sums, err := totals.Run(ctx, values, sample)
	if err != nil {
		return nil, err
	}
	product := make([]float64, len(theta))
	b.layout.Fold(product, sums[1:])
	floats.Scale(1/sums[0][0], product)
	return product, nil
}
