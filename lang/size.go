package lang

import (
	"math"
	"slices"
	"sort"

	"msd/diag"
	"msd/lang/syntax"
	"msd/symbolic"
)

// SizeNames returns the sizes that the file leaves to the data, such as the d of real[d].
func (f *File) SizeNames() []string {
	var names []string
	for _, d := range f.all(syntax.Data, syntax.Given) {
		for _, name := range d.sizeNames() {
			if f.main.values[name.Text].Keyword == size && !slices.Contains(names, name.Text) {
				names = append(names, name.Text)
			}
		}
	}
	return names
}

// sizeNames returns the sizes in a declaration that are single names.
func (d *definition) sizeNames() (names []*syntax.Name) {
	for _, x := range d.Type.Sizes {
		if name, ok := x.(*syntax.Name); ok {
			names = append(names, name)
		}
	}
	return names
}

// axesOf returns the axes of a declaration whose size is the given name.
func (d *definition) axesOf(sizeName string) (axes []int) {
	for axis, x := range d.Type.Sizes {
		if name, ok := x.(*syntax.Name); ok && name.Text == sizeName {
			axes = append(axes, axis)
		}
	}
	return axes
}

// SizesFrom returns, for Inputs.Sizes, those of SizeNames that follow from the shapes
// of parameters' values, by parameter name. It solves sizes such as d, d - 1 and 2 * d.
func (f *File) SizesFrom(shapes map[string][]int, set map[string]string) map[string]int {
	sizes := map[string]int{}
	for _, name := range f.SizeNames() {
		for _, d := range f.all(syntax.Param) {
			shape, axes := shapes[d.Name.Text], d.Type.Axes()
			for axis := range min(len(shape), len(axes)) {
				if n, ok := f.solveSize(name, axes[axis], shape[axis], set); ok && sizes[name] == 0 {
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
	n, err := e.findSize(d)
	return symbolic.Scalar(symbolic.Num(float64(n))), err
}

// findSize takes a size from the first variable whose data shows it, and failing that from the other side of a matrix.
func (e *elaborator) findSize(d *definition) (int, error) {
	name := d.Name.Text
	var matrix *definition
	for _, v := range e.all(syntax.Data, syntax.Given) {
		axes, columns, shape := v.axesOf(name), e.inputs.Columns[v.Name.Text], e.inputs.Shapes[v.Name.Text]
		switch {
		case axes == nil || columns == nil:
		case len(v.Type.Sizes) == 1:
			return len(columns), nil
		case len(shape) == 2:
			return shape[axes[0]], nil
		case matrix == nil:
			matrix = v
		}
	}
	n, known := e.inputs.Sizes[name]
	if matrix != nil {
		side, err := e.side(matrix, name)
		if err == nil || !known {
			return side, err
		}
	}
	if !known {
		return 0, d.Errorf("the size %s %w: give a data file, or %v", name, ErrNoData, diag.Set("set", name+"=3"))
	}
	return n, nil
}

// side returns one size of a matrix from its number of columns in the data.
func (e *elaborator) side(matrix *definition, name string) (int, error) {
	axes, entries := matrix.axesOf(name), len(e.inputs.Columns[matrix.Name.Text])
	if len(axes) == 2 {
		n := int(math.Sqrt(float64(entries)))
		if n*n != entries {
			return 0, matrix.Name.Errorf("%s is a square matrix, but the data gives it %d columns, which is not a square", matrix.Name.Text, entries)
		}
		return n, nil
	}
	other, err := e.sizeAt(matrix, matrix.Type.Sizes[1-axes[0]])
	switch {
	case err != nil:
		return 0, matrix.Name.Errorf("the data gives %s %d columns, which does not settle its shape: give a size, as in %v, or use a .npy file of three dimensions",
			matrix.Name.Text, entries, diag.Set("set", name+"=3"))
	case entries%other != 0:
		return 0, matrix.Name.Errorf("one side of %s is %d, but the data gives it %d columns, which is not a multiple of that", matrix.Name.Text, other, entries)
	}
	return entries / other, nil
}
