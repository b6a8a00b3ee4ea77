package lang

import (
	"errors"
	"fmt"
	"slices"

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
	v := &symbolic.Var{Name: d.Name.Text, Shape: shape, Role: symbolic.Parameter, Symmetric: t.Symmetric, NonNegative: t.Low >= 0 && t.High > t.Low}
	if err := checkSize(d.Name.Span, v.Tensor()); err != nil {
		return none, err
	}
	e.params[d] = Param{Var: v, Type: t, Span: d.Name.Span}
	return v.Tensor(), e.spend(d.Name.Span, v.Size()/entriesPerOperation)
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
	if x == nil {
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
	case t.Rank() == 0:
		values = p.filled(values[0])
	case !slices.Equal(t.Shape(), p.Shape) && (t.Size() > 1 || p.Size() > 1):
		return p, x.At().Errorf("%s is %s, but %s is %s", subject, Describe(t.Shape()), p.Name, Describe(p.Shape))
	}
	if err := p.Admit(values); err != nil {
		return p, x.At().Errorf("%s %w", subject, err)
	}
	p.Start, p.HasStart = values, true
	return p, nil
}

// filled returns the value that a single number stands for.
func (p Param) filled(x float64) []float64 {
	values := make([]float64, p.Size())
	p.Type.Fill(values, x)
	return values
}
