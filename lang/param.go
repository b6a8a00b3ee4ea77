package lang

import (
	"errors"
	"fmt"
	"slices"

	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

func (e *elaborator) param(d *definition) (symbolic.Tensor, error) {
	sizes, err := e.shape(d)
	if err != nil {
		return none, err
	}
	lists, err := e.typeArgs(d, nil)
	if err != nil {
		return none, err
	}
	args := lists[0]
	family, _ := plugin.Find[ParamType](e.registry, d.Type.Name.Text)
	t, shape, err := family.New(args, sizes)
	if err != nil {
		return none, d.Type.Name.Errorf("%w", err)
	}
	if t.Geometry == nil {
		return none, d.Type.Name.Errorf("the plugin %s gives its type no Geometry: use a params.Box, or embed one", family.Name)
	}
	t.Kind, t.Name = family.Name, typeName(family.Name, args)
	if !slices.Contains(t.Omitted, true) {
		t.Omitted = nil
	}
	p := Param{Type: t, Span: d.Name.Span, Var: &symbolic.Var{
		Name: d.Name.Text, Shape: shape, Role: symbolic.Parameter, Symmetric: t.Symmetric, NonNegative: t.Low >= 0 && t.High > t.Low, Unread: t.Omitted,
	}}
	if err := checkSize(p.Span, p.Tensor()); err != nil {
		return none, err
	}
	if d.Type.Count != nil {
		if p, err = e.array(d, p); err != nil {
			return none, err
		}
	}
	e.params[d] = p
	return p.value(), e.spend(p.Span, p.Size()/entriesPerOperation)
}

// value returns what the parameter's name stands for in a formula, which reads no Omitted entry.
func (p Param) value() symbolic.Tensor {
	if p.items != nil {
		var items []symbolic.Tensor
		for _, item := range p.Items() {
			items = append(items, item.value())
		}
		return symbolic.List(items...)
	}
	if p.Type.Omitted == nil {
		return p.Tensor()
	}
	mask := make([]float64, p.Size())
	for entry, omitted := range p.Type.Omitted {
		if !omitted {
			mask[entry] = 1
		}
	}
	kept := symbolic.Zip(symbolic.Mul, symbolic.Constant(p.Shape, mask), p.Tensor())
	if !p.Type.Skew {
		return kept
	}
	return symbolic.Zip(func(x ...symbolic.Expr) symbolic.Expr { return symbolic.Sub(x[0], x[1]) }, kept, kept.Transpose())
}

func typeName(kind string, args []float64) string {
	if len(args) == 0 {
		return kind
	}
	texts := make([]string, len(args))
	for k, arg := range args {
		texts[k] = fmt.Sprint(arg)
	}
	return signature(kind, texts)
}

// started returns a parameter with its starting value.
func (e *elaborator) started(d *definition) (Param, error) {
	defer e.noteIn(e.startReads)()
	p := e.params[d]
	x, subject := e.valueOf(d), "the start of "+p.Name
	given, isGiven := e.inputs.StartAt[p.Name]
	switch {
	case isGiven && e.overrides[d] == nil:
		return p.startingAt(p.Span, "the value given as "+subject, given.Shape(), slices.Clone(symbolic.Evaluate(given, nil)))
	case x == nil:
		p.Start = p.filled(p.Type.FirstGuess)
		return p, nil
	}
	t, values, err := e.fixed(x, e.main, subject)
	switch {
	case errors.Is(err, ErrNoData):
		p.Start, p.StartNeedsData = p.filled(p.Type.FirstGuess), true
		return p, nil
	case err != nil:
		return p, err
	}
	return p.startingAt(x.At(), subject, t.Shape(), values)
}

// startingAt checks a start. A number fills the parameter, and one item fills an array.
func (p Param) startingAt(at syntax.Span, subject string, shape []int, values []float64) (Param, error) {
	switch {
	case len(shape) == 0:
		values = p.filled(values[0])
	case p.items != nil && slices.Equal(shape, p.Shape[1:]):
		values = slices.Repeat(values, len(p.items))
	case !slices.Equal(shape, p.Shape) && (len(values) > 1 || p.Size() > 1):
		return p, at.Errorf("%s is %s, but %s is %s", subject, Describe(shape), p.Name, Describe(p.Shape))
	}
	if err := p.Admit(values); err != nil {
		return p, at.Errorf("%s %w", subject, err)
	}
	p.Start, p.HasStart = values, true
	return p, nil
}

// filled returns the value that a single number stands for.
func (p Param) filled(x float64) []float64 {
	count := max(len(p.items), 1)
	values := make([]float64, p.Size()/count)
	p.Type.Fill(values, x)
	return slices.Repeat(values, count)
}
