package fit

import (
	"strings"

	"msd/diag"
	"msd/internal/penalty"
	"msd/internal/validity"
	"msd/lang"
)

// checkUnits refuses a lasso whose zeros would be decided by the units of the columns, and warns of an objective that has the same fault.
func checkUnits(p Plan) (Plan, error) {
	if p.Model.Penalty == nil || p.Options.NoChecks {
		return p, nil
	}
	x := p.Model.Data
	for _, variables := range [][]lang.Variable{p.Model.Given, {x}} {
		narrow, wide, uneven := penalty.Uneven(p.Sample, p.Model.Names, variables...)
		if !uneven {
			continue
		}
		pen, err := p.typicalPenalty()
		if err != nil || pen.Empty() {
			return p, err
		}
		spreads := diag.Errorf("%s has a standard deviation of %.3g and %s of %.3g", wide.Label, wide.Spread, narrow.Label, narrow.Spread)
		if weak, strong, unfair := pen.Unfair(p.Problem); unfair {
			return p, p.Model.Spans["penalty"].Errorf("this penalty weighs %s and %s alike, but %v, so their units would decide which entries are 0. "+
				"Standardise the columns, or make the fit free of units with %v", p.Layout.Label(weak), p.Layout.Label(strong), spreads, p.unitFree(wide, strong))
		}
		op, used := validity.Operator(p.Model, p.Estimator)
		if wide.Variable == x.Name && used && op.Diffusion.Body.Is(1) {
			p.Method = p.warned(diag.Errorf("%v, and the objective weighs a column by its units, which can hide entries from the penalty: "+
				"use dsm with `import \"penalties\"`, `const spread = sd(%s)` and `diffusion = unit_free(%[2]s, spread)`", spreads, x.Name))
		}
	}
	return p, nil
}

// typicalPenalty returns the model's penalty, or one of its path, on which the file's own value of the const may be 0.
func (p Plan) typicalPenalty() (penalty.Penalty, error) {
	model := p.Model
	if p.Options.Path != "" {
		series, err := p.readPath()
		if err == nil {
			model, err = series.Model(1)
		}
		if err != nil {
			return penalty.Penalty{}, err
		}
	}
	return penalty.NewSplitter(p.Problem).Split(model)
}

// unitFree returns the statements that penalise a position's parameter fairly, given a column that it multiplies.
func (p Plan) unitFree(column penalty.Column, position int) string {
	x, param, lasso := p.Model.Data, p.Layout.Vars[p.Layout.Owner(position)], "lasso"
	if len(param.Shape) == 2 && column.Variable == x.Name {
		lasso = "graph_lasso"
	}
	lines := []string{`import "penalties"`, "const spread = sd(" + column.Variable + ")", "penalty = lambda * " + lasso + "(" + param.Name + ", spread)"}
	if column.Variable == x.Name && x.Space.Diffusion == nil && !x.Space.Discrete {
		lines = append(lines, "diffusion = unit_free("+x.Name+", spread)")
	}
	return "`" + strings.Join(lines, "; ") + "`"
}
