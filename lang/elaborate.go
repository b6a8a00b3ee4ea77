package lang

import (
	"errors"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// Elaborate returns the model that the file describes, for the given inputs.
// The model keeps the columns until its kernel has been built.
func (f *File) Elaborate(inputs Inputs) (*Model, error) {
	for _, keyword := range []syntax.Keyword{syntax.Data, syntax.LogP} {
		if err := f.require(keyword); err != nil {
			return nil, err
		}
	}
	return f.elaborate(inputs, false)
}

// Draft is Elaborate for a model that is still being written. It finds every fault that
// can be found so far, and leaves out whatever is missing or waits for the data:
// any field of the model may be zero.
func (f *File) Draft(inputs Inputs) (*Model, error) { return f.elaborate(inputs, true) }

// Evaluate returns the value of an expression in the file's scope, where logp,
// diffusion, penalty and kernel(u, v) are names too. A constant comes back as numbers.
func (f *File) Evaluate(inputs Inputs, x syntax.Expr) (symbolic.Tensor, error) {
	e, err := f.newElaborator(inputs)
	if err != nil {
		return none, err
	}
	if err := walk(x, nil, f.resolver(f.main)); err != nil {
		return none, err
	}
	t, err := e.expr(x, env{unit: f.main, mode: eachRow})
	if err != nil || len(t.Body.Vars) > 0 {
		return t, err
	}
	values, err := e.numbers(x.At(), "the value", t)
	if err != nil {
		return none, err
	}
	return symbolic.Constant(t.Shape(), values), nil
}

func (f *File) elaborate(inputs Inputs, draft bool) (*Model, error) {
	e, err := f.newElaborator(inputs)
	if err != nil {
		return nil, err
	}
	m := &Model{Spans: map[string]syntax.Span{}}
	for _, d := range append(f.all(syntax.Data), f.definitions...) {
		if d.Keyword == syntax.Data && m.Data.Var != nil {
			continue
		}
		// A const that waits for the data matters only if something uses it.
		optional := draft || d.Keyword == syntax.Const || d.Keyword == syntax.Let
		if err := e.record(m, d); err != nil && (!optional || !errors.Is(err, ErrNoData)) {
			return nil, err
		}
	}
	namer := e.nameAxes(m)
	for _, d := range f.all(syntax.Hypothesis) {
		hypotheses, err := e.hypotheses(d, namer)
		if err != nil && (!draft || !errors.Is(err, ErrNoData)) {
			return nil, err
		}
		m.Hypotheses = append(m.Hypotheses, hypotheses...)
	}
	if m.Data.Var != nil {
		m.Kernel, err = e.lazyKernel(m.Data)
	}
	if err != nil {
		return nil, err
	}
	if m.LogP.Node != nil {
		m.markUnread()
		if !inputs.AsWritten {
			m.takeLimits(inputs)
		}
	}
	m.Taper = e.taper(m)
	e.recordUses(m)
	return m, nil
}

// record puts a statement into the model.
func (e *elaborator) record(m *Model, d *definition) error {
	switch d.Keyword {
	case syntax.Import, syntax.Fn, syntax.Hypothesis: // A hypothesis waits for the names of the axes.
		return nil
	case syntax.Method:
		m.Method, m.Spans["method"] = d.Value.(*syntax.Name).Text, d.Value.At()
		return nil
	case syntax.Kernel:
		m.HasKernel, m.Spans["kernel"] = true, d.Span
		return nil
	}
	value, err := e.global(d.Name.Span, d)
	if err != nil {
		return err
	}
	read := e.results[d].reads
	named := Named{Name: d.Name.Text, Value: value, Span: d.Name.Span, FromData: read.takesStatistic() || read.summed}
	switch d.Keyword {
	case syntax.Data:
		m.Data = e.variables[d]
	case syntax.Given:
		m.Given = append(m.Given, e.variables[d])
	case syntax.Param:
		p, err := e.started(d)
		if err != nil {
			return err
		}
		m.Declared, m.Params = append(m.Declared, p), append(m.Params, p.Items()...)
	case syntax.Const:
		m.Consts = append(m.Consts, named)
	case syntax.Let:
		m.Lets = append(m.Lets, named)
	default:
		return e.recordFormula(m, d, named)
	}
	return nil
}

func (e *elaborator) recordFormula(m *Model, d *definition, named Named) error {
	at, value := d.Value.At(), squeeze(named.Value)
	if d.Keyword == syntax.Report || d.Keyword == syntax.Penalty || d.Keyword == syntax.Prior {
		if err := e.requireParametric(d, value); err != nil {
			return err
		}
	}
	if (d.Keyword == syntax.LogP || d.Keyword == syntax.Penalty || d.Keyword == syntax.Prior) && value.Rank() > 0 {
		return at.Errorf("%s must be a number, but this is %s: add up its entries with sum(...)", d.Keyword, Describe(value.Shape()))
	}
	switch d.Keyword {
	case syntax.LogP:
		m.LogP = value.Body
	case syntax.Support:
		if m.Data.Var != nil && !value.Body.Uses(m.Data.Var) {
			return at.Errorf("the support says where %s may lie, so it must depend on %[1]s: to bound a parameter, give it a type such as interval(a, b)", m.Data.Name)
		}
		m.Support = &value
	case syntax.Penalty:
		m.Penalty = &value.Body
	case syntax.Prior:
		m.Prior = &value.Body
	case syntax.Diffusion:
		value = m.Data.AsHeld(value)
		if err := checkDiffusion(at, value, m.Data); err != nil {
			return err
		}
		m.Diffusion = &value
	case syntax.Report:
		m.Reports = append(m.Reports, named)
	}
	if d.Keyword != syntax.Report {
		m.Spans[string(d.Keyword)] = d.Span
	}
	return checkDefined(at, d.Name.Text, value)
}

// requireParametric refuses a value that varies from row to row.
func (e *elaborator) requireParametric(d *definition, value symbolic.Tensor) error {
	for _, v := range value.Body.Vars {
		if v.Role == symbolic.Row {
			return e.blame(d, v).Errorf("a %s is a function of the parameters, so it cannot depend on %s: use a const, as in const m = mean(%[2]s)", d.Keyword, v.Name)
		}
	}
	return nil
}

func checkDiffusion(at syntax.Span, value symbolic.Tensor, data Variable) error {
	if data.Var == nil || value.Rank() < maxRank && !slices.ContainsFunc(value.Shape(), func(n int) bool { return n != data.Size() }) {
		return nil
	}
	if data.Size() == 1 {
		return at.Errorf("the diffusion is %s, but must be a number, as %s is", Describe(value.Shape()), data.Name)
	}
	if len(data.Declared) == 2 {
		return at.Errorf("the diffusion is %s, but must be a number, %s as %s is, or a %d×%[4]d matrix for its entries row by row",
			Describe(value.Shape()), Describe(data.Declared), data.Name, data.Size())
	}
	return at.Errorf("the diffusion is %s, but %s has %d entries: it must be a number, a vector of %[3]d or a %[3]d×%[3]d matrix",
		Describe(value.Shape()), data.Name, data.Size())
}

// squeeze returns a vector or matrix of one entry as a number.
func squeeze(t symbolic.Tensor) symbolic.Tensor {
	if t.Size() != 1 {
		return t
	}
	return symbolic.Scalar(t.At(symbolic.Position(0), symbolic.Position(0)))
}
