package start

// The groups of rows come from normals of any shape, which cannot tell two close clusters from one long one, as a model
// of round components can. So a likelihood goes on from there by moving one component at a time, while that raises it.

import (
	"context"
	"errors"

	"msd/codegen"
	"msd/internal/descend"
	"msd/internal/mixture"
	"msd/internal/search"
	"msd/symbolic"
)

// An arrangement is a rough minimum on the clustering's rows.
type arrangement struct {
	mixture.Fit
	theta []float64
	value float64 // of the objective, without what it owes to luck
}

// A rearranger compares the arrangements of a clustering.
type rearranger struct {
	*clustering
	few   descend.Task
	terms *codegen.Map
	size  mixture.Size
}

// rearrange returns theta, or a start that leads to a higher likelihood.
func (c *clustering) rearrange(ctx context.Context, theta []float64) ([]float64, error) {
	const (
		rounds    = 8       // by when a better arrangement shows
		movesEach = 3       // of a component, at most
		mostTerms = 1 << 20 // rows times components: a pass takes milliseconds, and close clusters need many rows to show
	)
	if err := c.takeRows(ctx, max(c.rows.N, mostTerms/len(c.terms))); err != nil {
		return nil, err
	}
	var terms []symbolic.Tensor
	for _, term := range c.terms {
		terms = append(terms, symbolic.Scalar(term))
	}
	program, err := codegen.CompileMap(terms...)
	if err != nil {
		return nil, err
	}
	r := rearranger{c, c.With(c.rows), program, mixture.SizeOf(len(theta), len(terms), c.Model.Data.Size())}
	r.few.MaxRounds, r.few.Progress = rounds, search.As(search.Trial, c.Progress)
	next, err := r.settle(ctx, theta)
	for moves := 0; next != nil && moves < movesEach*len(terms); moves++ {
		theta = next.theta
		next, err = r.improve(ctx, next)
	}
	return theta, err
}

// settle descends from theta. It returns nil if the objective does not exist there.
func (r rearranger) settle(ctx context.Context, theta []float64) (*arrangement, error) {
	trace, err := descend.Within(ctx, r.few, theta, descend.Roughly)
	if errors.Is(err, search.ErrNoValue) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	terms, err := r.terms.Run(ctx, r.Layout.Values(trace.Theta), r.rows.Rows)
	if err != nil {
		return nil, err
	}
	fit := mixture.NewFit(r.columns, r.rows.Weights(), terms, r.size)
	return &arrangement{fit, trace.Theta, trace.Objective + fit.Luck/r.rows.Count()}, nil
}

// improve returns the first move that gains more than chance would, or nil.
func (r rearranger) improve(ctx context.Context, from *arrangement) (*arrangement, error) {
	leastGain := r.size.Parameters / 2 / r.rows.Count() // Each parameter gains 1/2 by chance.
	for move := range from.Moves(r.random) {
		settled := make([][]float64, len(r.parts))
		for k, p := range r.parts {
			for _, position := range p.positions {
				settled[k] = append(settled[k], from.theta[position])
			}
		}
		for _, k := range move.Changed {
			settled[k] = nil
		}
		theta, err := r.fit(ctx, move.Groups, settled)
		if err != nil {
			return nil, err
		}
		next, err := r.settle(ctx, theta)
		if err != nil || next != nil && next.value < from.value-leastGain {
			return next, err
		}
	}
	return nil, nil
}
