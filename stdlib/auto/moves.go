package auto

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/float"
)

// A state is the positions of some chains, with the log-density at each.
type state struct {
	block vector.Matrix // a row for each coordinate
	u     [][]float64   // its rows
	logp  []float64
}

func newState(dimension, count int) state {
	block := codegen.NewBlock(dimension, count)
	return state{block, codegen.RowsOf(block), make([]float64, count)}
}

func (s state) set(from state) {
	copy(s.block.Data, from.block.Data)
	copy(s.logp, from.logp)
}

func (s state) snapshot() state {
	other := newState(len(s.u), len(s.logp))
	other.set(s)
	return other
}

// take copies one chain from another state.
func (s state) take(from state, chain int) {
	s.logp[chain] = from.logp[chain]
	for j, column := range s.u {
		column[chain] = from.u[j][chain]
	}
}

// walkers are chains that move together, each with the covariates of its own row.
type walkers struct {
	kernel
	state
	count  int
	random []rand.Rand // of each chain

	proposal state
	inputs   codegen.Rows // the proposal, with the covariates
	logRatio []float64    // what a proposal adds to its log-density: the log-Jacobian of the move, or -Inf to refuse it
	accepted int

	momentum, force, scratch state
}

func (k kernel) start(rows codegen.Rows, random []rand.Rand) *walkers {
	d, n := k.model.Data.Size(), rows.N
	w := &walkers{
		kernel: k, count: n, random: random, inputs: rows.Slice(0, n), logRatio: make([]float64, n),
		proposal: newState(d, n), momentum: newState(d, n), force: newState(d, n), scratch: newState(d, n),
	}
	w.inputs.Columns[k.free.Name] = w.proposal.u
	for j, column := range k.starts(rows, random) {
		copy(w.proposal.u[j], column)
	}
	w.evaluate()
	w.state = w.proposal.snapshot()
	return w
}

// evaluate finds the log-density of the proposal.
func (w *walkers) evaluate() {
	w.densityAt.RunRange(w.inputs, 0, w.count, [][]float64{w.proposal.logp})
}

// accepts is Metropolis's rule. It never leaves or enters a point where the density is not finite.
func (w *walkers) accepts(chain int, logRatio float64) bool {
	change := w.proposal.logp[chain] - w.logp[chain] + logRatio
	return float.Finite(change) && (change >= 0 || change > -w.random[chain].ExpFloat64())
}

// decide accepts or refuses each chain's proposal.
func (w *walkers) decide() {
	for chain, logRatio := range w.logRatio {
		if w.accepts(chain, logRatio) {
			w.take(w.proposal, chain)
			w.accepted++
		}
	}
}

// mostCoordinates bounds the single moves on each side of a trajectory, so that they do not take most of the time.
const mostCoordinates = 8

// step makes each kind of move. They are reversible, and so is the whole, because it reads the same backwards.
func (w *walkers) step() {
	if w.model.Data.Space.Discrete {
		w.moveCoordinates(len(w.u))
		w.reflect()
		w.moveCoordinates(len(w.u))
		return
	}
	w.jump()
	w.stretch()
	w.moveCoordinates(min(len(w.u), mostCoordinates))
	w.hamiltonian()
	w.moveCoordinates(min(len(w.u), mostCoordinates))
	w.stretch()
	w.jump()
}

// evaluationsInStep returns about how many logps a step costs.
func evaluationsInStep(dimension int) float64 {
	const others = 20 // for a trajectory, the stretches and the jumps
	return float64(2*dimension + others)
}

// moveCoordinates moves one coordinate at a time, chosen at random.
func (w *walkers) moveCoordinates(moves int) {
	move, chosen := w.coordinateMove(), make([]int, w.count)
	w.proposal.set(w.state)
	for range moves {
		for chain := range chosen {
			j := w.random[chain].IntN(len(w.u))
			chosen[chain], w.proposal.u[j][chain] = j, move(j, w.u[j][chain], &w.random[chain])
		}
		w.evaluate()
		for chain, j := range chosen {
			if w.accepts(chain, 0) {
				w.u[j][chain], w.logp[chain] = w.proposal.u[j][chain], w.proposal.logp[chain]
			}
			w.proposal.u[j][chain] = w.u[j][chain]
		}
	}
}

// coordinateMove returns the proposal for the j-th coordinate. It adds the difference between two rows, which crosses the
// barriers of a density that has wells along each coordinate. A discrete one takes single steps too, or if it has few values, only those.
func (w *walkers) coordinateMove() func(j int, u float64, random *rand.Rand) float64 {
	const fewLevels = 4
	space := &w.model.Data.Space
	step := func(_ int, x float64, random *rand.Rand) float64 { return space.Next(x, float64(2*random.IntN(2)-1)) }
	switch {
	case !space.Discrete:
		return func(j int, u float64, random *rand.Rand) float64 {
			return w.wrap(u + w.landscape.difference(j, random))
		}
	case space.Levels() == 2:
		return func(_ int, x float64, _ *rand.Rand) float64 { return space.Low + space.High - x }
	case space.Levels() <= fewLevels:
		return step
	}
	return func(j int, x float64, random *rand.Rand) float64 {
		if random.IntN(2) == 0 {
			return step(j, x, random)
		}
		far := x + w.landscape.difference(j, random)
		if space.Holds(far) {
			return far
		}
		return x
	}
}

// reflect offers half of the chains their mirror image in a finite range, which joins the two modes of a strongly coupled model.
func (w *walkers) reflect() {
	ends := w.model.Data.Space.Low + w.model.Data.Space.High
	if !float.Finite(ends) {
		return
	}
	for j, column := range w.proposal.u {
		floats.ScaleTo(column, -1, w.u[j])
		floats.AddConst(ends, column)
	}
	for chain := range w.logRatio {
		w.logRatio[chain] = math.Log(float64(w.random[chain].IntN(2)))
	}
	w.evaluate()
	w.decide()
}

// stretch scales each position about the centre, which crosses a heavy tail that short steps would take long over.
func (w *walkers) stretch() {
	const spread = 0.6 // of the logarithm of the factor
	factors := w.scratch.logp
	for chain := range factors {
		logFactor := spread * w.random[chain].NormFloat64()
		factors[chain], w.logRatio[chain] = math.Exp(logFactor), float64(len(w.u))*logFactor
	}
	for j, column := range w.proposal.u {
		copy(column, w.u[j])
		floats.AddConst(-w.landscape.centre[j], column)
		floats.Mul(column, factors)
		floats.AddConst(w.landscape.centre[j], column)
	}
	w.proposeWithinOneTurn()
}

// jump carries each position from its cluster to the same place in another, which is what the weights of far modes depend on.
func (w *walkers) jump() {
	point := make([]float64, len(w.u))
	for chain := range w.count {
		clusters := w.landscape.clusterings[w.random[chain].IntN(len(w.landscape.clusterings))]
		w.logRatio[chain] = clusters.carry(column(point, w.u, chain), &w.random[chain])
		for j, value := range point {
			w.proposal.u[j][chain] = value
		}
	}
	w.proposeWithinOneTurn()
}

// proposeWithinOneTurn decides on a move that is not the same in every turn of an angle, and so may not leave its own.
func (w *walkers) proposeWithinOneTurn() {
	for j := 0; j < len(w.u) && w.model.Data.Space.Period > 0; j++ {
		for chain, value := range w.proposal.u[j] {
			if value != w.wrap(value) {
				w.logRatio[chain] = math.Inf(-1)
			}
		}
	}
	w.evaluate()
	w.decide()
}

// hamiltonian follows a trajectory by leapfrog steps, in coordinates in which the score has covariance I.
func (w *walkers) hamiltonian() {
	sizes := make([]float64, w.count)
	for chain := range sizes { // Steps of many sizes serve parts of the density that have other scales.
		sizes[chain] = w.stepSize * (0.5 + w.random[chain].Float64())
	}
	clear(w.logRatio)
	for _, column := range w.momentum.u {
		for chain := range column {
			column[chain] = w.random[chain].NormFloat64()
		}
	}
	w.addKineticEnergy(1)
	w.proposal.set(w.state)
	w.push(sizes, 0.5)
	for leap := range w.leaps {
		w.backend.Mul(w.scratch.block, w.colour, w.momentum.block)
		addScaled(w.proposal, 1, sizes, w.scratch)
		w.push(sizes, min(1, float64(w.leaps-leap)-0.5))
	}
	w.addKineticEnergy(-1)
	for _, column := range w.proposal.u {
		for chain, value := range column {
			column[chain] = w.wrap(value)
		}
	}
	w.decide()
}

// push evaluates the proposal, and adds a share of a step's impulse to the momentum.
func (w *walkers) push(sizes []float64, share float64) {
	w.slopeAt.RunRange(w.inputs, 0, w.count, slices.Concat([][]float64{w.proposal.logp}, w.force.u))
	w.backend.Mul(w.scratch.block, w.whiten, w.force.block)
	addScaled(w.momentum, share, sizes, w.scratch)
}

// addScaled adds to each chain its change, times its size and a share. It spoils the change.
func addScaled(to state, share float64, sizes []float64, change state) {
	for j, column := range change.u {
		floats.Mul(column, sizes)
		floats.AddScaled(to.u[j], share, column)
	}
}

func (w *walkers) addKineticEnergy(sign float64) {
	for _, column := range w.momentum.u {
		for chain, p := range column {
			w.logRatio[chain] += sign * p * p / 2
		}
	}
}
