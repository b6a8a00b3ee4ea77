// Package gof tests goodness of fit, in two ways whose p-values it combines.
//
// The kernel Stein test (stein.go) looks at the slope of the log-density, so it is sharp on local shape and blind to the
// weights of separate modes. The comparison with draws from the model (compare.go) looks at where the mass lies,
// and needs no derivative in x, so it also serves discrete data and densities that end abruptly.
// Rows that are no simple random sample have other replicates (dependent.go).
package gof

import (
	"context"
	"errors"
	"slices"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/mcmc"
	"msd/internal/value"
)

const (
	maxReplicates = 999

	// enough is the number of replicates that must reach the statistic for a test to stop early.
	enough = 20

	// steinShare is the Stein test's share of the level. It is the larger, since what only the comparison finds is mostly gross.
	steinShare = 0.75
)

// A Result is the outcome of a test.
type Result struct {
	Input  fit.Input
	Method string // that estimated the parameters, or empty if they were given
	Theta  []float64

	Kernel, Draws *Part // nil for one that could not be made
	Warnings      []*diag.Message
}

// A Part is the outcome of one way of testing.
type Part struct {
	Statistic  value.Real `json:"statistic"`
	PValue     value.Real `json:"p_value"`
	Replicates int        `json:"replicates"`

	reached int // the replicates that are as large as the statistic
}

// add counts a replicate, and reports whether enough have reached the statistic.
// The p-value is Besag and Clifford's, which is exact whether or not the replicates stop early.
func (p *Part) add(reached bool) (stop bool) {
	p.Replicates++
	if reached {
		p.reached++
	}
	if p.reached == enough {
		p.PValue = enough / value.Real(p.Replicates)
		return true
	}
	p.PValue = value.Real(p.reached+1) / value.Real(p.Replicates+1)
	return false
}

// PValue joins the parts by the weighted rule of Simes, which holds its level for tests that tend to agree.
func (r *Result) PValue() value.Real {
	switch {
	case r.Kernel == nil:
		return r.Draws.PValue
	case r.Draws == nil:
		return r.Kernel.PValue
	}
	stein, draws := r.Kernel.PValue, r.Draws.PValue
	return min(stein/steinShare, draws/(1-steinShare), max(stein, draws))
}

// A hypothesis says that the rows follow the model at theta.
type hypothesis struct {
	fit.Input
	theta    []float64
	estimate *fit.Estimate // nil if theta was given
}

// Run tests the model at the given values, or for nil values at those that a fit finds.
func Run(ctx context.Context, request fit.Request, at value.Values) (*Result, error) {
	h, err := newHypothesis(ctx, request, at)
	if err != nil {
		return nil, err
	}
	result := &Result{Input: h.Input, Theta: h.theta}
	if h.estimate != nil {
		result.Method = h.estimate.Name
	}
	stein, err := newSteinTest(ctx, h)
	if err != nil {
		return nil, err
	}
	h.Options.Stagef("bootstrap")
	s := newSimulator(h, stein != nil)
	draws, err := s.draw(ctx, s.firstCount(stein != nil))
	if err == nil && !h.Simple() {
		s.grouping, err = newGrouping(ctx, h, draws)
	}
	needsDraws := stein == nil || h.estimate != nil || !h.Simple()
	switch {
	case errors.Is(err, mcmc.ErrImproper) && !needsDraws:
		result.Warnings = append(result.Warnings, diag.Errorf("the rows are not compared with draws from the model, because %w", err))
	case err != nil:
		return nil, err
	case s.mixed || stein == nil:
		if result.Draws, err = compare(ctx, h, draws, s.grouping); err != nil {
			return nil, err
		}
	}
	if stein != nil {
		result.Warnings = slices.Concat(stein.Warnings, result.Warnings)
		if result.Kernel, err = stein.run(ctx, s, draws); err != nil {
			return nil, err
		}
	}
	switch {
	case !s.mixed && needsDraws:
		result.Warnings = append(result.Warnings, diag.Errorf("the p-value may be wrong, because draws from the model mix poorly: sample from it to see how"))
	case !s.mixed:
		result.Warnings = append(result.Warnings, diag.Errorf("the rows are not compared with draws from the model, because those mix poorly: the test may miss wrong weights of separate modes"))
	}
	serial, err := s.checkOrder(ctx, draws, result.PValue())
	result.Warnings = append(result.Warnings, serial...)
	return result, err
}

func newHypothesis(ctx context.Context, request fit.Request, at value.Values) (hypothesis, error) {
	request.Options.StdErr, request.Options.Stream = fit.No, fit.No
	input, err := fit.Read(ctx, request)
	if err != nil {
		return hypothesis{}, err
	}
	if at != nil || input.Layout.Size() == 0 {
		theta, err := value.Pack(input.Model, at)
		return hypothesis{Input: input, theta: theta}, err
	}
	plan, err := fit.Prepare(ctx, input)
	if err != nil {
		return hypothesis{}, err
	}
	found, err := fit.Run(ctx, plan)
	if err != nil {
		return hypothesis{}, err
	}
	return hypothesis{found.Input, found.Search.Theta, &found.Estimate}, found.Err()
}
