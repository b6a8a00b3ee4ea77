// Package search holds the record of a minimisation. Solvers write it, and the diagnosis reads it.
package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
)

// ErrNoValue reports that a search had nowhere to start.
var ErrNoValue = diag.Errorf("the objective or one of its derivatives is not finite at the starting values: "+
	"give starts at which logp exists for every row, as in `param a: real = 1` or %v", diag.Set("start", "a=1"))

// ValueNoise is the rounding error of an objective's value, as a share of one row's term.
const ValueNoise = 1e-10

// A Trace is what a solver did, and where it ended.
type Trace struct {
	Solver    string
	Theta     []float64 // the parameters, packed
	Objective float64
	Hessian   *mat.SymDense // at Theta and on all rows, if the solver has it

	Stationary bool    // whether the gradient vanishes at Theta
	Distance   float64 // from a stationary point, in standard errors, if the solver measured it
	Defect     Defect

	// Rounds are the points at which the solver measured the curvature, up to Theta.
	Rounds []Round
	// StdErr is a rough standard error of each unconstrained coordinate, or nil.
	StdErr []float64
	// Optimism is how much lower the value is expected to be than on fresh rows: tr(H⁻¹C) / n.
	Optimism float64

	Path        []Step // every step from the start; empty for a closed form
	Evaluations int    // of the objective, on any rows
	Passes      int    // of those, the ones on all rows
}

// Minimum reports whether the trace ends at a strict local minimum.
func (t *Trace) Minimum() bool { return t.Stationary && t.Defect.Kind == None }

// A Step is a point on the way.
type Step struct {
	Theta []float64 // nil in the Path of a model with thousands of parameters
	Value float64   // of the objective on Rows rows
	Rows  int       // fewer than the sample's in a minibatch or a warm start
	Kind  StepKind
}

// A StepKind says what the Value of a Step measures. Earlier kinds say more.
type StepKind int

// The kinds of step.
const (
	Descent   StepKind = iota // the objective, on rows that stay the same
	HeldOut                   // the objective, on rows that training does not see
	Minibatch                 // the objective, on rows that change with each step
	Trial                     // some objective, in a search for a start
)

// Beats reports whether a step is better to go on from than an earlier one.
func (s Step) Beats(earlier Step) bool {
	if s.Kind == Minibatch && earlier.Kind == Minibatch { // whose values differ mostly by chance
		return true
	}
	return cmp.Or(cmp.Compare(s.Kind, earlier.Kind), cmp.Compare(earlier.Rows, s.Rows), cmp.Compare(s.Value, earlier.Value)) < 0
}

// Describe words the step, given its number.
func (s Step) Describe(number int) string {
	measure := [...]string{Descent: "objective", HeldOut: "best held-out objective", Minibatch: "minibatch objective", Trial: "seeking a start, objective"}
	return fmt.Sprintf("step %d, %s %.7g", number, measure[s.Kind], s.Value)
}

// As returns a function that passes steps on to progress as of another kind. It is nil if progress is.
func As(kind StepKind, progress func(Step)) func(Step) {
	if progress == nil {
		return nil
	}
	return func(step Step) {
		step.Kind = kind
		progress(step)
	}
}

// A Round is a point at which the curvature was measured.
type Round struct {
	Theta      []float64
	Value      float64
	Scale      float64 // the size of one row's term
	Identified bool    // whether the model changed along every direction of the parameters
}

// A Defect is why a point is no strict minimum. The zero Defect is none.
type Defect struct {
	Kind       DefectKind
	Entries    []int // of θ that take part, if known, the largest parts first
	Directions int   // the number of independent directions that have the defect
	Rows       int   // the number onto which the density is Narrowing
}

// A DefectKind says what the objective does along a direction.
type DefectKind int

// The kinds of defect.
const (
	None       DefectKind = iota
	Flat                  // it has no curvature
	Downward              // it curves downwards
	Unbounded             // it falls along a straight line
	Plateau               // it fails to rise, one way or the other
	NotFinite             // its curvature does not exist
	Unfinished            // it was still falling when an iterative solver gave up
	Outside               // it falls up to the edge of a parameter's type, which lies between the last two Rounds
	Narrowing             // it goes on falling by the terms of a few rows, which sink ever further below the rest
)

// minorShare is the part of a direction, relative to the largest, under which an entry is not worth naming.
const minorShare = 0.05

// NewDefect returns the defect along directions, whose entries follow θ and are free of units.
func NewDefect(kind DefectKind, directions ...[]float64) Defect {
	defect := Defect{Kind: kind, Directions: len(directions)}
	if len(directions) == 0 {
		return defect
	}
	shares := make([]float64, len(directions[0]))
	for _, direction := range directions {
		for k, x := range direction {
			shares[k] = max(shares[k], math.Abs(x))
		}
	}
	least := minorShare * slices.Max(shares)
	for k, share := range shares {
		if share >= least {
			defect.Entries = append(defect.Entries, k)
		}
	}
	slices.SortStableFunc(defect.Entries, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	return defect
}
