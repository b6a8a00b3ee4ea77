// Package auto is the default estimator. It reaches the precision of maximum likelihood from the unnormalised logp alone.
//
// Each row x is compared with a set of weighted points y, and its loss is
//
//	log Σ w(y) p(y) - log p(x),
//
// in which the normalising constant cancels. The sets come from one of three designs:
//
//   - A grid (grid.go) is one set for all rows: the nodes of a quadrature, or every value of a small discrete space.
//     The loss is then the negative log-likelihood itself.
//   - An orbit (orbit.go) is a lattice through the row, for one coordinate with covariates.
//   - A chain (chain.go) is a stretch of a reversible Markov chain through the row, in any dimension.
//
// An orbit or a chain is equally likely to have come from any of its points, but for their weights, so the loss is the
// exact conditional log-likelihood of which one was observed. That is consistent however few the points, and however
// slowly the chain mixes, and it tends to the likelihood as the points fill the density. They are put where a pilot
// estimate has its density, so the fit starts from a Stein estimate and sharpens it (pilot.go).
package auto

import (
	"context"
	"fmt"
	"math"

	"msd/codegen"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Plugins returns the estimator auto.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{objective.Estimator{
		Name: "auto", Objective: exactOrBySets, Default: offer, MayDecline: true,
		Doc: "The mean over rows x of log Σ w(y) p(y) - log p(x), in which the normalising constant cancels. The points y are the " +
			"nodes of a quadrature, or a Markov chain through the row, placed by a Stein estimate. A mixture of known integrals needs none. The default.",
	}}
}

// rank is above those of the Stein methods.
const rank = 100

// offer stands back from a model that has a diffusion or a kernel, since only other methods would read them.
func offer(model *lang.Model) (int, string) {
	if model.Diffusion != nil || model.HasKernel {
		return 0, ""
	}
	return rank, ""
}

// A design makes the sets with which rows are compared.
type design interface {
	// sets returns those of some rows, placed by the density at a pilot estimate.
	sets(ctx context.Context, rows codegen.Rows, pilot []float64) (*sets, error)
	// random reports whether equal rows get different sets.
	random() bool
	// shared reports whether all rows have one set.
	shared() bool
	// describe says in a few words what the objective is.
	describe() string
}

// A placedDesign gives each row a set of its own, which depends on the pilot and may have any size.
type placedDesign interface {
	design
	sizes() setSize
	resized(size int) placedDesign
}

func build(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
	if err := checkFeasible(p); err != nil {
		return nil, err
	}
	r := newRehearsal(ctx, p)
	if err := r.declineIfGaussian(ctx); err != nil {
		return nil, err
	}
	l, err := newLikelihood(p)
	if err != nil {
		return nil, err
	}
	if p.FormOnly {
		if design, placed := l.design.(placedDesign); placed {
			l = l.resized(design.sizes().least)
		}
		return l, nil
	}
	pilot, err := r.run(ctx, l)
	if err != nil {
		return nil, err
	}
	if q, isQuadrature := l.design.(quadrature); isQuadrature && len(r.switches) > 0 {
		l.design = q.forKinks(p.Sample.Total())
	}
	return l.sharpened(ctx, pilot)
}

func decline(format string, args ...any) error {
	return objective.Declined{Reason: "since " + fmt.Sprintf(format, args...)}
}

const (
	// maxParameters is where the matrices of a pass start to cost more than a Stein fit by orders of magnitude.
	maxParameters = 500
	// maxCoordinates is where a step of a chain does, whose cost grows with the square of their number.
	maxCoordinates = 200
	// leastRows is the fewest rows of several coordinates whose gradients can show their own spread.
	leastRows = 10
)

func checkFeasible(p *objective.Problem) error {
	switch {
	case p.Model.Penalty != nil && p.Model.Penalty.Parametric:
		return decline("the model has a penalty")
	case p.Layout.Size() == 0:
		return decline("the model has no parameters")
	case p.Layout.Size() > maxParameters:
		return decline("the model has over %d parameters", maxParameters)
	case p.Model.Data.Size() > maxCoordinates:
		return decline("each row has over %d coordinates", maxCoordinates)
	case p.Model.Data.Size() > 1 && p.Sample.Total() < leastRows:
		return decline("there are fewer than %d rows", leastRows)
	case p.Robust && p.Sample.Stream != nil:
		return fmt.Errorf("a robust fit weighs each row by its own, so its data %w", objective.ErrNeedsMemory)
	}
	return nil
}

// newDesign returns the most exact design that the problem can afford.
func newDesign(p *objective.Problem, code *programs) (design, error) {
	const maxGridNumbers = 1 << 22 // states times parameters: a few milliseconds a pass
	x, conditional := p.Model.Data, len(p.Model.Given) > 0
	states := math.Inf(1)
	if x.Space.Discrete {
		states = math.Pow(x.Space.Levels(), float64(x.Size()))
	}
	switch {
	case !conditional && states*float64(p.Layout.Size()+x.Size()) <= maxGridNumbers:
		return everyState{x: x}, nil
	case !conditional && x.Size() == 1:
		return newQuadrature(p, code), nil
	case p.Sample.Stream != nil && p.Sample.Streamed == 0:
		return nil, decline("the rows have not been counted")
	case states <= usualSize && states <= mostMembers(p):
		return everyState{x: x, forEachRow: true}, nil
	case x.Size() == 1:
		return newOrbits(p, code)
	}
	return newChains(p, code)
}

const (
	// usualSize is the points of a lattice that integrates a smooth density with one mode to several digits.
	usualSize = 32
	leastSize = 6
)

// mostMembers returns the size of the sets that fill the memory allowed them, 256 MB.
// A stream gets no more, so that its estimate is the one of a fit in memory.
func mostMembers(p *objective.Problem) float64 {
	const maxNumbers = 1 << 25
	return maxNumbers / allRows(p.Sample) / float64(p.Model.Data.Size()+1)
}

// allRows returns the number of rows, without repeats. That is judged from the pilot, which is all that a stream has.
func allRows(s objective.Sample) float64 {
	if s.Frequencies() == nil {
		return s.Total()
	}
	pilot := s.Pilot()
	return float64(pilot.N) * s.Total() / pilot.Observed()
}

// setSize is the members of each set of a placedDesign, with the range for the final fit. All are even.
type setSize struct{ size, least, most int }

func (s setSize) sizes() setSize { return s }

func (setSize) shared() bool { return false }

// affordableSize returns the wanted sizes, as far as they can be afforded when each member needs so many evaluations of logp.
func affordableSize(p *objective.Problem, pilot, least int, evaluations float64) (setSize, error) {
	const (
		maxWork                = 4e10 // instructions, which take some seconds
		maxPoints              = 1024 // beyond which a set that still gains is not likely to catch up
		passes                 = 10   // of a search from the pilot, each of which may form a p × p matrix
		productsPerInstruction = 8
		overhead               = 100 // of choosing and accepting a point, in instructions
	)
	instructions, products := codegen.Cost(symbolic.Scalar(p.Model.LogP))
	cost, size := float64(overhead+instructions+products/productsPerInstruction), float64(p.Layout.Size())
	work := p.Sample.Total() * (evaluations*cost + passes*(cost+size*size/productsPerInstruction))
	most := int(min(maxPoints, maxWork/work, mostMembers(p)*allRows(p.Sample)/p.Sample.Total())) / 2 * 2
	if most < leastSize {
		return setSize{}, decline("the likelihood of so many rows and coordinates would cost too much")
	}
	return setSize{min(pilot, most), min(least, most), most}, nil
}
