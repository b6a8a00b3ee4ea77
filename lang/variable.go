package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

// A Declared is what a file says about the data or a covariate, before any is read.
type Declared struct {
	Name   string
	Size   int  // the number of columns, or 0 if the data decides it
	Scalar bool // whether it is a number rather than a vector
	Span   syntax.Span
}

// Variables returns the data variable and then the covariates, given the overrides of Inputs.Set.
func (f *File) Variables(set map[string]string) ([]Declared, error) {
	if err := f.require(syntax.Data); err != nil {
		return nil, err
	}
	e, err := f.newElaborator(Inputs{Set: set})
	if err != nil {
		return nil, err
	}
	var variables []Declared
	for _, d := range f.all(syntax.Data, syntax.Given) {
		shape, err := e.shape(d)
		variable := Declared{Name: d.Name.Text, Scalar: len(d.Type.Sizes) == 0, Span: d.Name.Span}
		if err == nil {
			variable.Size = symbolic.Elements(shape)
		} else if !errors.Is(err, ErrNoData) {
			return nil, err
		}
		variables = append(variables, variable)
	}
	return variables, nil
}

// checkType checks what can be known of a declaration's type without computing anything.
func (f *File) checkType(d *definition) error {
	t := d.Type
	domain, known := plugin.Find[Domain](f.registry, t.Name.Text)
	args, names, what := domain.Args, plugin.Names[Domain](f.registry), "domain"
	if d.Keyword == syntax.Param {
		var family ParamType
		family, known = plugin.Find[ParamType](f.registry, t.Name.Text)
		args, names, what = family.Args, plugin.Names[ParamType](f.registry), "type of parameter"
	}
	switch {
	case !known:
		return t.Name.Errorf("unknown %s %q (there are: %s)%s", what, t.Name.Text, strings.Join(names, ", "), suggest.Hint(t.Name.Text, names))
	case len(args) == 0 && len(t.Args) > 0:
		return t.Args[0].At().Errorf("%s takes nothing in round brackets: a size is written %[1]s[3]", t.Name.Text)
	case len(args) != len(t.Args):
		return t.Name.Errorf("%s is written %s, with constants", t.Name.Text, signature(t.Name.Text, args))
	case d.Keyword != syntax.Param && t.Count != nil:
		return t.Count.At().Errorf("only a parameter may be an array: a matrix is written %s[r, c]", t.Name.Text)
	case d.Keyword != syntax.Param && len(t.Sizes) > 2:
		return t.Sizes[2].At().Errorf("one observation is a number, a vector or a matrix, and the rows are not declared: write %s, %[1]s[d] or %[1]s[r, c]", t.Name.Text)
	case len(t.Sizes) > 2:
		return t.Sizes[2].At().Errorf("a parameter is a number, a vector or a matrix: for k matrices, write %s[r, c][k]", t.Name.Text)
	}
	return nil
}

func (e *elaborator) shape(d *definition) ([]int, error) {
	var shape []int
	for _, x := range d.Type.Sizes {
		n, err := e.sizeAt(d, x)
		if err != nil {
			return nil, err
		}
		shape = append(shape, n)
	}
	return shape, nil
}

// sizeAt returns the value of one of a declaration's sizes.
func (e *elaborator) sizeAt(d *definition, x syntax.Expr) (int, error) {
	t, err := e.expr(x, env{unit: d.unit, mode: statistics})
	if err != nil {
		return 0, err
	}
	return e.dimension(x.At(), "the size of "+d.Name.Text, t)
}

// typeArgs returns the constants in a type's round brackets, as one list for each coordinate if
// any of them has the given shape, and otherwise as a single list. With no shape they must be numbers.
func (e *elaborator) typeArgs(d *definition, shape []int) ([][]float64, error) {
	subject := "an argument of " + d.Type.Name.Text
	args, lists := make([][]float64, len(d.Type.Args)), 1
	for k, x := range d.Type.Args {
		t, err := e.expr(x, env{unit: d.unit, mode: wholeSample})
		if err != nil {
			return nil, err
		}
		if len(t.Body.Vars) > 0 && d.Keyword == syntax.Data {
			return nil, x.At().Errorf("%s must be a constant, but it depends on %s: for a bound that varies, write a support, as in support = b - %s",
				subject, describeVar(t.Body.Vars[0]), d.Name.Text)
		}
		values, err := e.numbers(x.At(), subject, t)
		if err == nil {
			err = e.checkMeant(x.At(), subject, values)
		}
		switch {
		case err != nil:
			return nil, err
		case t.Rank() > 0 && shape == nil:
			return nil, x.At().Errorf("%s must be a number here, not %s", subject, Describe(t.Shape()))
		case t.Rank() > 0 && len(shape) == 2 && !slices.Equal(t.Shape(), shape):
			return nil, x.At().Errorf("%s is %s, but must be a number or %s, as %s is", subject, Describe(t.Shape()), Describe(shape), d.Name.Text)
		case t.Rank() > 0 && !slices.Equal(t.Shape(), shape):
			return nil, x.At().Errorf("%s is %s, but must be a number or have an entry for each of the %d in %s: declare the size too, as in %s(a, b)[%d]",
				subject, Describe(t.Shape()), shape[0], d.Name.Text, d.Type.Name.Text, t.Size())
		}
		args[k], lists = values, max(lists, len(values))
	}
	byCoordinate := make([][]float64, lists)
	for j := range byCoordinate {
		for _, values := range args {
			byCoordinate[j] = append(byCoordinate[j], values[j%len(values)])
		}
	}
	return byCoordinate, nil
}

// space returns the space that a declaration names.
func (e *elaborator) space(d *definition, shape []int) (Space, error) {
	domain, _ := plugin.Find[Domain](e.registry, d.Type.Name.Text)
	var argShape []int
	if domain.Entrywise && len(shape) == 0 {
		argShape = []int{1}
	} else if domain.Entrywise {
		argShape = shape
	}
	args, err := e.typeArgs(d, argShape)
	if err != nil {
		return Space{}, err
	}
	if len(args) > 1 {
		shape = nil
	}
	sides := make([]Space, len(args))
	for k := range sides {
		if sides[k], err = domain.New(args[k], flatShape(shape)); err != nil {
			return Space{}, d.Type.Name.Errorf("%w", err)
		}
	}
	if len(shape) == 2 && sides[0].Chart != nil {
		return Space{}, d.Type.Sizes[1].At().Errorf("an observation of %s is a vector: write %[1]s[d]", d.Type.Name.Text)
	}
	return box(sides), nil
}

func (e *elaborator) variable(d *definition) (symbolic.Tensor, error) {
	shape, err := e.shape(d)
	if err != nil {
		return none, err
	}
	v := &symbolic.Var{Name: d.Name.Text, Shape: flatShape(shape), Role: symbolic.Row}
	if err := checkSize(d.Name.Span, v.Tensor()); err != nil {
		return none, err
	}
	columns, inData := e.inputs.Columns[v.Name], e.inputs.Shapes[v.Name]
	if len(shape) == 2 && inData != nil && !slices.Equal(shape, inData) {
		return none, d.Name.Errorf("%s is %s, but each observation in the data is %s", v.Name, Describe(shape), Describe(inData))
	}
	if columns != nil && len(columns) != v.Size() {
		return none, d.Name.Errorf("%s is %s, but the data gives it %d columns", v.Name, Describe(shape), len(columns))
	}
	space, err := e.space(d, shape)
	if err != nil {
		return none, err
	}
	v.NonNegative = space.Low >= 0 && space.High > space.Low
	e.variables[d] = Variable{Var: v, Space: space, Span: d.Name.Span, Declared: shape}
	return e.variables[d].AsDeclared(v.Tensor()), nil
}

// require refuses a model that lacks a statement.
func (f *File) require(keyword syntax.Keyword) error {
	if f.find(keyword) != nil {
		return nil
	}
	return fmt.Errorf("%s: the model has no %s statement: add one, as in %s", f.Name, keyword, keyword.Example())
}
