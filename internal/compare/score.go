package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"msd/codegen"
	"msd/diag"
	"msd/internal/float"
	"msd/internal/quadrature"
	"msd/symbolic"
)

// A Discrepancy is the rule by which all the models are scored.
type Discrepancy string

// The discrepancies.
const (
	Likelihood Discrepancy = "likelihood" // the negative log-likelihood
	Contrast   Discrepancy = "contrast"   // the logistic loss of telling a row from its neighbours
)

// An unscorable is the reason why a model has no likelihood.
type unscorable struct{ error }

// score sets each candidate's losses, and their gradients.
func (r *Ranking) score(ctx context.Context, candidates []*candidate) error {
	if candidates[0].Model.Data.Size() == 1 {
		var err error
		for k := 0; k < len(candidates) && err == nil; k++ {
			err = candidates[k].scoreByLikelihood(ctx)
		}
		reason, unavailable := errors.AsType[unscorable](err)
		if !unavailable {
			r.Discrepancy = Likelihood
			return err
		}
		r.Warnings = append(r.Warnings, diag.Errorf("the models are not scored by their likelihoods, since %w", reason.error))
	}
	r.Discrepancy = Contrast
	contrast, err := newContrast(ctx, candidates)
	if err != nil {
		return err
	}
	if contrast.movedInside > 0 {
		r.Warnings = append(r.Warnings, diag.Errorf("%d values lie on the boundary, where a density may be 0 or infinite: "+
			"each is scored as if it lay as far inside as the nearest other value in its column", contrast.movedInside))
	}
	return contrast.score(ctx)
}

// slopes returns the gradient of logp by θ.
func (c *candidate) slopes() []symbolic.Tensor {
	return c.Layout.Packed(symbolic.Gradient(c.Model.LogP, c.Layout.Vars...))
}

// compile returns the program of the log-density and then its slopes.
func (c *candidate) compile() (*codegen.Map, error) {
	return codegen.CompileMap(append([]symbolic.Tensor{symbolic.Scalar(c.Model.LogDensity())}, c.slopes()...)...)
}

// checkFinite refuses a row at which a log-density or a slope does not exist.
func (c *candidate) checkFinite(columns [][]float64) error {
	for _, column := range columns {
		row := slices.IndexFunc(column, func(x float64) bool { return !float.Finite(x) })
		if row >= 0 {
			return fmt.Errorf("the density of %s is 0, infinite or without a derivative at %s", c.File.Name, c.Place(c.origins[row]))
		}
	}
	return nil
}

// scoreByLikelihood gives a row the loss log Z - logp, whose gradient is E ∇logp - ∇logp.
func (c *candidate) scoreByLikelihood(ctx context.Context) error {
	program, err := c.compile()
	if err != nil {
		return err
	}
	values := c.Layout.Values(c.theta)
	own, err := program.Run(ctx, values, c.rows().Rows)
	if err != nil {
		return err
	}
	c.losses, c.gradient = own[0], c.perRow()
	if err := c.checkFinite(own); err != nil {
		return unscorable{err}
	}
	faults := make([]error, c.rows().N)
	err = quadrature.Each(ctx, c.Model, values, c.rows().Rows, c.slopes(), func(rows []int, d *quadrature.Density) {
		for _, row := range rows {
			faults[row], c.losses[row] = d.Err, d.LogIntegral-own[0][row]
			if d.Err == nil && !float.AllFinite(d.Expected) {
				faults[row] = quadrature.ErrRough
			}
			for k, expected := range d.Expected {
				c.gradient.Set(row, k, expected-own[1+k][row])
			}
		}
	})
	row := slices.IndexFunc(faults, func(fault error) bool { return fault != nil })
	if err == nil && row >= 0 {
		return unscorable{fmt.Errorf("for %s %w", c.File.Name, faults[row])}
	}
	return err
}
