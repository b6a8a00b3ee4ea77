package lang

import (
	"fmt"
	"strings"

	"msd/lang/syntax"
	"msd/symbolic"
)

// hypotheses returns the one that a statement makes, or one for each turn of its loops.
func (e *elaborator) hypotheses(d *definition, namer *axisNamer) (all []Named, err error) {
	r := newReads()
	defer e.noteIn(r)()
	e.results[d] = result{reads: r}
	var names map[string][]string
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
		if names == nil {
			names = e.indexNames(x, env, namer)
		}
		all = append(all, Named{Name: turnName(d, env, names), Value: value, Span: d.Name.Span})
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

// indexNames returns, for each loop variable that indexes named axes in x, the names on which those agree.
func (e *elaborator) indexNames(x syntax.Expr, env env, namer *axisNamer) map[string][]string {
	candidates := map[string][][]string{}
	_ = walk(x, nil, func(x syntax.Expr, inner *binding) error { // The visit has no error to return.
		indexed, ok := x.(*syntax.Index)
		if !ok || namer == nil {
			return nil
		}
		t, err := e.expr(indexed.X, env)
		if err != nil { // It needs the variable of an inner loop.
			return nil
		}
		for number, names := range namer.along(t) {
			if number >= len(indexed.Indices) {
				break
			}
			index, isName := indexed.Indices[number].(*syntax.Name)
			if isName && inner.find(index.Text) == nil && names != nil {
				candidates[index.Text] = append(candidates[index.Text], names)
			}
		}
		return nil
	})
	names := map[string][]string{}
	for index, lists := range candidates {
		names[index] = agreed(lists)
	}
	return names
}

// turnName returns a name such as edge[1, 2] or edge[height, age].
func turnName(d *definition, env env, names map[string][]string) string {
	if d.Indices == nil {
		return d.Name.Text
	}
	var indices []string
	for _, index := range d.Indices {
		number := symbolic.Evaluate(env.locals.find(index.Text).value, nil)[0]
		text := fmt.Sprint(number)
		if 1 <= number && int(number) <= len(names[index.Text]) {
			text = nameAt(names[index.Text], int(number)-1)
		}
		indices = append(indices, text)
	}
	return d.Name.Text + "[" + strings.Join(indices, ", ") + "]"
}
