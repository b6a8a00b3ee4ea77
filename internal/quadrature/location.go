package quadrature

import (
	"context"
	"slices"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// moved stands for x - location.
var moved = &symbolic.Var{Name: "residual", Role: symbolic.Row}

// centred returns the model of x - location, if the covariates do nothing but move the density, as in most regressions. Otherwise it returns nil.
func centred(model *lang.Model) (_ *lang.Model, location symbolic.Tensor) {
	x := model.Data
	candidates := roots(x.Var, model.LogP)
	if len(model.Given) == 0 || x.Space.HasFaces() || x.Space.Period > 0 || model.Support != nil || len(candidates) == 0 || candidates[0].Rank() > 0 {
		return nil, location
	}
	location, residual := candidates[0], *model
	slope := symbolic.Tangent(filled(x.Var, 1))
	residual.Given, residual.LogP = nil, symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if isLinearSum(e, x.Var) && root(e, x.Var).Same(location.Body) {
			return symbolic.Mul(slope(e), moved.At())
		}
		return r.Descend(e)
	}).Rewrite(model.LogP)
	if residual.LogP.Uses(x.Var) {
		return nil, location
	}
	residual.LogP = symbolic.Substitution(map[string]symbolic.Tensor{moved.Name: symbolic.Scalar(x.Tensor().Sum())})(residual.LogP)
	if slices.ContainsFunc(model.Given, func(z lang.Variable) bool { return residual.LogP.Uses(z.Var) }) {
		return nil, location
	}
	return &residual, location
}

// eachMoved is Each for a centred model, which is integrated once.
func eachMoved(ctx context.Context, residual *lang.Model, location symbolic.Tensor, values symbolic.Values, rows codegen.Rows, visit func(rows []int, d *Density)) error {
	program, err := codegen.CompileMap(location)
	if err != nil {
		return err
	}
	locations, err := program.Run(ctx, values, rows)
	if err != nil {
		return err
	}
	return Each(ctx, residual, values, codegen.Rows{N: 1}, nil, func(row []int, d *Density) {
		mean := d.Mean
		d.quantiles = map[float64]float64{}
		for k, at := range locations[0] {
			row[0], d.location, d.Mean = k, at, mean+at
			visit(row, d)
		}
	})
}
