package study

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"msd/internal/infer"
	"msd/internal/mcmc"
	"msd/internal/suggest"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/objective"
	"msd/runtime/study/formula"
	"msd/symbolic"
)

// A setting is one combination of the swept values, with all that follows from it.
type setting struct {
	*plan
	values []float64
	set    map[string]string  // overrides of consts
	own    map[string]float64 // the swept values that the model has no name for

	model  *lang.Model // without whatever needs the data
	truth  symbolic.Values
	scope  *formula.Scope
	n, bad int // the rows, and the contaminated ones

	targets []target
}

// A target is a number that is estimated: an entry of θ or of a report.
type target struct {
	label string
	truth float64
	angle bool
}

func newSetting(subject Subject, p *plan, values []float64) (*setting, error) {
	s := &setting{plan: p, values: values, set: map[string]string{}, own: map[string]float64{}, scope: formula.NewScope()}
	maps.Copy(s.set, subject.Set)
	truth := map[string]formula.Value{}
	maps.Copy(truth, subject.Truth)
	for k, sweep := range p.sweep {
		value := formula.Value{Data: values[k : k+1]}
		s.scope.Set(sweep.name, value)
		switch settable := declared(subject.File, syntax.Const, syntax.Param); {
		case slices.Contains(declared(subject.File, syntax.Param), sweep.name):
			truth[sweep.name] = value
		case slices.Contains(settable, sweep.name):
			s.set[sweep.name] = strconv.FormatFloat(values[k], 'g', -1, 64)
		case sweep.name == "n" && p.rows == nil, sweep.name == "fraction" && p.fraction == nil,
			sweep.name == "batch", sweep.name == "step", p.reads(sweep.name):
			s.own[sweep.name] = values[k]
		default:
			return nil, fmt.Errorf("%s would change nothing: sweep a const, a parameter's true value, n in place of -n, fraction in place of --fraction, "+
				"batch, step, or a name that another flag's formula uses%s", sweep.flag, suggest.Hint(sweep.name, slices.DeleteFunc(settable, func(name string) bool { return name == sweep.name })))
		}
	}
	if err := s.addConsts(subject.File, truth); err != nil {
		return nil, err
	}
	if err := s.findSizes(); err != nil {
		return nil, err
	}
	if err := s.findTruth(subject, truth); err != nil {
		return nil, err
	}
	return s, s.checkGenerators()
}

// declared returns the names of a file's statements of some kinds. Sizes that the data decides count as consts.
func declared(file *lang.File, keywords ...syntax.Keyword) (names []string) {
	for _, statement := range file.Statements {
		if slices.Contains(keywords, statement.Keyword) {
			names = append(names, statement.Name.Text)
		}
	}
	if slices.Contains(keywords, syntax.Const) {
		names = append(names, file.SizeNames()...)
	}
	return names
}

// inputs returns the setting's consts, and the sizes that the true values imply.
func (s *setting) inputs(file *lang.File, truth map[string]formula.Value) lang.Inputs {
	shapes := map[string][]int{}
	for name, value := range truth {
		shapes[name] = value.Shape
	}
	return lang.Inputs{Set: s.set, Sizes: file.SizesFrom(shapes, s.set)}
}

// addConsts drafts the model, and puts its consts in scope.
func (s *setting) addConsts(file *lang.File, truth map[string]formula.Value) (err error) {
	inputs := s.inputs(file, truth)
	if s.model, err = file.Draft(inputs); err != nil {
		return err
	}
	for _, c := range s.model.Consts {
		s.scope.Set(c.Name, formula.Value{Shape: c.Value.Shape(), Data: symbolic.Evaluate(c.Value, nil)})
	}
	for _, name := range file.SizeNames() {
		if size, err := file.Evaluate(inputs, &syntax.Name{Text: name}); err == nil {
			s.scope.Set(name, formula.Value{Data: symbolic.Evaluate(size, nil)})
		}
	}
	return nil
}

// number returns the value of a flag's formula, or else the swept one that stands for it.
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
	n, given, err := s.number(s.rows, "n")
	switch {
	case err != nil:
		return err
	case !given:
		return errors.New("give the size of each sample, as in -n 300 or --sweep 'n=[100, 400]'")
	case n < 2 || n > mcmc.MaxValues || math.Abs(n-math.Round(n)) > 1e-6:
		return fmt.Errorf("the size of each sample must be a whole number from 2 to %d, not %g", mcmc.MaxValues, n)
	}
	if s.n = int(math.Round(n)); !s.scope.Has("n") {
		s.scope.Count("n", s.n)
	}
	fraction, given, err := s.number(s.fraction, "fraction")
	switch {
	case err != nil:
		return err
	case s.contaminate != nil && !given:
		return errors.New("--contaminate needs the share of rows that it replaces, as in --fraction 0.1 or --sweep 'fraction=[0, 0.1]'")
	case s.contaminate == nil && (s.fraction != nil || given && !s.reads("fraction")):
		return errors.New("a fraction needs --contaminate to say what those rows become, as in --contaminate 8")
	case fraction < 0 || fraction > 1:
		return fmt.Errorf("the fraction of contaminated rows must be from 0 to 1, not %g: for a count, write --fraction '%[1]g / n'", fraction)
	}
	s.bad = int(math.Round(fraction * n))
	return nil
}

func (s *setting) findTruth(subject Subject, truth map[string]formula.Value) (err error) {
	for name, value := range truth {
		s.scope.Set(name, value)
	}
	for _, a := range s.plan.truth {
		if assigns(s.sweep, a.name) {
			continue
		}
		if truth[a.name], err = s.scope.Run(a.Formula); err != nil {
			return err
		}
		s.scope.Set(a.name, truth[a.name])
	}
	if err := s.addConsts(subject.File, truth); err != nil {
		return err
	}
	drawn := !assigns(s.generate, declared(subject.File, syntax.Data)[0])
	if drawn && s.model.LogP.Node == nil || s.model.Data.Var == nil ||
		len(s.model.Given)+len(s.model.Params) < len(declared(subject.File, syntax.Given, syntax.Param)) {
		_, err := subject.File.Elaborate(s.inputs(subject.File, truth))
		return fmt.Errorf("a study has no data file, so give sizes and consts with --set, or the data with --generate: %w", err)
	}
	theta, err := subject.Pack(s.model, truth)
	if err != nil {
		return fmt.Errorf("--at, the true values: %w", err)
	}
	layout := objective.ModelLayout(s.model)
	s.truth = layout.Values(theta)
	for _, param := range s.model.Params {
		s.scope.Set(param.Name, formula.Value{Shape: param.Shape, Data: s.truth[param.Name]})
	}
	for k, value := range theta {
		s.targets = append(s.targets, target{layout.Label(k), value, s.model.Params[layout.Owner(k)].Type.Kind == lang.Angle})
	}
	for _, report := range infer.Reports(&objective.Problem{Model: s.model, Layout: layout}, theta, nil) {
		for k, value := range report.Value {
			s.targets = append(s.targets, target{label: objective.EntryLabel(report.Name, report.Shape, k), truth: value})
		}
	}
	return nil
}

func (s *setting) variables() []lang.Variable {
	return append([]lang.Variable{s.model.Data}, s.model.Given...)
}

func (s *setting) checkGenerators() error {
	var names []string
	width := 0
	for k, v := range s.variables() {
		if k > 0 && !assigns(s.generate, v.Name) {
			return fmt.Errorf("the covariate %s needs a formula, as in --generate '%[1]s=normal()'", v.Name)
		}
		names, width = append(names, v.Name), width+v.Size()
	}
	for _, a := range slices.Concat(s.generate, s.contaminate) {
		if !slices.Contains(names, a.name) {
			return fmt.Errorf("%s: the model has no data or covariate %s%s; name a step with let, as in 'let g = gamma(2); sqrt(g) * normal()'",
				a.flag, a.name, suggest.Hint(a.name, names))
		}
	}
	if s.n > mcmc.MaxValues/width {
		return fmt.Errorf("a sample of %d rows of %d columns is past the limit of %d numbers: lower -n", s.n, width, mcmc.MaxValues)
	}
	return nil
}
