package lang

import (
	"msd/lang/syntax"
	"msd/symbolic"
)

// A Call is one use of a Function. Errors from its methods must be returned as they are.
type Call struct {
	Name string
	Args []symbolic.Tensor // in the order of Function.Args, with defaults filled in

	e      *elaborator
	env    env
	span   syntax.Span
	places []syntax.Span // of the arguments
	names  []string      // of the arguments, for messages
}

// Errorf returns an error at the k-th argument.
func (c *Call) Errorf(k int, format string, args ...any) error {
	return c.places[k].Errorf(format, args...)
}

// Zip applies f entry by entry to the arguments, which must have one shape or be numbers.
func (c *Call) Zip(f func(entries ...symbolic.Expr) symbolic.Expr) (symbolic.Tensor, error) {
	if a, b, found := mismatch(c.Args); found {
		return symbolic.Tensor{}, c.Errorf(b, "%s works entry by entry, but %s is %s and %s is %s",
			c.Name, c.names[a], Describe(c.Args[a].Shape()), c.names[b], Describe(c.Args[b].Shape()))
	}
	return symbolic.Zip(f, c.Args...), nil
}

// Numbers returns the entries of the k-th argument, which must be constant.
func (c *Call) Numbers(k int) ([]float64, error) {
	return c.e.numbers(c.places[k], c.subject(k), c.Args[k])
}

// Number returns the k-th argument, which must be one constant.
func (c *Call) Number(k int) (float64, error) {
	return c.e.number(c.places[k], c.subject(k), c.Args[k])
}

// Size returns the k-th argument, which must be a whole number from 1 to MaxDimension.
func (c *Call) Size(k int) (int, error) { return c.e.dimension(c.places[k], c.subject(k), c.Args[k]) }

func (c *Call) subject(k int) string { return "the argument " + c.names[k] + " of " + c.Name }

// Unroll makes the loops on which the k-th argument depends run turn by turn.
// Afterwards its only moving indices are its axes, as symbolic.Inverse requires.
func (c *Call) Unroll(k int) error { return requireUnrolled(c.Args[k]) }

// Spend counts operations against MaxExpansion. A function calls it before it makes a formula for each entry.
func (c *Call) Spend(operations int) error { return c.e.spend(c.span, operations) }
