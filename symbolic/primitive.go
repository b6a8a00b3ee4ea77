package symbolic

// A Primitive is a function of numbers, applied entry by entry. Its value, its
// derivative, its sign and its printed forms are defined together.
type Primitive struct {
	Name  string // unique among primitives
	Arity int

	// The value is given by Eval or by Expand. Expand writes it in other
	// primitives, and so runs as vector code; it is never differentiated.
	Eval   func(args []float64) float64
	Expand func(args []Expr) Expr
	// Instruction names a vector instruction that computes the same as Eval.
	Instruction string

	// Derivative returns the partial derivative by the k-th argument.
	// It is nil for a function that is constant between its jumps.
	Derivative func(args []Expr, k int) Expr

	// Log, if set, returns the logarithm of a positive function in a form that cannot overflow.
	Log func(args []Expr) Expr
	// SameSign, if set, returns a formula that has the sign of the function, and costs less.
	SameSign func(args []Expr) Expr
	// OnePlus, if set, may return 1 + sign · f, for a sign of ±1, in a form that neither cancels nor overflows under Log.
	OnePlus func(sign float64, x Expr) (Expr, bool)
	// Addition, if set, returns f(a + b) as a sum of products of functions of a and of b.
	Addition func(a, b Expr) Expr
	// Simplify, if set, may return a simpler form of a call.
	Simplify func(args []Expr) (Expr, bool)
	// Break, if set, returns a formula whose zeros are the only places where the function is not smooth.
	Break       func(args []Expr) Expr
	NonNegative bool
	// Seldom marks a test of the parameters that seldom holds, so that code is compiled first for when it fails.
	Seldom bool

	// Display, if set, returns the call in functions that a reader knows, for printing.
	Display func(args []Expr) Expr
	// Text, LaTeX and Go are fmt formats of the printed arguments. Without Text or LaTeX, the
	// name is used. Without Go, Expand is, or else GoSource must declare a function called Name.
	Text, LaTeX, Go, GoSource string
}

// Of returns the call of p on the arguments.
func (p *Primitive) Of(args ...Expr) Expr {
	numbers := make([]float64, 0, len(args))
	for _, arg := range args {
		if x, ok := arg.Number(); ok {
			numbers = append(numbers, x)
		}
	}
	switch {
	case len(numbers) == len(args) && p.Eval != nil:
		return Num(p.Eval(numbers))
	case len(numbers) == len(args):
		return p.Expand(args)
	case p.Simplify != nil:
		if e, ok := p.Simplify(args); ok {
			return e
		}
	}
	return (&Node{Op: OpCall, Primitive: p, NonNegative: p.NonNegative}).build(args, nil, nil)
}

// Unary adapts a function of one number to Primitive.Eval.
func Unary(f func(float64) float64) func([]float64) float64 {
	return func(args []float64) float64 { return f(args[0]) }
}
