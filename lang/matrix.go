package lang

import (
	"slices"

	"msd/symbolic"
)

// Below the language an observation is a number or a vector. A matrix is the vector of its entries, row by row.

// flatShape returns the shape in which an observation is held.
func flatShape(shape []int) []int {
	if len(shape) < 2 {
		return shape
	}
	return []int{symbolic.Elements(shape)}
}

// AsDeclared returns a value that is held as v is, in the shape that the model gave v.
func (v Variable) AsDeclared(flat symbolic.Tensor) symbolic.Tensor {
	if len(v.Declared) < 2 {
		return flat
	}
	return flat.Reshape(v.Declared...)
}

// AsHeld is the inverse of AsDeclared. It leaves a value of any other shape as it is.
func (v Variable) AsHeld(t symbolic.Tensor) symbolic.Tensor {
	if len(v.Declared) < 2 || !slices.Equal(t.Shape(), v.Declared) {
		return t
	}
	return t.Reshape(t.Size())
}

// MatrixVariable returns the data or the covariate that the k-th argument is the whole of, if that is a matrix.
func (c *Call) MatrixVariable(k int) (Variable, bool) {
	t := c.Args[k]
	for _, v := range c.e.variables {
		if len(v.Declared) == 2 && slices.Equal(t.Shape(), v.Declared) && v.AsDeclared(v.Tensor()).At(t.Axes...).Same(t.Body) {
			return v, true
		}
	}
	return Variable{}, false
}
