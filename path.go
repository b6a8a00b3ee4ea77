package msd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/float"
	"msd/internal/sparse"
	"msd/internal/suggest"
	"msd/internal/table"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/solve"
	"msd/symbolic"
)

// pathSteps is the length of an automatic grid, and maxPathSteps the most of any.
const (
	pathSteps    = 50
	maxPathSteps = 10_000
)

// A Path is a series of fits, at values of a const in the penalty, from which one was chosen.
type Path struct {
	Const     string           `json:"const"`
	Criterion sparse.Criterion `json:"criterion"`
	Chosen    float64          `json:"chosen"` // the value at which the Fit's estimate was made
	Steps     []PathStep       `json:"steps"`  // from the largest value down
}

// A PathStep is one fit of a Path.
type PathStep struct {
	Value     float64 `json:"value"`
	Objective Real    `json:"objective"` // with the penalty
	NonZero   int     `json:"nonzero"`   // the entries under abs or norm that are not exactly at their centre
	Score     Real    `json:"score"`     // of the criterion; lower is better
	Failure   string  `json:"failure,omitempty"`
	// Estimate is nil beyond MaxStdErr parameters.
	Estimate Values `json:"estimate,omitempty"`
}

// penalised reports whether the model has a penalty that is not simply 0.
func (p *Problem) penalised() bool { return p.Model.Penalty != nil && p.Model.Penalty.Parametric }

// follow fits the path that the options name, and leaves the problem at its chosen value.
func (p *Problem) follow(ctx context.Context, options solve.Options) (*solve.Result, error) {
	path, err := p.planPath()
	if err != nil {
		return nil, err
	}
	trace, err := sparse.Follow(ctx, p.Problem, p.Objective, options, path)
	if err != nil {
		return nil, err
	}
	chosen := trace.Steps[trace.Chosen]
	p.path = &Path{Const: path.Const, Criterion: trace.Criterion, Chosen: chosen.Value}
	for _, step := range trace.Steps {
		described := PathStep{step.Value, Real(step.Objective), step.Free, Real(step.Score), step.Failure, nil}
		if step.Converged && p.Layout.Size() <= MaxStdErr {
			described.Estimate = p.Unpack(step.Theta)
		}
		p.path.Steps = append(p.path.Steps, described)
	}
	model, err := path.Model(chosen.Value)
	if err != nil {
		return nil, err
	}
	p.Model.Penalty, p.Model.Consts, p.Model.Reports = model.Penalty, model.Consts, model.Reports
	p.options.Set = withConst(p.options.Set, path.Const, Number(chosen.Value))
	return chosen.Result, nil
}

// planPath reads Options.Path: a const's name, perhaps with "=" and a formula for its values.
func (p *Problem) planPath() (path sparse.Path, err error) {
	name, grid, hasGrid := strings.Cut(p.options.Path, "=")
	path = sparse.Path{Const: strings.TrimSpace(name), Steps: pathSteps, Criterion: p.options.Select}
	var names []string
	for _, c := range p.Model.Consts {
		if c.Value.Rank() == 0 {
			names = append(names, c.Name)
		}
	}
	switch {
	case p.Model.Penalty == nil:
		return path, errors.New("--path varies a const of the penalty, and the model has no penalty: add one, such as `penalty = lambda * sum(abs(w))`")
	case !slices.Contains(names, path.Const):
		return path, fmt.Errorf("--path needs a const that is a number, and %q is none: declare it, as in `const lambda = 0.1`%s", path.Const, suggest.Hint(path.Const, names))
	case hasGrid:
		if path.Values, err = p.readGrid(grid); err != nil {
			return path, err
		}
	}
	path.Model = func(value float64) (*lang.Model, error) { return p.modelWith(path.Const, Number(value)) }
	path.Progress = func(done, total int) {
		p.options.report(Event{Stage: fmt.Sprintf("fit %d of %d on the path", done+1, total)})
	}
	return path, p.checkPath(path)
}

// readGrid takes a vector of the model language, whose brackets may be left out.
func (p *Problem) readGrid(text string) ([]float64, error) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	x, err := syntax.ParseExpr("--path", text)
	if err != nil {
		return nil, err
	}
	grid, err := p.source.file.Evaluate(inputsOf(p.Sample, p.options), x)
	switch {
	case err != nil:
		return nil, err
	case grid.Rank() != 1 || len(grid.Body.Vars) > 0 || grid.Size() > maxPathSteps:
		return nil, fmt.Errorf("the values of --path must be a list of at most %d numbers, such as 1,0.5,0.1 or [0.8^k for k in 0..20]", maxPathSteps)
	}
	return symbolic.Evaluate(grid, nil), nil
}

// checkPath refuses a const that changes anything but the penalty, or that leaves it as it is.
func (p *Problem) checkPath(path sparse.Path) error {
	low, high := 0.5, 1.0
	if len(path.Values) > 0 && slices.Min(path.Values) < slices.Max(path.Values) {
		low, high = slices.Min(path.Values), slices.Max(path.Values)
	}
	a, errA := path.Model(low)
	b, errB := path.Model(high)
	if err := cmp.Or(errA, errB); err != nil {
		return err
	}
	same := sameObjective(a, b)
	if same && p.Estimator.UsesKernel && a.HasKernel {
		first, errA := a.Kernel()
		second, errB := b.Kernel()
		if err := cmp.Or(errA, errB); err != nil {
			return err
		}
		same = sameTensor(first.Value, second.Value)
	}
	switch {
	case !same:
		return fmt.Errorf("%s changes more than the penalty, so the fits of a path could not be compared: give the penalty a const of its own", path.Const)
	case a.Penalty.Same(*b.Penalty):
		return p.Model.Spans["penalty"].Errorf("this penalty does not change with %s: give --path a const that it uses", path.Const)
	}
	return nil
}

// warnings says where the choice may be an accident of the grid.
func (path *Path) warnings() []string {
	scored := slices.DeleteFunc(slices.Clone(path.Steps), func(s PathStep) bool { return !float.Finite(float64(s.Score)) })
	if len(scored) < 2 || path.Chosen != scored[len(scored)-1].Value {
		return nil
	}
	return []string{fmt.Sprintf("%s chose the smallest value of %s that it could score, so a weaker penalty, or none, may be better", path.Criterion, path.Const)}
}

// String returns the path as a table.
func (path *Path) String() string {
	rows, failure := [][]string{{path.Const, "non-zero", "objective", string(path.Criterion)}}, ""
	for _, step := range path.Steps {
		row := []string{fmt.Sprintf("%.4g", step.Value), fmt.Sprint(step.NonZero), fmt.Sprintf("%.7g", step.Objective), "-"}
		if step.Failure != "" {
			row[1], row[2], failure = "-", "no fit", fmt.Sprintf("no fit at %s = %s: %s\n", path.Const, row[0], step.Failure)
		} else if float.Finite(float64(step.Score)) {
			if row[3] = fmt.Sprintf("%.7g", step.Score); step.Value == path.Chosen {
				row = append(row, "<- chosen")
			}
		}
		rows = append(rows, row)
	}
	if !slices.ContainsFunc(path.Steps, func(s PathStep) bool { return s.NonZero > 0 }) {
		for k := range rows {
			rows[k] = slices.Delete(rows[k], 1, 2)
		}
	}
	return table.Format(rows) + failure
}
