package mcmc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// A lattice is a model whose coordinates each take two values.
type lattice struct {
	data lang.Variable
	logp *codegen.Map
}

func newLattice(data lang.Variable, logp symbolic.Expr) (*lattice, error) {
	m, err := codegen.CompileMap(symbolic.Scalar(logp))
	return &lattice{data, m}, err
}

func (*lattice) observe(_ context.Context, columns [][]float64) ([][]float64, error) {
	return columns, nil
}

func (l *lattice) populate(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error) {
	x := codegen.NewColumns(l.data.Size(), size.chains)
	for _, column := range x {
		for chain := range column {
			column[chain] = [...]float64{l.data.Space.Low, l.data.Space.High}[random.IntN(2)]
		}
	}
	f := newFlips(l.data, l.logp.Bind(values), x, random)
	if err := advance(ctx, f, 32); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(f.height, func(height float64) bool { return math.IsInf(height, -1) }) {
		return nil, errors.New("logp does not exist at the points that were tried: check the parameters' values")
	}
	return f, nil
}

// flips is a population on a lattice.
type flips struct {
	data         lang.Variable
	logp         codegen.BoundMap
	x            codegen.Rows
	height, next []float64
	random       *rand.Rand
}

func newFlips(data lang.Variable, logp codegen.BoundMap, x [][]float64, random *rand.Rand) *flips {
	n := len(x[0])
	f := &flips{data, logp, codegen.Rows{N: n, Columns: map[string][][]float64{data.Name: x}}, make([]float64, n), make([]float64, n), random}
	f.evaluate(f.height)
	return f
}

func (f *flips) evaluate(heights []float64) {
	f.logp.RunRange(f.x, 0, f.x.N, [][]float64{heights})
	for chain, height := range heights {
		if !(height <= math.MaxFloat64) {
			heights[chain] = math.Inf(-1)
		}
	}
}

// sweep is a Gibbs update of each coordinate. It then offers to flip them
// all, which joins the two modes of a strongly coupled model.
func (f *flips) sweep() {
	x, _ := f.state()
	for j := range x {
		f.offer(x[j : j+1])
	}
	f.offer(x)
}

// offer flips the columns in each chain with probability p' / (p + p').
func (f *flips) offer(columns [][]float64) {
	ends := f.data.Space.Low + f.data.Space.High
	for _, column := range columns {
		for chain, x := range column {
			column[chain] = ends - x
		}
	}
	f.evaluate(f.next)
	for chain, next := range f.next {
		if f.random.Float64()*(1+math.Exp(f.height[chain]-next)) < 1 || math.IsInf(f.height[chain], -1) && f.random.IntN(2) == 0 {
			f.height[chain] = next
			continue
		}
		for _, column := range columns {
			column[chain] = ends - column[chain]
		}
	}
}

func (f *flips) state() ([][]float64, []float64) { return f.x.Columns[f.data.Name], f.height }

func (f *flips) fork(random *rand.Rand) population {
	x, _ := f.state()
	return newFlips(f.data, f.logp, cloneColumns(x), random)
}

// cost counts a sweep as few evaluations in any dimension, since none takes a gradient and no fewer will do.
func (*flips) cost() int                 { return 8 }
func (*flips) intensify()                {}
func (*flips) review(*Diagnostics) error { return nil }
