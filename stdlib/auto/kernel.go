package auto

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
	"msd/internal/float"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A kernel is the chains' Markov kernel for one pilot estimate.
type kernel struct {
	*chains
	densityAt, slopeAt codegen.BoundMap

	// Of Hamiltonian trajectories:
	colour, whiten vector.Matrix // A and Aᵀ, where A Aᵀ is the inverse of the score's covariance
	stepSize       float64
	leaps          int
}

// tunedKernel sizes the leapfrog steps on a few rows, by stochastic approximation.
func (c *chains) tunedKernel(values symbolic.Values) kernel {
	const (
		rows, trials, acceptance = 128, 8, 0.75
		quarterTurn              = 1.5 // the length of a trajectory that takes a standard normal to an independent point
		leastLeaps, mostLeaps    = 2, 8
	)
	k := kernel{chains: c, densityAt: c.density.Bind(values)}
	if c.slope == nil {
		return k
	}
	k.slopeAt = c.slope.Bind(values)
	random := c.forReference(rand.New(rand.NewPCG(c.seed, 2)))
	k.colour, k.whiten = k.start(c.reference, random).scoreRoot()
	k.stepSize = math.Pow(float64(len(c.landscape.centre)), -0.25)
	few := objective.Sample{Rows: c.reference}.Subsample(rows, c.seed).Rows
	for trial := 0; ; trial++ {
		k.leaps = min(max(int(math.Round(quarterTurn/k.stepSize)), leastLeaps), mostLeaps)
		if trial == trials {
			k.stepSize = min(k.stepSize, quarterTurn/leastLeaps)
			return k
		}
		w := k.start(few, random)
		w.hamiltonian()
		k.stepSize *= math.Exp(2 * (float64(w.accepted)/float64(few.N) - acceptance))
	}
}

// scoreRoot returns A and Aᵀ from the scores at the walkers' positions. Where the density is flat, the rows' spread stands in.
func (w *walkers) scoreRoot() (colour, whiten vector.Matrix) {
	d := len(w.u)
	w.slopeAt.RunRange(w.inputs, 0, w.count, append([][]float64{w.proposal.logp}, w.force.u...))
	covariance, score := mat.NewSymDense(d, nil), make([]float64, d)
	for chain := range w.count {
		if float.Finite(floats.Sum(column(score, w.force.u, chain))) {
			covariance.SymRankOne(covariance, 1/float64(w.count), mat.NewVecDense(d, score))
		}
	}
	const flatShare = 0.25 // of the precision of a normal with the rows' spread
	for j, spread := range w.landscape.spread {
		covariance.SetSym(j, j, max(covariance.At(j, j), flatShare/(spread*spread)))
	}
	root, a := factor.Damped(covariance, math.Pow(float64(d)/float64(w.count), 4)), mat.NewDense(d, d, nil)
	for j := 0; j < d && root != nil; j++ {
		clear(score)
		score[j] = 1
		a.SetCol(j, root.Colour(score))
	}
	return vector.View(a), vector.View(mat.DenseCopyOf(a.T()))
}

// A landscape is where some rows lie, in the chart.
type landscape struct {
	u              [][]float64
	centre, spread []float64
	clusterings    []clustering // into several numbers of clusters, since that of the modes is not known
}

func newLandscape(u [][]float64, random *rand.Rand) landscape {
	const tries = 2
	l := landscape{u: u}
	for _, column := range u {
		centre := stats.Median(column, nil)
		l.centre, l.spread = append(l.centre, centre), append(l.spread, stats.TypicalSize(column, nil, centre))
	}
	for _, count := range []int{2, 3, 5, 9} {
		l.clusterings = append(l.clusterings, l.newClustering(stats.Clusters(u, nil, count, tries, random)))
	}
	return l
}

// difference returns that of one coordinate between two random rows. It is as likely as its negative.
func (l landscape) difference(j int, random *rand.Rand) float64 {
	both, n := random.Uint64(), uint64(len(l.u[j]))
	return l.u[j][(both>>32)*n>>32] - l.u[j][uint64(uint32(both))*n>>32]
}

// A clustering cuts the space into the cells that are nearest to each of some centres.
type clustering struct {
	centres, spreads [][]float64
	logVolumes       []float64
	inverseUnits     []float64 // in which distances are measured
}

func (l landscape) newClustering(centres [][]float64) clustering {
	c := clustering{centres: centres}
	for _, spread := range l.spread {
		c.inverseUnits = append(c.inverseUnits, 1/spread)
	}
	members, point := make([][]int, len(centres)), make([]float64, len(l.u))
	for row := range l.u[0] {
		nearest := c.nearest(column(point, l.u, row))
		members[nearest] = append(members[nearest], row)
	}
	for k, rows := range members {
		spreads, logVolume := make([]float64, len(l.u)), 0.0
		for j, column := range stats.Rows(l.u, rows) {
			spreads[j] = l.spread[j]
			if len(rows) > 2 {
				spreads[j] = stats.TypicalSize(column, nil, centres[k][j])
			}
			logVolume += math.Log(spreads[j])
		}
		c.spreads, c.logVolumes = append(c.spreads, spreads), append(c.logVolumes, logVolume)
	}
	return c
}

func (c clustering) nearest(point []float64) (nearest int) {
	least := math.Inf(1)
	for k, centre := range c.centres {
		distance := 0.0
		for j, x := range point {
			distance += math.Abs(x-centre[j]) * c.inverseUnits[j]
		}
		if distance < least {
			nearest, least = k, distance
		}
	}
	return nearest
}

// carry moves a point from its cell to a random other one. It returns the log-Jacobian of
// the move, or -Inf if the point misses that cell, since no move could then bring it back.
func (c clustering) carry(point []float64, random *rand.Rand) float64 {
	from := c.nearest(point)
	to := (from + 1 + random.IntN(len(c.centres)-1)) % len(c.centres)
	for j, x := range point {
		point[j] = c.centres[to][j] + (x-c.centres[from][j])*c.spreads[to][j]/c.spreads[from][j]
	}
	if c.nearest(point) != to {
		return math.Inf(-1)
	}
	return c.logVolumes[to] - c.logVolumes[from]
}
