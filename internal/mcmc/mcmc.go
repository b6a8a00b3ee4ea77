// Package mcmc draws from an unnormalised model.
//
// Many chains run together, as the rows of one vector program. On a continuous space they
// move in the coordinates of its chart:
//
//  1. A search from starts of every magnitude finds the modes (climb.go, modes.go, support.go).
//  2. Each mode gets a frame, an affine map from a standard normal, which is learnt from
//     the chains' positions and gradients (frame.go, warmup.go).
//  3. A sweep is a Hamiltonian trajectory, stretches that cross heavy tails, and a jump from
//     one mode to another (moves.go). On a discrete space it steps each coordinate (discrete.go).
//  4. Trial runs raise the number of sweeps between draws until successive draws are nearly
//     uncorrelated, and report if they never are (thinning.go).
//
// Each distinct row of covariates has a density of its own (groups.go). Long trials are run on a few,
// and a row that mixes no worse than those in its first, short trial takes their thinning.
package mcmc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/internal/parallel"
	"msd/lang"
	"msd/symbolic"
)

// MaxValues is the most numbers that one call draws.
const MaxValues = 1 << 28

const (
	// maxThoroughGroups is the most distinct rows of covariates that can each afford the thorough effort.
	maxThoroughGroups = 32
	// briefTrialChains are enough to judge mixing by. Learning the frames of many modes takes more.
	briefTrialChains = 64
	// maxPilots is the number of those rows, spread through the sample, whose thinning the others may adopt.
	maxPilots = 4
	// The draws are shared among about maxForks copies of the chains, to use every core.
	// A copy makes at least minForkDraws from each chain, to repay its making.
	maxForks, minForkDraws = 64, 4
)

// ErrImproper is wrapped by the error for a density whose integral is infinite.
var ErrImproper = errors.New("the density cannot be normalised")

// A RowError is a failure for the covariates of one Row, counted from 0.
type RowError struct {
	Row int
	Err error
}

func (e RowError) Error() string {
	return fmt.Sprintf("for the covariates of row %d, %v", e.Row+1, e.Err)
}
func (e RowError) Unwrap() error { return e.Err }

// A Request says what to draw.
type Request struct {
	Values symbolic.Values // the parameters
	Given  codegen.Rows    // a row of covariates for each draw; just N for a model without any
	Seed   uint64

	each int // the number of draws for each row in turn, if it is not 1
}

// Draws are observations from a model.
type Draws struct {
	Columns [][]float64 // one for each coordinate
	Diagnostics
}

// An effort sizes the search and the population for one density.
type effort struct{ starts, chains int }

var (
	thorough = effort{starts: 256, chains: 128}
	brief    = effort{starts: 16, chains: 16} // for each of many rows of covariates
)

// A population is a set of chains that are ready to draw from.
type population interface {
	// sweep moves every chain once.
	sweep()
	// state returns the chains' coordinates, as columns, and their log-densities.
	state() (columns [][]float64, logDensities []float64)
	// cost returns the evaluations of the density in one sweep of one chain.
	cost() int
	// lengthenMoves makes sweeps reach farther, after a trial that mixed slowly.
	lengthenMoves()
	// keep drops chains at random, if there are far more than n.
	keep(n int)
	// fork returns a copy that goes its own way.
	fork(random *rand.Rand) population
	// addDiagnostics adds what the chains know to the diagnostics of the last trial.
	addDiagnostics(d *Diagnostics) error
}

// A target is a model compiled for sampling.
type target interface {
	// newPopulation returns tuned chains for the given parameters and covariates.
	newPopulation(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error)
	// observe turns the chains' coordinates into observations.
	observe(ctx context.Context, columns [][]float64) ([][]float64, error)
}

// Sample returns nearly independent draws from the model, which depend on the request alone.
func Sample(ctx context.Context, model *lang.Model, request Request) (*Draws, error) {
	each := max(1, request.each)
	n, d := each*request.Given.N, model.Data.Size()
	if n < 1 || n > MaxValues/d {
		return nil, fmt.Errorf("the number of draws must be from 1 to %d, not %d", MaxValues/d, n)
	}
	t, err := compile(model, request.Values)
	if err != nil {
		return nil, err
	}
	groups, err := groupByDensity(ctx, model, request)
	if err != nil {
		return nil, err
	}
	size := thorough
	if len(groups) > maxThoroughGroups {
		size = brief
	}
	columns, trials := codegen.NewColumns(d, n), make([]*trial, len(groups))
	reports, failures := make([]Diagnostics, len(groups)), make([]error, len(groups))
	drawGroup := func(k int, precedent *trial) error {
		random := rand.New(rand.NewPCG(request.Seed, uint64(k)))
		chains, err := t.newPopulation(ctx, WithCovariates(model, request, groups[k][0]), size, random)
		if err == nil && size == brief {
			chains.keep(briefTrialChains)
		}
		if err == nil {
			trials[k], reports[k], err = draw(ctx, chains, precedent, random, columns, drawsOf(groups[k], each))
		}
		failures[k] = err
		return err
	}
	pilots := min(len(groups), maxPilots)
	err = parallel.For(ctx, pilots, func(k int) error { return drawGroup(k*len(groups)/pilots, nil) })
	if err == nil {
		precedent := worstOf(trials)
		err = parallel.For(ctx, len(groups), func(k int) error {
			if trials[k] != nil {
				return nil
			}
			return drawGroup(k, precedent)
		})
	}
	// Groups start in order, so the first to fail is the same on any number of cores.
	first := slices.IndexFunc(failures, func(err error) bool { return err != nil })
	switch {
	case first >= 0 && len(model.Given) > 0 && ctx.Err() == nil:
		return nil, RowError{groups[first][0], failures[first]}
	case first >= 0:
		return nil, failures[first]
	}
	if err != nil {
		return nil, err
	}
	columns, err = t.observe(ctx, columns)
	return &Draws{Columns: columns, Diagnostics: combine(reports)}, err
}

// CovariatesAsInputs returns the map that makes a formula's covariates inputs, so that work on them alone is hoisted.
func CovariatesAsInputs(model *lang.Model) func(symbolic.Expr) symbolic.Expr {
	inputs := map[string]symbolic.Tensor{}
	for _, z := range model.Given {
		inputs[z.Name] = (&symbolic.Var{Name: inputName(z), Shape: z.Shape, NonNegative: z.NonNegative}).Tensor()
	}
	return symbolic.Substitution(inputs)
}

func compile(model *lang.Model, values symbolic.Values) (target, error) {
	withInputs := CovariatesAsInputs(model)
	logp := withInputs(model.LogDensity())
	if model.Data.Space.Discrete {
		return newDiscreteTarget(model.Data, logp, withInputs(shortfall(model)))
	}
	t, err := newContinuousTarget(model.Data, logp, modeHints(model, values))
	if err == nil && model.Support != nil {
		t.guides, err = newGuides(model, withInputs)
	}
	return t, err
}

func inputName(z lang.Variable) string { return "given " + z.Name }

// WithCovariates returns the parameters, and those inputs for one row.
func WithCovariates(model *lang.Model, request Request, row int) symbolic.Values {
	values := symbolic.Values{}
	maps.Copy(values, request.Values)
	for _, z := range model.Given {
		for _, column := range request.Given.Columns[z.Name] {
			values[inputName(z)] = append(values[inputName(z)], column[row])
		}
	}
	return values
}

// draw fills the listed rows of out from one density. It returns the trial that set their thinning, without its snapshots.
func draw(ctx context.Context, chains population, precedent *trial, random *rand.Rand, out [][]float64, rows []int) (*trial, Diagnostics, error) {
	trial, err := chooseThinning(ctx, chains, precedent, len(rows))
	if err != nil {
		return nil, Diagnostics{}, err
	}
	report := trial.diagnostics(len(rows))
	if err := chains.addDiagnostics(&report); err != nil {
		return nil, Diagnostics{}, err
	}
	// The trial's own draws come first, latest first. Copies of the chains share out the rest.
	for _, snapshot := range slices.Backward(trial.snapshots) {
		rows = copyDraws(out, rows, snapshot[:len(out)])
	}
	trial.snapshots = nil
	share := trial.kept * max(minForkDraws, len(rows)/trial.kept/maxForks)
	parts, seed := slices.Collect(slices.Chunk(rows, share)), random.Uint64()
	return trial, report, parallel.For(ctx, len(parts), func(k int) error {
		chains := chains.fork(rand.New(rand.NewPCG(seed, uint64(k))))
		for rows := parts[k]; len(rows) > 0; {
			if err := advance(ctx, chains, trial.thinning); err != nil {
				return err
			}
			columns, _ := chains.state()
			rows = copyDraws(out, rows, columns)
		}
		return nil
	})
}

// copyDraws copies a draw from each chain to the first of the listed rows, and returns the rest of the list.
func copyDraws(out [][]float64, rows []int, columns [][]float64) []int {
	n := min(len(rows), len(columns[0]))
	for j, column := range columns {
		for chain, row := range rows[:n] {
			out[j][row] = column[chain]
		}
	}
	return rows[n:]
}

func advance(ctx context.Context, chains population, sweeps int) error {
	for range sweeps {
		if err := ctx.Err(); err != nil {
			return err
		}
		chains.sweep()
	}
	return nil
}
