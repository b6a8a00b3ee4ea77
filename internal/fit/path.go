package fit

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/internal/path"
	"msd/internal/suggest"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/objective"
	"msd/symbolic"
)

var askForPath = diag.Option("path")

// solvePath is solve for a series of penalties. The estimate's plan has the chosen one.
func solvePath(ctx context.Context, plan Plan) (Estimate, error) {
	series, err := plan.readPath()
	if err != nil {
		return Estimate{}, err
	}
	strong, err := plan.withConst(series.Const, slices.Max(append([]float64{1}, series.Values...)))
	if err != nil {
		return Estimate{}, err
	}
	e, err := preconditioned(ctx, strong, strong.Problem) // whose penalty shows which parameters must stay as they are
	if err != nil {
		return Estimate{}, err
	}
	if e.Path, err = path.Follow(ctx, e.task, series); err != nil {
		return Estimate{}, e.monitor.stopped(ctx, e, err)
	}
	chosen := e.Path.Steps[e.Path.Chosen]
	for k, step := range e.Path.Steps {
		e.Path.Steps[k].Result = e.declared(step.Result)
	}
	if e.Plan, err = plan.withConst(series.Const, chosen.Value); err != nil {
		return Estimate{}, err
	}
	e.task.Problem = e.change.Rewrite(e.Problem)
	e.Method = e.warned(pathWarnings(e.Path)...)
	return e.at(chosen.Result), nil
}

// withConst returns the plan with another value for a const that the objective does not use.
func (p Plan) withConst(name string, value float64) (Plan, error) {
	set := map[string]string{}
	maps.Copy(set, p.Options.Set)
	set[name] = strconv.FormatFloat(value, 'g', -1, 64)
	p.Options.Set = set
	other, err := p.File.Elaborate(p.Inputs())
	if err != nil {
		return Plan{}, err
	}
	model := *p.Model
	model.Penalty, model.Consts, model.Reports = other.Penalty, other.Consts, other.Reports
	p.Input = p.Changed(func(problem *objective.Problem) { problem.Model = &model })
	return p, nil
}

// readPath reads Options.Path: a const's name, perhaps with "=" and a formula for its values.
func (p Plan) readPath() (series path.Path, err error) {
	name, grid, hasGrid := strings.Cut(p.Options.Path, "=")
	name = strings.TrimSpace(name)
	series = path.Path{
		Const: name, Criterion: p.Options.Select,
		Model: func(value float64) (*lang.Model, error) {
			other, err := p.withConst(name, value)
			if err != nil {
				return nil, err
			}
			return other.Model, nil
		},
		Progress: func(done, total int) { p.Options.Stagef("fit %d of %d on the path", done+1, total) },
	}
	if err = p.checkPathConst(name); err == nil && hasGrid {
		series.Values, err = p.readGrid(grid)
	}
	return series, err
}

// checkPathConst refuses a const that changes the objective, or that leaves the penalty as it is.
func (p Plan) checkPathConst(name string) error {
	var numbers []string
	for _, c := range p.Model.Consts {
		if c.Value.Rank() == 0 {
			numbers = append(numbers, c.Name)
		}
	}
	users := p.Model.UsersOf(name)
	changesObjective := func(part string) bool { return part != "penalty" && part != "report" && part != "start" }
	switch {
	case p.Model.Penalty == nil:
		return diag.Errorf("%v varies a const of the penalty, and the model has no penalty: add one, such as `penalty = lambda * lasso(w, spread)` from the module penalties", askForPath)
	case !slices.Contains(numbers, name):
		return diag.Errorf("%v needs a const that is a number, and %q is none: declare it, as in `const lambda = 0.1`%s", askForPath, name, suggest.Hint(name, numbers))
	case slices.ContainsFunc(users, changesObjective):
		return diag.Errorf("%s changes more than the penalty, so the fits of a path could not be compared: give the penalty a const of its own", name)
	case !slices.Contains(users, "penalty"):
		return p.Model.Spans["penalty"].Errorf("this penalty does not change with %s: give %v a const that it uses", name, askForPath)
	}
	return nil
}

// readGrid takes a vector of the model language, whose brackets may be left out.
func (p Plan) readGrid(text string) ([]float64, error) {
	const maxSteps = 10_000
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	formula, err := syntax.ParseSetting(askForPath, text)
	if err != nil {
		return nil, err
	}
	grid, err := p.File.Evaluate(p.Inputs(), formula)
	switch {
	case err != nil:
		return nil, err
	case grid.Rank() != 1 || len(grid.Body.Vars) > 0 || grid.Size() > maxSteps:
		return nil, diag.Errorf("the values of %v must be a list of at most %d numbers, such as 1,0.5,0.1 or [0.8^k for k in 0..20]", askForPath, maxSteps)
	}
	return symbolic.Evaluate(grid, nil), nil
}

// pathWarnings says where the choice may be an accident of the grid.
func pathWarnings(trace *path.Trace) []*diag.Message {
	chosen, weaker := trace.Steps[trace.Chosen], trace.Steps[trace.Chosen+1:]
	scored := func(s path.Step) bool { return !math.IsNaN(s.Score) }
	switch {
	case len(trace.Steps) < 2 || !chosen.Converged():
		return nil
	case trace.Jumps && trace.Steps[1].Free > 1 && trace.Chosen <= 1:
		return []*diag.Message{diag.Errorf("the objective is not convex, and the path jumps from %d non-zero entries to %d, so a fit in between may be better. "+
			"If logp divides by a scale, as in a regression, make that a const", trace.Steps[0].Free, trace.Steps[1].Free)}
	case slices.ContainsFunc(weaker, scored):
		return nil
	case !scored(chosen):
		return []*diag.Message{diag.Errorf("%s could score no value of %s, since the entries that they leave have no fit without the penalty. "+
			"This is the largest: give larger values, or use %v", trace.Criterion, trace.Const, diag.Set("select", string(path.CrossValidation)))}
	case len(weaker) > 0 && !weaker[0].Converged():
		return []*diag.Message{diag.Errorf("%s chose the last value of %s before one that has no fit: %v", trace.Criterion, trace.Const, weaker[0].Failure)}
	}
	return []*diag.Message{diag.Errorf("%s chose the smallest value of %s that it could score, so a weaker penalty, or none, may be better", trace.Criterion, trace.Const)}
}
