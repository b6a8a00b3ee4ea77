package value

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"msd/internal/float"
	"msd/internal/suggest"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Shapes returns the shape of each value.
func (values Values) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for name, value := range values {
		shapes[name] = value.Shape
	}
	return shapes
}

// Pack checks values against the model's parameters, and packs them as its layout does.
// A number fills a vector.
func Pack(model *lang.Model, values Values) ([]float64, error) {
	var names []string
	for _, p := range model.Declared {
		names = append(names, p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("a value is given for %q, but the parameters are %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))
		}
	}
	checked := symbolic.Values{}
	for _, p := range model.Declared {
		value, ok := values[p.Name]
		entries := slices.Clone(value.Data)
		switch {
		case !ok:
			return nil, fmt.Errorf("no value is given for %s: every parameter needs one (%s)", p.Name, strings.Join(names, ", "))
		case !value.whole():
			return nil, fmt.Errorf("the value given for %s has %d numbers, but its shape is that of %s", p.Name, len(entries), describeShape(value.Shape))
		case len(value.Shape) == 0 && len(p.Shape) <= 1:
			entries = slices.Repeat([]float64{value.Float()}, p.Size())
		case !slices.Equal(value.Shape, p.Shape):
			return nil, fmt.Errorf("the value given for %s is %s, but the model needs %s", p.Name, describeShape(value.Shape), describeShape(p.Shape))
		}
		if err := p.Admit(entries); err != nil {
			return nil, fmt.Errorf("the value given for %s %w", p.Name, err)
		}
		for k, item := range p.Items() {
			checked[item.Name] = entries[k*item.Size():][:item.Size()]
		}
	}
	return objective.ModelLayout(model).Pack(checked), nil
}

func describeShape(shape []int) string {
	switch len(shape) {
	case 0:
		return "a number"
	case 1:
		return fmt.Sprintf("a list of %d", shape[0])
	case 2, 3:
		return lang.Describe(shape)
	}
	return "a list of arrays"
}

// Unpack returns a vector that is packed by the layout as values by name.
func Unpack(layout *objective.Layout, packed []float64) Values {
	return shaped(layout, layout.Values(packed))
}

// UnpackChanges is Unpack for a gradient or an error, which is 0 at an entry that is fixed.
func UnpackChanges(layout *objective.Layout, packed []float64) Values {
	return shaped(layout, layout.Changes(packed))
}

func shaped(layout *objective.Layout, entries symbolic.Values) Values {
	values := Values{}
	for _, v := range layout.Vars {
		array, place, inArray := lang.ItemOf(v.Name)
		shape := v.Shape
		if inArray {
			shape = append([]int{place + 1}, shape...)
		}
		values[array] = Value{Shape: shape, Data: append(values[array].Data, entries[v.Name]...)}
	}
	return values
}

// Of returns the value of a parameter, which may be an item of an array. It is the zero Value if there is none.
func (values Values) Of(name string) Value {
	array, place, inArray := lang.ItemOf(name)
	v := values[array]
	switch {
	case !inArray:
		return v
	case len(v.Shape) == 0 || place >= v.Shape[0]:
		return Value{}
	}
	return v.Row(place)
}

// Check refuses a value that could be that of no parameter.
func (values Values) Check() error {
	notFinite := func(x float64) bool { return !float.Finite(x) }
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := values[name]
		if len(v.Data) == 0 || !v.whole() || len(v.Shape) >= maxRank || slices.ContainsFunc(v.Data, notFinite) {
			return fmt.Errorf("the value given for %s must be a finite number, or a vector, a matrix or an array of those", name)
		}
	}
	return nil
}

// Tensors returns values that pass Check as constants.
func (values Values) Tensors() map[string]symbolic.Tensor {
	tensors := map[string]symbolic.Tensor{}
	for name, v := range values {
		tensors[name] = symbolic.Constant(v.Shape, v.Data)
	}
	return tensors
}
