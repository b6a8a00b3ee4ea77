package lang

import (
	"fmt"
	"strings"

	"msd/lang/syntax"
	"msd/symbolic"
)

// hypotheses returns the one that a statement makes, or one for each turn of its loops.
func (e *elaborator) hypotheses(d *definition) (all []Named, err error) {
	r := newReads()
	defer e.noteIn(r)()
	e.results[d] = result{reads: r}
	err = e.eachTurn(d.Value, len(d.Indices), env{unit: d.unit}, func(x syntax.Expr, env env) error {
		value, err := e.expr(x, env)
		if err != nil {
			return err
		}
		if err := e.requireParametric(d, value); err != nil {
			return err
		}
		if !value.Body.Parametric && d.Indices == nil {
			return x.At().Errorf("a hypothesis says that a function of the parameters is 0, and this has none in it: write one as in %s", syntax.Hypothesis.Example())
		}
		all = append(all, Named{Name: turnName(d, env), Value: value, Span: d.Name.Span})
		return e.spend(d.Span, 1)
	})
	return all, err
}

// eachTurn visits the body of so many nested loops, with their variables bound.
func (e *elaborator) eachTurn(x syntax.Expr, loops int, env env, visit func(syntax.Expr, env) error) error {
	if loops == 0 {
		return visit(x, env)
	}
	loop := x.(*syntax.Comprehension)
	over, err := e.maybeEmpty(loop.Over, env)
	switch {
	case err != nil:
		return err
	case over.Rank() != 1 || len(over.Body.Vars) > 0:
		return loop.Over.At().Errorf("the loop of a hypothesis runs over a range or a vector of consts: write 1..n")
	case over.Size() == 0:
		return nil
	}
	for _, value := range symbolic.Evaluate(over, nil) {
		inner := env.with(loop.Var.Text, symbolic.Scalar(symbolic.Num(value)))
		inner.expanding = true
		if err := e.eachTurn(loop.Body, loops-1, inner, visit); err != nil {
			return err
		}
	}
	return nil
}

// turnName returns a name such as edge[1, 2].
func turnName(d *definition, env env) string {
	if d.Indices == nil {
		return d.Name.Text
	}
	var indices []string
	for _, index := range d.Indices {
		indices = append(indices, fmt.Sprint(symbolic.Evaluate(env.locals.find(index.Text).value, nil)[0]))
	}
	return d.Name.Text + "[" + strings.Join(indices, ", ") + "]"
}
