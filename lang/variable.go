package lang

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"msd/diag"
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

// SizeNames returns the sizes that the file leaves to the data, such as the d of real[d].
func (f *File) SizeNames() []string {
	var names []string
	for _, d := range f.all(syntax.Data, syntax.Given) {
		name := d.sizeName()
		if name != nil && f.main.values[name.Text].Keyword == size && !slices.Contains(names, name.Text) {
			names = append(names, name.Text)
		}
	}
	return names
}

// SizesFrom returns, for Inputs.Sizes, those of SizeNames that follow from the shapes
// of parameters' values, by parameter name. It solves sizes such as d, d - 1 and 2 * d.
func (f *File) SizesFrom(shapes map[string][]int, set map[string]string) map[string]int {
	sizes := map[string]int{}
	for _, name := range f.SizeNames() {
		for _, d := range f.all(syntax.Param) {
			shape := shapes[d.Name.Text]
			for axis := range min(len(shape), len(d.Type.Sizes)) {
				if n, ok := f.solveSize(name, d.Type.Sizes[axis], shape[axis], set); ok && sizes[name] == 0 {
					sizes[name] = n
				}
			}
		}
	}
	return sizes
}

// solveSize finds the value of a size at which x equals want, if x rises with it.
func (f *File) solveSize(name string, x syntax.Expr, want int, set map[string]string) (int, bool) {
	at := func(n int) float64 {
		t, err := f.Evaluate(Inputs{Set: set, Sizes: map[string]int{name: n}}, x)
		if err != nil {
			return -1
		}
		value, _ := t.Body.Number()
		return value
	}
	n := 1 + sort.Search(MaxDimension, func(k int) bool { return at(k+1) >= float64(want) })
	return n, at(n) == float64(want) && at(n+1) > float64(want)
}

// size returns a size that the file leaves to the data.
func (e *elaborator) size(d *definition) (symbolic.Tensor, error) {
	name := d.Name.Text
	n, known := e.inputs.Sizes[name]
	for _, v := range slices.Backward(e.all(syntax.Data, syntax.Given)) {
		columns, own := e.inputs.Columns[v.Name.Text], v.sizeName()
		if columns != nil && own != nil && own.Text == name {
			n, known = len(columns), true
		}
	}
	if !known {
		return none, d.Errorf("the size %s %w: give a data file, or %v", name, ErrNoData, diag.Set("set", name+"=3"))
	}
	return symbolic.Scalar(symbolic.Num(float64(n))), nil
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
	case d.Keyword != syntax.Param && len(t.Sizes) > 1:
		return t.Sizes[1].At().Errorf("one observation is a number or a vector, and the rows are not declared: write %s or %[1]s[d]", t.Name.Text)
	case len(t.Sizes) > 2:
		return t.Sizes[2].At().Errorf("a parameter is a number, a vector or a matrix: give two sizes at most")
	}
	return nil
}

func (e *elaborator) shape(d *definition) ([]int, error) {
	var shape []int
	for _, x := range d.Type.Sizes {
		t, err := e.expr(x, env{unit: d.unit, mode: statistics})
		if err != nil {
			return nil, err
		}
		n, err := e.dimension(x.At(), "the size of "+d.Name.Text, t)
		if err != nil {
			return nil, err
		}
		shape = append(shape, n)
	}
	return shape, nil
}

// typeArgs returns the constants in a type's round brackets, as one list for each of so many coordinates if
// any of them is a vector, and otherwise as a single list. With coordinates = 0 they must be numbers.
func (e *elaborator) typeArgs(d *definition, coordinates int) ([][]float64, error) {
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
		case t.Rank() > 0 && coordinates == 0:
			return nil, x.At().Errorf("%s must be a number here, not %s", subject, Describe(t.Shape()))
		case t.Rank() > 1 || t.Rank() == 1 && t.Size() != coordinates:
			return nil, x.At().Errorf("%s is %s, but must be a number or have an entry for each of the %d in %s: declare the size too, as in %s(a, b)[%d]",
				subject, Describe(t.Shape()), coordinates, d.Name.Text, d.Type.Name.Text, t.Size())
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
	coordinates := 0
	if domain.Entrywise {
		coordinates = symbolic.Elements(shape)
	}
	args, err := e.typeArgs(d, coordinates)
	if err != nil {
		return Space{}, err
	}
	if len(args) > 1 {
		shape = nil
	}
	sides := make([]Space, len(args))
	for k := range sides {
		if sides[k], err = domain.New(args[k], shape); err != nil {
			return Space{}, d.Type.Name.Errorf("%w", err)
		}
	}
	return box(sides), nil
}

func (e *elaborator) variable(d *definition) (symbolic.Tensor, error) {
	shape, err := e.shape(d)
	if err != nil {
		return none, err
	}
	v := &symbolic.Var{Name: d.Name.Text, Shape: shape, Role: symbolic.Row}
	columns := e.inputs.Columns[v.Name]
	if columns != nil && len(columns) != v.Size() {
		return none, d.Name.Errorf("%s is %s, but the data gives it %d columns", v.Name, Describe(shape), len(columns))
	}
	space, err := e.space(d, shape)
	if err != nil {
		return none, err
	}
	v.NonNegative = space.Low >= 0 && space.High > space.Low
	e.variables[d] = Variable{v, space, d.Name.Span}
	return v.Tensor(), nil
}

// require refuses a model that lacks a statement.
func (f *File) require(keyword syntax.Keyword) error {
	if f.find(keyword) != nil {
		return nil
	}
	return fmt.Errorf("%s: the model has no %s statement: add one, as in %s", f.Name, keyword, keyword.Example())
}
