package repl

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"msd"
	"msd/lang"
	"msd/lang/syntax"
	"msd/symbolic"
)

// A point is what follows "at": values such as "x = 1, mu = 2", or the word "estimate".
type point struct {
	values   []syntax.Arg
	estimate bool
}

var atWord = regexp.MustCompile(`\sat\b`)

// parseLine reads statements and expressions, of which the last may be followed by a point.
func parseLine(text string) ([]*syntax.Statement, *point, error) {
	statements, err := syntax.ParseInput(typed, text)
	if err == nil {
		return statements, nil, nil
	}
	for _, word := range atWord.FindAllStringIndex(text, -1) { // "at" may be a name too
		before, fault := syntax.ParseInput(typed, text[:word[0]])
		if fault == nil && len(before) > 0 && before[len(before)-1].Keyword == syntax.Bare {
			at, err := parsePoint(text[word[1]:])
			return before, &at, err
		}
	}
	return nil, nil, err
}

func parsePoint(text string) (point, error) {
	code, _, _ := strings.Cut(text, "#")
	code = strings.TrimSpace(code)
	if code == "estimate" || code == "the estimate" {
		return point{estimate: true}, nil
	}
	x, err := syntax.ParseExpr(typed, "at("+code+")")
	if err != nil {
		return point{}, err
	}
	call, ok := x.(*syntax.Call)
	if !ok || len(call.Args) == 0 || slices.ContainsFunc(call.Args, func(a syntax.Arg) bool { return a.Name.Text == "" }) {
		return point{}, errors.New(`name each value, as in "x = 1, mu = 2", or write "estimate"`)
	}
	return point{values: call.Args}, nil
}

// sizes returns those that follow from the point's values, for a model without data.
func (p point) sizes(file *lang.File) map[string]int {
	shapes := map[string][]int{}
	for _, arg := range p.values {
		if t, err := file.Evaluate(lang.Inputs{}, arg.Value); err == nil {
			shapes[arg.Name.Text] = t.Shape()
		}
	}
	sizes := file.SizesFrom(shapes, nil)
	for _, s := range file.Statements {
		shape := shapes[s.Name.Text]
		if s.Type == nil || len(s.Type.Axes()) != len(shape) {
			continue
		}
		for axis, x := range s.Type.Axes() {
			if size, ok := x.(*syntax.Name); ok {
				sizes[size.Text] = shape[axis]
			}
		}
	}
	return sizes
}

// evaluate returns the point's formulas and its numbers, each checked against its variable. A number fills a vector.
func (p point) evaluate(file *lang.File, inputs lang.Inputs) (map[string]symbolic.Tensor, msd.Values, error) {
	formulas, values := map[string]symbolic.Tensor{}, msd.Values{}
	for _, arg := range p.values {
		name := arg.Name.Text
		v, admit, err := variable(file, inputs, arg.Name)
		if err != nil {
			return nil, nil, err
		}
		t, err := file.Evaluate(inputs, arg.Value)
		if err != nil {
			return nil, nil, err
		}
		if v.Role == symbolic.Row {
			t = v.AsHeld(t)
		}
		if t.Rank() == 0 && len(v.Shape) == 1 {
			t = symbolic.Build(v.Shape, t.At)
		}
		if !slices.Equal(t.Shape(), v.Shape) {
			return nil, nil, arg.Value.At().Errorf("%s is %s, but this is %s", name, lang.Describe(v.Declared), lang.Describe(t.Shape()))
		}
		if len(t.Body.Vars) > 0 {
			formulas[name] = t
			for k, item := range lang.Items(t.Vector()) { // in case it is an array
				formulas[lang.ItemName(name, k)] = item
			}
			continue
		}
		values[name] = msd.Value{Shape: v.Shape, Data: slices.Clone(numbers(t).Data)}
		if err := admit(values[name].Data); err != nil {
			return nil, nil, arg.Value.At().Errorf("%s %w", name, err)
		}
	}
	return formulas, values, nil
}

// variable finds the data, a covariate or a parameter, and the check of its values, since formulas are simplified for those alone.
func variable(file *lang.File, inputs lang.Inputs, name syntax.Name) (lang.Variable, func([]float64) error, error) {
	if _, err := file.Evaluate(inputs, &name); err != nil {
		return lang.Variable{}, nil, err
	}
	model, err := file.Draft(inputs)
	if err != nil {
		return lang.Variable{}, nil, err
	}
	for _, p := range model.Declared {
		if p.Name == name.Text {
			return lang.Variable{Var: p.Var, Declared: p.Shape}, p.Admit, nil
		}
	}
	for _, v := range append([]lang.Variable{model.Data}, model.Given...) {
		if v.Var != nil && v.Name == name.Text {
			return v, func(entries []float64) error {
				for k, x := range entries {
					low, high := v.Space.Bounds(k)
					if x < low || x > high {
						return fmt.Errorf("must lie in its domain, %s", v.Space.Name)
					}
				}
				return nil
			}, nil
		}
	}
	return lang.Variable{}, nil, name.Errorf("only the data, a covariate or a parameter takes a value here: redefine %s instead", name.Text)
}

// IsPoint reports whether text is for Session.At, and not JSON or the path of a file.
func IsPoint(text string) bool {
	return meansEstimate(text) || strings.Contains(text, "=") && !strings.HasPrefix(strings.TrimSpace(text), "{")
}

func meansEstimate(text string) bool {
	return slices.Contains([]string{"", "{}", "estimate"}, strings.TrimSpace(text))
}

// At reads values such as "mu = 1, sigma = 2". Parameters that these leave out
// are at the estimate, and the options are then completed from its fit.
func (s *Session) At(text string, options msd.Options) (_ msd.Values, _ msd.Options, err error) {
	var at point
	if !meansEstimate(text) {
		if at, err = parsePoint(text); err != nil {
			return nil, options, unplaced(err)
		}
	}
	inputs := s.inputs()
	inputs.Set, inputs.Sizes = options.Set, at.sizes(s.model.File())
	formulas, values, err := at.evaluate(s.model.File(), inputs)
	if err != nil {
		return nil, options, unplaced(err)
	}
	if len(formulas) > 0 {
		return nil, options, errors.New("each value must be a constant, as in mu = 1 or mu = median(x)")
	}
	missing := slices.IndexFunc(s.statements(), func(p *syntax.Statement) bool {
		return p.Keyword == syntax.Param && values[p.Name.Text].Data == nil
	})
	if missing < 0 {
		return values, options, nil
	}
	fit, err := s.estimate()
	if err != nil {
		return nil, options, fmt.Errorf("no value is given for %s, as in %[1]s = 1, and %w", s.statements()[missing].Name.Text, err)
	}
	all := maps.Clone(fit.Estimate)
	maps.Copy(all, values)
	options, _, err = s.model.Replay(fit, options)
	return all, options, err
}
