package repl

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"msd"
	"msd/internal/explain"
	"msd/lang"
	"msd/lang/syntax"
	"msd/symbolic"
)

// print shows an expression's value or simplified form, at the point if there is one. Without a
// point, a formula of the parameters alone is followed by its value at the estimate.
func (s *Session) print(x *syntax.Statement, at *point) error {
	file, err := s.scopeOf(x)
	if err != nil {
		return err
	}
	fit, noFit := s.estimate()
	q := query{file: file, x: x.Value, inputs: s.inputs()}
	if at != nil {
		q.at = *at
		if at.estimate && noFit != nil {
			return noFit
		}
	}
	if q.inputs.Columns == nil {
		q.inputs.Sizes = q.at.sizes(file)
		if fit != nil {
			q.inputs = s.inputsOf(fit)
		}
	}
	t, err := q.value(q.inputs)
	fitted := q
	if fit != nil && err == nil && t.Body.Parametric {
		fitted.inputs, fitted.fit = s.inputsOf(fit), fit
	}
	if at != nil {
		q = fitted
	}
	text, err := q.text()
	if errors.Is(err, lang.ErrNoData) {
		return errors.Join(errors.New("this needs the data: load it with data FILE"), s.unread)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(s.stdout, text+settings(q.fit))
	if at == nil && fitted.fit != nil {
		if t, err := fitted.value(fitted.inputs); err == nil && len(t.Body.Vars) == 0 {
			fmt.Fprintf(s.stdout, "  = %s at the estimate%s\n", formatValue(numbers(t), estimateDigits, "    "), settings(fit))
		}
	}
	return nil
}

// settings names the consts that a fit, if there is one, had other values for.
func settings(fit *msd.Fit) string {
	if fit == nil || len(fit.Settings.Set) == 0 {
		return ""
	}
	var set []string
	for _, name := range slices.Sorted(maps.Keys(fit.Settings.Set)) {
		set = append(set, name+" = "+fit.Settings.Set[name])
	}
	return "  (the fit had " + strings.Join(set, ", ") + ")"
}

// A query is an expression at a point, which may be empty.
type query struct {
	file   *lang.File
	inputs lang.Inputs
	x      syntax.Expr
	at     point
	fit    *msd.Fit // gives the parameters that the point leaves out, unless it is nil
}

func (q query) value(inputs lang.Inputs) (symbolic.Tensor, error) {
	t, err := q.file.Evaluate(inputs, q.x)
	if err != nil {
		return t, err
	}
	formulas, given, err := q.at.evaluate(q.file, inputs)
	if err != nil {
		return t, err
	}
	if len(formulas) > 0 {
		t = t.Map(symbolic.Substitution(formulas))
	}
	values := msd.Values{}
	if q.fit != nil {
		maps.Copy(values, q.fit.Estimate)
	}
	maps.Copy(values, given)
	return substitute(t, values), nil
}

func (q query) text() (string, error) {
	if t, err := q.value(q.inputs); err == nil && len(t.Body.Vars) == 0 {
		if q.fit != nil {
			return formatValue(numbers(t), estimateDigits, ""), nil
		}
		return formatValue(numbers(t), exactDigits, ""), nil
	}
	text, err := explain.Formula(q.file, q.inputs, q.value)
	if q.fit != nil {
		text = shorten(text)
	}
	return text, err
}

// substitute puts numbers in place of variables. If no variable is left it evaluates t as a fit would,
// and does not simplify it, which could turn 0 · ∞ into 0.
func substitute(t symbolic.Tensor, values msd.Values) symbolic.Tensor {
	entries, constants := symbolic.Values{}, map[string]symbolic.Tensor{}
	for _, v := range t.Body.Vars {
		value := values.Of(v.Name)
		if value.Data != nil {
			entries[v.Name], constants[v.Name] = value.Data, symbolic.Constant(value.Shape, value.Data)
		}
	}
	switch len(entries) {
	case 0:
		return t
	case len(t.Body.Vars):
		return symbolic.Constant(t.Shape(), symbolic.Evaluate(t, entries))
	}
	return t.Map(symbolic.Substitution(constants))
}

func numbers(t symbolic.Tensor) msd.Value {
	return msd.Value{Shape: t.Shape(), Data: symbolic.Evaluate(t, nil)}
}

var derivative = regexp.MustCompile(`\b(diff|grad|laplacian|div)\s*\(`)

// scopeOf returns the file in which to evaluate x. To differentiate by a name that the model
// lacks, as in diff(a * t^2, t), is to ask for plain calculus: every such name is then a real number.
func (s *Session) scopeOf(x *syntax.Statement) (*lang.File, error) {
	file := s.model.File()
	uses := file.Undefined(x.Value)
	names := slices.Compact(slices.Sorted(slices.Values(uses)))
	isVariable := func(name string) bool { // and not a misspelt one, which the formula would not use too
		usedTwice := slices.Contains(uses[slices.Index(uses, name)+1:], name)
		return usedTwice && regexp.MustCompile(`,\s*`+regexp.QuoteMeta(name)+`\s*\)`).MatchString(x.Text)
	}
	if !derivative.MatchString(x.Text) || !slices.ContainsFunc(names, isVariable) {
		return file, nil
	}
	text := endLine(s.text) + "param " + strings.Join(names, ": real\nparam ") + ": real\n"
	model, err := msd.CompileWith(s.name, text, s.imports, s.plugins...)
	if err != nil {
		return nil, err
	}
	return model.File(), nil
}
