package solve

import (
	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/symbolic"
)

// A diffusion reaches a row where it has this share of its size at the likeliest row.
const reach = 0.05

// faded recognises a diffusion that the parameters have carried off the data. It then reaches only
// a few rows, and the objective is near 0 whatever the others say, with minima that are noise.
func (f *surface) faded(at *site) verdict {
	if !f.diffusionMoves() || !f.Estimator.Stein {
		return verdict{}
	}
	m := *f.Model.Diffusion
	program, err := codegen.CompileMap(symbolic.Scalar(f.Model.LogP), symbolic.Scalar(symbolic.Sqrt(symbolic.Zip(symbolic.Mul, m, m).Sum())))
	if !f.ok(err) {
		return verdict{}
	}
	few := f.sample.Subsample(f.enoughRows(), f.Seed)
	columns, err := program.Run(f.ctx, f.Layout.Values(at.theta), few.Rows)
	if !f.ok(err) {
		return verdict{}
	}
	least := reach * columns[1][floats.MaxIdx(columns[0])]
	if missed := floats.Count(func(size float64) bool { return size < least }, columns[1]); missed <= few.N-few.N/20 {
		return verdict{}
	}
	return fail(Collapse, "the diffusion shrinks to 0 on all but a few rows, so the objective vanishes whatever the data, "+
		"which is no estimate. Start nearer the data, or use a diffusion that cannot vanish")
}
