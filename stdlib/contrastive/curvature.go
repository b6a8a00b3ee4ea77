package contrastive

// In an exponential family each Δ is linear in θ, and has only the parameters of the terms that hold its coordinate.
// The Hessian of Σ f(Δ) is then Σ f″(Δ) ∇Δ ∇Δᵀ, a small block for each neighbour, however the model is spelled.

import (
	"context"
	"sync"

	"gonum.org/v1/gonum/mat"

	"msd/internal/family"
	"msd/runtime/objective"
	"msd/symbolic"
)

// manyParameters is the number from which blocks cost less than the whole matrix.
const manyParameters = 64

// byBlocks is a mean whose curvatures are sums of Grams, if it has those.
type byBlocks struct {
	objective.Objective
	layout          *objective.Layout
	sample          objective.Sample
	hessian, metric func() []*family.Gram
}

// withBlocks takes the mean of the contrast's loss, of which each neighbour has the same share.
func (c contrast) withBlocks(mean objective.Objective, p *objective.Problem, around []neighbour, share float64) objective.Objective {
	if p.Layout.Size() < manyParameters || !around[0].finite { // which only discrete steps without a support are
		return mean
	}
	gramsOf := func(weight func(delta symbolic.Expr) symbolic.Expr) func() []*family.Gram {
		root := func(delta symbolic.Expr) symbolic.Expr { return symbolic.Sqrt(symbolic.Scale(share, weight(delta))) }
		return sync.OnceValue(func() (grams []*family.Gram) {
			for _, n := range around {
				gram := family.NewGram(n.delta, n.each(root), p.Layout)
				if gram == nil {
					return nil
				}
				grams = append(grams, gram)
			}
			return grams
		})
	}
	squaredSlope := func(delta symbolic.Expr) symbolic.Expr { return symbolic.Pow(derivative(c.residual)(delta), 2) }
	return byBlocks{mean, p.Layout, p.Sample, gramsOf(derivative(derivative(c.loss))), gramsOf(squaredSlope)}
}

func derivative(f func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr {
	t := &symbolic.Var{Name: "argument"}
	slope := symbolic.Partial(t)(f(t.At()))
	return func(at symbolic.Expr) symbolic.Expr {
		return symbolic.Substitution(map[string]symbolic.Tensor{t.Name: symbolic.Scalar(at)})(slope)
	}
}

func (b byBlocks) On(sample objective.Sample) objective.Objective {
	b.Objective, b.sample = b.Objective.On(sample), sample
	return b
}

func (b byBlocks) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	if b.hessian() == nil {
		return b.Objective.Hessian(ctx, theta)
	}
	return b.sum(ctx, b.hessian(), theta)
}

func (b byBlocks) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	if b.metric() == nil {
		return b.Objective.Metric(ctx, theta)
	}
	return b.sum(ctx, b.metric(), theta)
}

func (b byBlocks) sum(ctx context.Context, grams []*family.Gram, theta []float64) (*mat.SymDense, error) {
	all := objective.Quadratic{Linear: make([]float64, len(theta))}
	for _, gram := range grams {
		sums, err := gram.Sums(b.layout.Values(theta), b.sample)
		if err != nil {
			return nil, err
		}
		count, err := objective.AddRows(ctx, sums, b.sample)
		if err != nil {
			return nil, err
		}
		blocks, err := gram.Blocks(ctx, sums, count)
		if err != nil {
			return nil, err
		}
		all.Blocks = append(all.Blocks, blocks...)
	}
	return all.Dense(), nil
}
