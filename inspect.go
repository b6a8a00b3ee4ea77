package msd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"msd/internal/explain"
	"msd/internal/fit"
	"msd/internal/gof"
	"msd/internal/guard"
	"msd/internal/mcmc"
	"msd/internal/present"
	"msd/internal/value"
	"msd/runtime/data"
)

// Explain returns the formulas that a fit would compute, and the method and solver that it
// would choose. The Data may be empty. A method that a fit would refuse is explained too.
func (m *Model) Explain(ctx context.Context, d Data, options Options) (_ *explain.Derivation, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	return fit.Explain(ctx, request)
}

// Generated is a model as Go source.
type Generated struct {
	Source   []byte // one file, which needs only the standard library
	Method   string
	Warnings []string
}

// Generate returns a Go package that computes the model's log-density, score and Laplacian, and
// its objective with the gradient. The Data is optional: it gives sizes, consts and default scales.
func (m *Model) Generate(ctx context.Context, packageName string, d Data, options Options) (_ *Generated, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	source, method, err := fit.Generate(ctx, request, packageName)
	if err != nil {
		return nil, err
	}
	return &Generated{source, method.Estimator.Name, options.Spelling.Texts(method.Warnings)}, nil
}

// A Test is the outcome of a test of goodness of fit.
type Test struct {
	// PValue joins those of the parts. Statistic and Replicates are those of the first part that was made.
	Statistic  Real `json:"statistic"`
	PValue     Real `json:"p_value"`
	N          int  `json:"n"`
	Replicates int  `json:"replicates"`

	// Kernel is the kernel Stein test, whose statistic has mean 0 if the model is right, and Draws
	// is the comparison with draws from the model. Either is nil if it could not be made.
	Kernel *TestPart `json:"kernel"`
	Draws  *TestPart `json:"draws"`

	// Method is the one that estimated the parameters, or empty if they were given.
	Method   string       `json:"method,omitempty"`
	At       Values       `json:"at"`
	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`
}

// A TestPart is the Statistic, PValue and Replicates of one way of testing.
type TestPart = gof.Part

// Test asks whether the data could have come from the model at the given values, which must not have been fitted
// to the same data. With nil values it asks whether they could at any values, which it estimates as Fit would.
func (m *Model) Test(ctx context.Context, d Data, at Values, options Options) (_ *Test, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	result, err := gof.Run(ctx, request, at)
	switch {
	case errors.Is(err, mcmc.ErrImproper) && at == nil:
		return nil, fmt.Errorf("%w: the fitted density cannot be normalised, so it is not the data's, and no replicates can be drawn from it for a p-value", ErrNoEstimate)
	case err != nil:
		return nil, err
	}
	first := cmp.Or(result.Kernel, result.Draws)
	return &Test{
		Statistic: first.Statistic, PValue: result.PValue(), N: int(result.Input.Sample.Total()), Replicates: first.Replicates, Kernel: result.Kernel, Draws: result.Draws,
		Method: result.Method, At: value.Unpack(result.Input.Layout, result.Theta), Warnings: options.Spelling.Texts(result.Warnings), Data: result.Input.Summary,
	}, nil
}

// String returns the outcome in words.
func (t *Test) String() string {
	return strings.TrimSpace(t.Data.String()) + "\n" + present.Test(t.Method, t.Kernel, t.Draws, t.PValue)
}

// Table returns a row for each part of the test, and one for the whole.
func (t *Test) Table() Table { return present.TestTable(t.Kernel, t.Draws, t.PValue) }
