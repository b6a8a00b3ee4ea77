package dksd

import (
	"context"
	"maps"

	"msd/codegen"
)

// shares returns (Jᵢv)ᵀ Σⱼ Kᵢⱼ Jⱼv for each row i, whose sum is in proportion to vᵀGv for the Metric G.
func (d *discrepancy) shares(ctx context.Context, theta, direction []float64) (shares, weights []float64, err error) {
	f, values := d.residual(), d.layout.Values(theta)
	maps.Copy(values, d.held.Values(theta))
	maps.Copy(values, f.directions.Values(direction))
	slope := codegen.NewBlock(f.width, d.rows().N)
	if err := fill(ctx, f.tangent, values, d.rows(), slope); err != nil {
		return nil, nil, err
	}
	image, err := d.sumPlain(ctx, slope, f.width)
	if err == nil {
		err = d.addOwn(ctx, slope, image)
	}
	if err != nil {
		return nil, nil, err
	}
	shares = make([]float64, d.rows().N)
	addProducts(shares, slope, image)
	return shares, d.pairing.weights, nil
}
