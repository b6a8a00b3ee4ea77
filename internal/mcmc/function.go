package mcmc

import (
	"context"
	"math"
	"math/rand/v2"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
	"msd/lang"
	"msd/symbolic"
)

// A Function returns a log-density on the whole of Euclidean space, and fills its gradient. It must be safe for concurrent use.
type Function func(u, gradient []float64) (float64, error)

// Chains draw from a Function. They are few, since each evaluation may be a pass over a sample.
type Chains struct {
	population *chains
	function   *pointwise
}

// Tune returns chains on the mode that lies uphill from 0. If search is set, they are also on any others that are found around it.
func Tune(ctx context.Context, f Function, dim int, search bool, seed uint64) (*Chains, error) {
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	space := lang.Variable{Var: &symbolic.Var{Name: coordinates, Shape: []int{dim}}, Space: lang.Space{Low: math.Inf(-1), High: math.Inf(1)}}
	function, random := &pointwise{ctx: ctx, f: f}, rand.New(rand.NewPCG(seed, 0))
	p := &density{continuousTarget: &continuousTarget{data: space, backend: backend}, bound: function, dim: dim}
	step := newBlock(dim, 1)
	for _, row := range step.rows {
		row[0] = 1.0 / firstSteps
	}
	modes, err := p.addModes(ctx, nil, newPoints(dim, 1), step)
	if err == nil && search {
		at, step := p.startsAroundModes(modes, brief.starts, random)
		modes, err = p.addModes(ctx, modes, at, step)
	}
	c := &Chains{function: function}
	if err == nil {
		c.population, err = p.populate(ctx, modes, brief, random)
	}
	if function.err != nil {
		return nil, function.err
	}
	return c, err
}

// Count returns the number of chains.
func (c *Chains) Count() int { return len(c.population.logRatio) }

// Draw returns so many draws from each chain, chain after chain, with so many sweeps between them.
func (c *Chains) Draw(ctx context.Context, length, sweeps int) ([][]float64, error) {
	draws := make([][]float64, c.Count()*length)
	for k := range length {
		if err := advance(ctx, c.population, sweeps); err != nil {
			return nil, err
		}
		for chain := range c.Count() {
			draws[chain*length+k] = c.population.now.u.column(chain)
		}
	}
	return draws, c.function.err
}

// Cost returns the evaluations in one sweep of one chain.
func (c *Chains) Cost() int { return c.population.cost() }

// An evaluator fills columns with the log-density and its gradient, for a range of rows of coordinates.
type evaluator interface {
	RunRange(rows codegen.Rows, from, to int, out [][]float64)
}

// pointwise is the evaluator of a Function. After an error it finds no density anywhere.
type pointwise struct {
	ctx context.Context //nolint:containedctx // An evaluator takes none.
	f   Function
	err error
}

func (p *pointwise) RunRange(rows codegen.Rows, from, to int, out [][]float64) {
	at, gradients := block{rows: rows.Columns[coordinates]}, block{rows: out[1:]}
	for k := range to - from {
		out[0][k] = math.Inf(-1)
	}
	if p.err != nil {
		return
	}
	p.err = parallel.For(p.ctx, to-from, func(k int) (err error) {
		gradient := make([]float64, len(at.rows))
		out[0][k], err = p.f(at.column(from+k), gradient)
		gradients.setColumn(k, gradient)
		return err
	})
}
