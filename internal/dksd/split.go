package dksd

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
)

// fixedSums are what a split kernel's sum over pairs, Σ bᵀK b + 2 Σ b·linear + constant, has that is free of θ.
type fixedSums struct {
	linear   vector.Matrix
	constant float64
}

// sumSplit returns the sums for the features (b, 1) of a split kernel, and K times some other columns.
// It leaves the last feature of ψ at 0, since no derivative by θ reads it.
func (p *pairing) sumSplit(ctx context.Context, phi vector.Matrix, others [][]float64) (s sums, images vector.Matrix, err error) {
	b := part(phi, 0, phi.Rows-1)
	columns, summed := b, false
	if others != nil {
		columns = stack(append(codegen.RowsOf(b), others...), b.Cols)
	}
	fixed, err := p.fixed.get(nil, func() (fixed fixedSums, err error) {
		c, err := p.centre(ctx)
		if err != nil {
			return fixed, err
		}
		summed = c != nil
		if summed {
			images, fixed, err = c.sumWithFixed(ctx, columns)
		} else {
			fixed, err = p.sumFixed(ctx)
		}
		return fixed, err
	})
	if err == nil && !summed {
		images, err = p.sum(ctx, p.kernel.plain, columns)
	}
	if err != nil {
		return s, images, err
	}
	s.psi = codegen.NewBlock(phi.Rows, phi.Cols)
	copy(s.psi.Data, images.Data[:b.Rows*b.Stride])
	addScaled(s.psi, 1, fixed.linear)
	s.value = p.dot(b, s.psi) + p.dot(b, fixed.linear) + fixed.constant
	return s, part(images, b.Rows, len(others)), nil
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
