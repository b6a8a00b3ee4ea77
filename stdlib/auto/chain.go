package auto

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/internal/float"
	"msd/internal/parallel"
	"msd/runtime/objective"
	"msd/symbolic"
)

// chains is the design for any dimension. A row's set is K successive states of a Markov chain that is reversible for the
// pilot's density q, with the row at a random place among them (Besag and Clifford's serial method). Whatever the density
// p of the row, each state y is then the observed one with a probability in proportion to p(y) / q(y).
type chains struct {
	*programs
	setSize
	seed uint64

	density, slope *codegen.Map // of u: the log-density; and that with its gradient
	reference      codegen.Rows // some rows, which show the moves how far to go
	landscape      landscape
}

// chainsTogether is the number of chains that move as the lanes of one program.
const chainsTogether = 256

func newChains(p *objective.Problem, code *programs) (_ design, err error) {
	const (
		referenceRows        = 512
		pilotSize, finalSize = 16, 48 // K independent states would miss 1/K of the information
	)
	c := &chains{programs: code, seed: p.Seed, reference: p.Sample.Pilot().Observations(referenceRows, p.Seed)}
	if c.setSize, err = affordableSize(p, pilotSize, finalSize, evaluationsInStep(p.Model.Data.Size())); err != nil {
		return nil, err
	}
	u := code.free.Tensor()
	logp := symbolic.Substitution(map[string]symbolic.Tensor{p.Model.Data.Name: code.chart.Point(u)})(p.Model.LogDensity())
	logp = symbolic.Add(logp, code.chart.LogJacobian(u))
	if c.density, err = codegen.CompileMap(symbolic.Scalar(logp)); err != nil {
		return nil, err
	}
	if !p.Model.Data.Space.Discrete {
		c.slope, err = codegen.CompileMap(symbolic.Scalar(logp), symbolic.Gradient(logp, code.free)[0])
	}
	random := rand.New(rand.NewPCG(p.Seed, 3))
	c.landscape = newLandscape(c.starts(c.reference, c.forReference(random)), random)
	c.landscape.clusterings = append(c.landscape.clusterings, c.componentCells(p)...)
	return c, err
}

// forReference lets all the reference rows share a generator, since they are never cut apart.
func (c *chains) forReference(random *rand.Rand) []rand.Rand {
	return slices.Repeat([]rand.Rand{*random}, c.reference.N)
}

func (c chains) resized(size int) placedDesign {
	c.size = size
	return &c
}

func (*chains) random() bool { return true }

func (c *chains) describe() string {
	return fmt.Sprintf("the likelihood of each row among %d states of a Markov chain through it", c.size)
}

// starts returns coordinates for the rows. One on the boundary starts just inside it.
func (c *chains) starts(rows codegen.Rows, random []rand.Rand) [][]float64 {
	const nearEdge = 10 // in a chart that takes logarithms
	u := c.coordinates(rows.Columns[c.model.Data.Name])
	point := make([]float64, len(u))
	for row := range rows.N {
		for j, value := range column(point, u, row) {
			if !float.Finite(value) {
				point[j] = math.Copysign(nearEdge, value)
			}
		}
		if c.chart.DrawSpare != nil {
			c.chart.DrawSpare(point, &random[row])
		}
		for j, value := range point {
			u[j][row] = value
		}
	}
	return u
}

func (c *chains) sets(ctx context.Context, rows codegen.Rows, pilot []float64) (*sets, error) {
	values := c.layout.Values(pilot)
	k, logp := c.tunedKernel(values), c.logp.Bind(values)
	all := newSets(c.model.Data.Size(), rows.N, c.size)
	return all, parallel.For(ctx, (rows.N+chainsTogether-1)/chainsTogether, func(chunk int) error {
		from, to := chunk*chainsTogether, min((chunk+1)*chainsTogether, rows.N)
		own, s := rows.Slice(from, to), all.of(from, to)
		c.walk(s, k.start(own, randomFor(rows, c.seed, from, to)))
		c.weigh(s, own, logp)
		return nil
	})
}

// walk fills the sets with coordinates. Each chain goes forwards from its row for a random number of steps, and then
// returns to the row for the steps that come before it, which by reversibility are made in the same way.
func (c *chains) walk(s *sets, w *walkers) {
	origin, turns := w.snapshot(), make([]int, w.count)
	for chain := range turns {
		turns[chain] = 1 + w.random[chain].IntN(s.size)
	}
	for member := 1; member < s.size; member++ {
		for chain, turn := range turns {
			if turn == member {
				w.take(origin, chain)
			}
		}
		w.step()
		for j, column := range w.u {
			for chain, value := range column {
				s.points[j][chain*s.size+member] = value
			}
		}
	}
}

// weigh turns coordinates into points, puts each row first in its set, and gives each member the weight q(x) / q(y) / K.
// The loss is then 0 at the pilot.
func (c *chains) weigh(s *sets, rows codegen.Rows, logp codegen.BoundMap) {
	w := c.workers.Get().(*worker)
	defer c.workers.Put(w)
	points, _ := c.points(s.points)
	for j, column := range s.points {
		copy(column, points[j])
		for row, x := range rows.Columns[c.model.Data.Name][j] {
			column[row*s.size] = x
		}
	}
	logq, _ := run(logp, w.asRows(s, rows), &w.atMembers)
	logSize := math.Log(float64(s.size))
	for k := range logq {
		s.logWeight[k] = logq[k/s.size*s.size] - logq[k] - logSize
	}
}
