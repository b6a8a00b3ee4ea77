package functions

import (
	"slices"

	"msd/lang"
	"msd/symbolic"
)

func derivatives() []lang.Function {
	return []lang.Function{
		derivative("diff", "The derivative of e by the variable x, or by an entry of it. Of a vector by a vector, the Jacobian.", jacobian),
		derivative("grad", "The gradient of e by the variable x, in the shape of x.", jacobian),
		derivative("laplacian", "The sum of the second derivatives of e by each entry of x.", func(c *lang.Call) (tensor, error) {
			e, x := c.Args[0], fresh(c.Args[1])
			by := partial(x.Body)
			return e.Map(func(entry expr) expr { return symbolic.SumOver(x.Axes, by(by(entry))) }), nil
		}),
		derivative("div", "The divergence: the sum over i of the derivative of e[i], an entry or a row, by x[i].", divergence),
	}
}

func derivative(name, doc string, apply func(*lang.Call) (tensor, error)) lang.Function {
	return lang.Function{Name: name, Doc: doc, Args: []string{"e", "x"}, Apply: func(c *lang.Call) (tensor, error) {
		matrix, isMatrix := c.MatrixVariable(1)
		if isMatrix {
			c.Args[1] = matrix.Tensor()
		}
		x := c.Args[1]
		if x.Body.Op != symbolic.OpVar || slices.ContainsFunc(x.Axes, func(i symbolic.Index) bool { return !x.Body.Has(i) }) {
			return none, c.Errorf(1, "a derivative is taken by the data, a covariate or a parameter, or by entries of one, not by a formula or a const")
		}
		if err := c.Spend(len(symbolic.Nodes(func(*symbolic.Node) bool { return true }, c.Args[0].Body)) * derivativeCost); err != nil {
			return none, err
		}
		t, err := apply(c)
		kept := c.Args[0].Rank()
		if err != nil || !isMatrix || t.Rank() <= kept {
			return t, err
		}
		byEntry := matrix.AsDeclared(tensor{Axes: t.Axes[kept:], Body: t.Body})
		return tensor{Axes: slices.Concat(t.Axes[:kept], byEntry.Axes), Body: byEntry.Body}, nil
	}}
}

// derivativeCost is about how many operations a derivative makes of one.
const derivativeCost = 25

// fresh gives t new axes, which no other formula uses.
func fresh(t tensor) tensor { return symbolic.Build(t.Shape(), t.At) }

// partial returns the derivative by one entry of a variable. A mirrored pair of
// entries of a symmetric matrix counts as one.
func partial(entry expr) func(expr) expr {
	by := symbolic.Partial(entry.Var, entry.At...)
	if !entry.Var.Symmetric {
		return by
	}
	i, j := entry.At[0], entry.At[1]
	mirrored := symbolic.Partial(entry.Var, j, i)
	return func(e expr) expr {
		return symbolic.Mul(symbolic.Add(by(e), mirrored(e)), plus(1, symbolic.Scale(-0.5, symbolic.Delta(i, j))))
	}
}

func jacobian(c *lang.Call) (tensor, error) {
	e, x := c.Args[0], fresh(c.Args[1])
	return tensor{Axes: slices.Concat(e.Axes, x.Axes), Body: partial(x.Body)(e.Body)}, nil
}

func divergence(c *lang.Call) (tensor, error) {
	e, x := fresh(c.Args[0].Vector()), c.Args[1].Vector()
	i := e.Axes[0]
	if x.Rank() != 1 || x.Size() != i.Size {
		return none, c.Errorf(0, "div takes one entry or row for each entry of a vector, but these are %s and %s",
			lang.Describe(c.Args[0].Shape()), lang.Describe(c.Args[1].Shape()))
	}
	return tensor{Axes: e.Axes[1:], Body: symbolic.Sum(i, partial(x.At(i))(e.Body))}, nil
}
