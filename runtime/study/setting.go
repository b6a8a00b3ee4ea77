package study

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/infer"
	"msd/internal/mcmc"
	"msd/internal/suggest"
	"msd/internal/value"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/objective"
	"msd/runtime/study/formula"
	"msd/symbolic"
)

// A setting is one combination of the swept values, with all that follows from it.
type setting struct {
	*plan
	file   *lang.File
	values []float64
	set    map[string]string  // overrides of consts
	own    map[string]float64 // the swept values that the model has no name for

	model     *lang.Model     // without whatever needs the data
	variables []lang.Variable // its data, and then its covariates
	truth     symbolic.Values
	scope     *formula.Scope
	n, bad    int // the rows, and the contaminated ones

	targets []target
}

// A target is a number that is estimated: an entry of θ or of a report.
type target struct {
	label string
	truth float64
	angle bool
}

func newSetting(request fit.Request, given value.Values, p *plan, values []float64) (*setting, error) {
	s := &setting{plan: p, file: request.File, values: values, set: map[string]string{}, own: map[string]float64{}, scope: formula.NewScope()}
	maps.Copy(s.set, request.Options.Set)
	truth := value.Values{}
	maps.Copy(truth, given)
	settable := s.declared(syntax.Const, syntax.Param)
	for k, sweep := range p.sweep {
		s.scope.Set(sweep.name, value.Number(values[k]))
		switch {
		case slices.Contains(s.declared(syntax.Param), sweep.name):
			truth[sweep.name] = value.Number(values[k])
		case slices.Contains(settable, sweep.name):
			s.set[sweep.name] = strconv.FormatFloat(values[k], 'g', -1, 64)
		case sweep.name == "n" && p.rows == nil, sweep.name == "fraction" && p.fraction == nil,
			sweep.name == "batch", sweep.name == "step", p.reads(sweep.name):
			s.own[sweep.name] = values[k]
		default:
			return nil, diag.Errorf("%v would change nothing: sweep a const, a parameter's true value, n in place of %v, fraction in place of %v, "+
				"batch, step, or a name that another formula uses%s", sweep.origin, diag.Option("rows"), diag.Option("fraction"), suggest.Hint(sweep.name, settable))
		}
	}
	if err := s.addConsts(truth); err != nil {
		return nil, err
	}
	if err := s.findSizes(); err != nil {
		return nil, err
	}
	if err := s.findTruth(truth); err != nil {
		return nil, err
	}
	s.variables = append([]lang.Variable{s.model.Data}, s.model.Given...)
	return s, s.checkGenerators()
}

// declared returns the names of the file's statements of some kinds. Sizes that the data decides count as consts.
func (s *setting) declared(keywords ...syntax.Keyword) (names []string) {
	for _, statement := range s.file.Statements {
		if slices.Contains(keywords, statement.Keyword) {
			names = append(names, statement.Name.Text)
		}
	}
	if slices.Contains(keywords, syntax.Const) {
		names = append(names, s.file.SizeNames()...)
	}
	return names
}

// inputs returns the setting's consts, and the sizes that the true values imply.
func (s *setting) inputs(truth value.Values) lang.Inputs {
	return lang.Inputs{Set: s.set, Sizes: s.file.SizesFrom(truth.Shapes(), s.set)}
}

// addConsts drafts the model, and puts its consts in scope.
func (s *setting) addConsts(truth value.Values) (err error) {
	inputs := s.inputs(truth)
	if s.model, err = s.file.Draft(inputs); err != nil {
		return err
	}
	for _, c := range s.model.Consts {
		s.scope.Set(c.Name, value.Value{Shape: c.Value.Shape(), Data: symbolic.Evaluate(c.Value, nil)})
	}
	for _, name := range s.file.SizeNames() {
		if size, err := s.file.Evaluate(inputs, &syntax.Name{Text: name}); err == nil {
			s.scope.Set(name, value.Value{Data: symbolic.Evaluate(size, nil)})
		}
	}
	return nil
}

// number returns the value of a formula, or else the swept one that stands for it.
func (s *setting) number(f *formula.Formula, name string) (value float64, given bool, err error) {
	if f == nil {
		value, given = s.own[name]
		return value, given, nil
	}
	v, err := s.scope.Run(f)
	if err != nil || len(v.Shape) > 0 {
		return 0, false, err
	}
	return v.Data[0], true, nil
}

func (s *setting) findSizes() error {
	const rounding = 1e-6 // that a formula for a whole number may suffer
	n, given, err := s.number(s.rows, "n")
	switch {
	case err != nil:
		return err
	case !given:
		return diag.Errorf("give the size of each sample, as in %v or %v", diag.Set("rows", "300"), diag.Set("sweep", "n=[100, 400]"))
	case n < 2 || n > mcmc.MaxValues || math.Abs(n-math.Round(n)) > rounding:
		return fmt.Errorf("the size of each sample must be a whole number from 2 to %d, not %g", mcmc.MaxValues, n)
	}
	s.n = int(math.Round(n))
	if !s.scope.Has("n") {
		s.scope.Count("n", s.n)
	}
	fraction, given, err := s.number(s.fraction, "fraction")
	switch {
	case err != nil:
		return err
	case s.contaminate != nil && !given:
		return diag.Errorf("%v needs the share of rows that it replaces, as in %v or %v",
			diag.Option("contaminate"), diag.Set("fraction", "0.1"), diag.Set("sweep", "fraction=[0, 0.1]"))
	case s.contaminate == nil && (s.fraction != nil || given && !s.reads("fraction")):
		return diag.Errorf("a fraction needs %v to say what those rows become, as in %v", diag.Option("contaminate"), diag.Set("contaminate", "8"))
	case fraction < 0 || fraction > 1:
		return diag.Errorf("the fraction of contaminated rows must be from 0 to 1, not %g: for a count, write %v",
			fraction, diag.Set("fraction", fmt.Sprintf("%g / n", fraction)))
	}
	s.bad = int(math.Round(fraction * n))
	return nil
}

func (s *setting) findTruth(truth value.Values) error {
	for name, v := range truth {
		s.scope.Set(name, v)
	}
	for _, a := range s.plan.truth {
		if assigns(s.sweep, a.name) {
			continue
		}
		v, err := s.scope.Run(a.Formula)
		if err != nil {
			return err
		}
		truth[a.name] = v
		s.scope.Set(a.name, v)
	}
	if err := s.addConsts(truth); err != nil {
		return err
	}
	drawn := !assigns(s.generate, s.declared(syntax.Data)[0])
	if drawn && s.model.LogP.Node == nil || s.model.Data.Var == nil ||
		len(s.model.Given)+len(s.model.Declared) < len(s.declared(syntax.Given, syntax.Param)) {
		_, err := s.file.Elaborate(s.inputs(truth))
		return diag.Errorf("a study has no data file, so give sizes and consts with %v, or the data with %v: %w", diag.Option("set"), diag.Option("generate"), err)
	}
	theta, err := value.Pack(s.model, truth)
	if err != nil {
		return diag.Errorf("%v, the true values: %w", diag.Option("truth"), err)
	}
	layout := objective.ModelLayout(s.model)
	s.truth = layout.Values(theta)
	for name, v := range value.Unpack(layout, theta) {
		s.scope.Set(name, v)
	}
	for k, value := range theta {
		t := s.model.Params[layout.Owner(k)].Type
		isAngle := t.Entrywise && t.Compact // A number with no edge and no infinity lies on a circle.
		s.targets = append(s.targets, target{layout.Label(k), value, isAngle})
	}
	for _, report := range infer.Reports(&objective.Problem{Model: s.model, Layout: layout}, theta) {
		for k, value := range report.Value {
			s.targets = append(s.targets, target{label: layout.Names.Label(report.Name, report.Shape, k), truth: value})
		}
	}
	return nil
}

func (s *setting) checkGenerators() error {
	var names []string
	width := 0
	for k, v := range s.variables {
		if k > 0 && !assigns(s.generate, v.Name) {
			return diag.Errorf("the covariate %s needs a formula, as in %v", v.Name, diag.Set("generate", v.Name+"=normal()"))
		}
		names, width = append(names, v.Name), width+v.Size()
	}
	for _, a := range slices.Concat(s.generate, s.contaminate) {
		if !slices.Contains(names, a.name) {
			return diag.Errorf("%v: the model has no data or covariate %s%s; name a step with let, as in 'let g = gamma(2); sqrt(g) * normal()'",
				a.origin, a.name, suggest.Hint(a.name, names))
		}
	}
	if s.n > mcmc.MaxValues/width {
		return diag.Errorf("a sample of %d rows of %d columns is past the limit of %d numbers: lower %v", s.n, width, mcmc.MaxValues, diag.Option("rows"))
	}
	return nil
}
