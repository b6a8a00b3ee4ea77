package dksd

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
)

// fixedSums are what a split kernel's sum over pairs, Σ bᵀK b + 2 Σ b·linear + constant, has that is free of θ.
type fixedSums struct {
	linear   vector.Matrix
	constant float64
}

// sumSplit returns the sums for the features (b, 1) of a split kernel.
// It leaves the last feature of ψ at 0, since no derivative by θ reads it.
func (p *pairing) sumSplit(ctx context.Context, phi vector.Matrix) (psi vector.Matrix, total float64, err error) {
	b := part(phi, 0, phi.Rows-1)
	images, fixed, err := p.sumWithFixed(ctx, b, false)
	if err != nil {
		return psi, 0, err
	}
	psi = codegen.NewBlock(phi.Rows, phi.Cols)
	addScaled(psi, 1, images)
	addScaled(psi, 1, fixed.linear)
	return psi, p.total(b, images, fixed), nil
}

// total returns the sum over pairs from b and K b.
func (p *pairing) total(b, images vector.Matrix, fixed fixedSums) float64 {
	return p.dot(b, images) + 2*p.dot(b, fixed.linear) + fixed.constant
}

// sumWithFixed returns K times the columns, and the fixed sums, from one pass if it can.
// If skew is set, K is right only in its symmetric part, which takes half the work.
func (p *pairing) sumWithFixed(ctx context.Context, columns vector.Matrix, skew bool) (images vector.Matrix, fixed fixedSums, err error) {
	summed := false
	fixed, err = p.fixed.get(nil, func() (fixed fixedSums, err error) {
		c, err := p.centre(ctx)
		switch {
		case err != nil:
			return fixed, err
		case c == nil:
			return p.sumFixed(ctx)
		}
		summed = true
		images, fixed, err = c.sumWithFixed(ctx, columns, skew)
		return fixed, err
	})
	switch {
	case err != nil || summed:
	case skew:
		images, err = p.sumBy(ctx, (*pairs.Plan).ApplySkewed, p.kernel.plain, columns)
	default:
		images, err = p.sum(ctx, p.kernel.plain, columns)
	}
	return images, fixed, err
}

// carrierOnly returns the features (0, 1).
func (p *pairing) carrierOnly() vector.Matrix {
	phi := codegen.NewBlock(p.kernel.full.Width(), p.sample.N)
	floats.AddConst(1, codegen.RowsOf(phi)[phi.Rows-1])
	return phi
}

// asFixed reads the fixed sums from G (0, 1).
func (p *pairing) asFixed(phi, psi vector.Matrix) fixedSums {
	last := psi.Rows - 1
	return fixedSums{part(psi, 0, last), p.dot(part(phi, last, 1), part(psi, last, 1))}
}

func (p *pairing) sumFixed(ctx context.Context) (fixedSums, error) {
	phi := p.carrierOnly()
	psi, err := p.sum(ctx, p.kernel.fixed, phi)
	if err != nil {
		return fixedSums{}, err
	}
	return p.asFixed(phi, psi), nil
}

// A slope is a column of a Jacobian that is not 0: the derivative of one entry of b by one parameter.
type slope struct {
	entry, parameter int
	column           []float64
}

// addGradients adds Jᵢᵀψᵢ + φᵢᵀ(G J)ᵢ to the gradients, for a split kernel.
func (p *pairing) addGradients(ctx context.Context, phi vector.Matrix, slopes []slope, gradients [][]float64) error {
	const fewSlopes = 12 // for each entry of b; past this, the general pass is the faster
	c, err := p.centre(ctx)
	if err != nil {
		return err
	}
	contract := p.contract
	if c != nil && len(slopes) <= fewSlopes*phi.Rows {
		contract = c.contract
	}
	psi, err := contract(ctx, phi, slopes, gradients)
	if err != nil {
		return err
	}
	// In a pair within one row the two terms are equal.
	err = p.addOwn(ctx, p.kernel.full, phi, psi, 2)
	sums := codegen.RowsOf(psi)
	for _, s := range slopes {
		for i, sum := range sums[s.entry] {
			gradients[s.parameter][i] += s.column[i] * sum
		}
	}
	return err
}

// contract adds φᵢᵀ(G J)ᵢ to the gradients and returns the part of ψ that goes with b, both over pairs of different rows.
func (p *pairing) contract(ctx context.Context, phi vector.Matrix, slopes []slope, gradients [][]float64) (psi vector.Matrix, err error) {
	plan, err := p.getPlan(ctx)
	if err != nil {
		return psi, err
	}
	weights := p.weights
	if weights == nil {
		weights = slices.Repeat([]float64{1}, phi.Cols)
	}
	byEntry, tests := make([][]slope, phi.Rows-1), make([]vector.Matrix, phi.Rows-1)
	for _, s := range slopes {
		byEntry[s.entry] = append(byEntry[s.entry], s)
	}
	for l := range tests {
		tests[l] = p.tests(byEntry[l])
	}
	psi, products, err := plan.Contract(ctx, p.kernel.full, phi, weights, tests)
	for l, product := range products {
		for c, column := range codegen.RowsOf(product) {
			floats.Add(gradients[byEntry[l][c].parameter], column)
		}
	}
	return psi, err
}

// tests returns the slopes' columns times the rows' weights.
func (p *pairing) tests(slopes []slope) vector.Matrix {
	columns := make([][]float64, len(slopes))
	for k, s := range slopes {
		columns[k] = s.column
	}
	return p.weighted(stack(columns, p.sample.N))
}
