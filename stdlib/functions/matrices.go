package functions

import (
	"cmp"
	"fmt"
	"slices"

	"msd/lang"
	"msd/symbolic"
)

func matrices() []lang.Function {
	return []lang.Function{
		{Name: "dot", Args: []string{"a", "b"}, Apply: dot, Doc: "The sum of the products of the entries of a and b, which have one shape."},
		{Name: "outer", Args: []string{"a", "b"}, Apply: outer, Doc: "The matrix of the products a[i] * b[j]."},
		{Name: "diag", Args: []string{"x"}, Apply: applyDiag, Doc: "The diagonal matrix of a vector, or the diagonal of a matrix."},
		ofSquare("offdiag", "A with zeros on its diagonal.", func(a tensor) tensor {
			return a.Map(func(entry expr) expr {
				return symbolic.Mul(symbolic.Sub(one, symbolic.Delta(a.Axes[0], a.Axes[1])), entry)
			})
		}),
		ofSquare("trace", "The sum of the diagonal.", func(a tensor) tensor { return symbolic.Scalar(diagonal(a).Sum()) }),
		{
			Name: "transpose", Args: []string{"A"}, Doc: "A with rows and columns exchanged. A vector has no orientation, and stays as it is.",
			Apply: func(c *lang.Call) (tensor, error) {
				if c.Args[0].Rank() > 2 {
					return none, c.Errorf(0, "transpose takes a matrix, not %s: pick one, as in S[k]", lang.Describe(c.Args[0].Shape()))
				}
				return c.Args[0].Transpose(), nil
			},
		},
		{Name: "solve", Args: []string{"A", "b = 1"}, Apply: solve, Doc: "The x for which A @ x = b; without b, the inverse of A."},
		factorising(ofSquare("inv", "The inverse.", symbolic.Inverse)),
		factorising(ofSquare("logdet", "The log of the absolute value of the determinant.", func(a tensor) tensor {
			return symbolic.Scalar(symbolic.LogDet(a))
		})),
		{
			Name: "eye", Args: []string{"n"}, Doc: "The n×n identity matrix.",
			Apply: func(c *lang.Call) (tensor, error) {
				n, err := c.Size(0)
				return symbolic.Scalar(one).Matrix(n), err
			},
		},
		filled("zeros", zero),
		filled("ones", one),
		{Name: "concat", Args: []string{"a", "..."}, Apply: concat, Doc: "The vector of all the entries of some numbers and vectors."},
		{Name: "size", Args: []string{"x", "axis = 0"}, Apply: size, Doc: "The number of entries of x; with axis 1 or 2, its number of rows or columns."},
	}
}

func dot(c *lang.Call) (tensor, error) {
	a, b := c.Args[0], c.Args[1]
	if !slices.Equal(a.Vector().Shape(), b.Vector().Shape()) {
		advice := ""
		if a.Rank()+b.Rank() == 3 {
			advice = "; for a matrix product, write @"
		}
		return none, c.Errorf(1, "dot takes two values of one shape, not %s and %s%s", lang.Describe(a.Shape()), lang.Describe(b.Shape()), advice)
	}
	return scalar(symbolic.Dot(a, b))
}

func outer(c *lang.Call) (tensor, error) {
	for k, arg := range c.Args {
		if arg.Rank() > 1 {
			return none, c.Errorf(k, "outer takes vectors, not %s", lang.Describe(arg.Shape()))
		}
	}
	return symbolic.Outer(c.Args[0], c.Args[1]), nil
}

func diagonal(a tensor) tensor {
	return symbolic.Build(a.Shape()[:1], func(at ...symbolic.Index) expr { return a.At(at[0], at[0]) })
}

func applyDiag(c *lang.Call) (tensor, error) {
	x := c.Args[0]
	switch {
	case x.Rank() == 0 && len(x.Body.Vars) > 0: // so that a model of vectors also serves scalar data
		return x, nil
	case x.Rank() == 0:
		return none, c.Errorf(0, "diag takes a vector or a matrix, not a number: for the identity, write eye(n)")
	case x.Rank() == 1:
		return x.Matrix(x.Size()), nil
	}
	if err := requireSquare(c); err != nil {
		return none, err
	}
	return diagonal(c.Args[0]), nil
}

func requireSquare(c *lang.Call) error {
	shape := c.Args[0].Shape()
	if len(shape) != 2 || shape[0] != shape[1] {
		return c.Errorf(0, "%s takes a square matrix, not %s", c.Name, lang.Describe(shape))
	}
	return nil
}

func ofSquare(name, doc string, f func(a tensor) tensor) lang.Function {
	return lang.Function{Name: name, Doc: doc, Args: []string{"A"}, Apply: func(c *lang.Call) (tensor, error) {
		if err := requireSquare(c); err != nil {
			return none, err
		}
		return f(c.Args[0]), nil
	}}
}

// factorising marks a function that cannot be applied to all the turns of a loop at once.
func factorising(f lang.Function) lang.Function {
	apply := f.Apply
	f.Apply = func(c *lang.Call) (tensor, error) {
		if err := c.Unroll(0); err != nil {
			return none, err
		}
		return apply(c)
	}
	return f
}

func solve(c *lang.Call) (tensor, error) {
	if err := cmp.Or(requireSquare(c), c.Unroll(0)); err != nil {
		return none, err
	}
	a, b := c.Args[0], c.Args[1]
	switch {
	case b.Rank() == 0 && b.Body.Is(1):
		return symbolic.Inverse(a), nil
	case b.Rank() == 0 || b.Shape()[0] != a.Shape()[0]:
		return none, c.Errorf(1, "A is %s, so b must have %d rows, but it is %s", lang.Describe(a.Shape()), a.Shape()[0], lang.Describe(b.Shape()))
	}
	return symbolic.MatMul(symbolic.Inverse(a), b), nil
}

func filled(name string, value expr) lang.Function {
	return lang.Function{
		Name: name, Args: []string{"n", "..."}, Doc: fmt.Sprintf("A vector of n %s; with a second size, a matrix.", name),
		Apply: func(c *lang.Call) (t tensor, err error) {
			shape := make([]int, len(c.Args))
			for k := range shape {
				if shape[k], err = c.Size(k); err != nil {
					return none, err
				}
			}
			return tensor{Axes: symbolic.NewIndices(shape), Body: value}, nil
		},
	}
}

func concat(c *lang.Call) (tensor, error) {
	var entries []tensor
	for k, arg := range c.Args {
		if arg.Rank() > 1 {
			return none, c.Errorf(k, "concat joins numbers and vectors, not %s", lang.Describe(arg.Shape()))
		}
		if err := c.Spend(arg.Size()); err != nil {
			return none, err
		}
		entries = append(entries, lang.Items(arg.Vector())...)
	}
	return symbolic.List(entries...), nil
}

func size(c *lang.Call) (tensor, error) {
	x := c.Args[0]
	axis, err := c.Number(1)
	switch {
	case err != nil:
		return none, err
	case c.ReducesSample():
		return none, c.Errorf(0, "here this stands for the whole sample, so its size is ambiguous: write count(x) for the rows, and the declared size for the columns")
	case axis == 0:
		return scalar(symbolic.Num(float64(x.Size())))
	case axis != 1 && axis != 2 && axis != 3 || int(axis) > x.Rank():
		return none, c.Errorf(1, "%s has no axis %v", lang.Describe(x.Shape()), axis)
	}
	return scalar(symbolic.Num(float64(x.Shape()[int(axis)-1])))
}
