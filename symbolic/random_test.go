package symbolic_test

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	sym "msd/symbolic"
)

// variables are what random formulas are made of, in dim dimensions.
type variables struct {
	dim        int
	x, a, b, w *sym.Var
}

func newVariables(dim int) variables {
	return variables{
		dim: dim,
		x:   &sym.Var{Name: "x", Shape: []int{dim}, Role: sym.Row},
		a:   &sym.Var{Name: "a", Role: sym.Parameter, NonNegative: true},
		b:   &sym.Var{Name: "b", Shape: []int{dim}, Role: sym.Parameter},
		w:   &sym.Var{Name: "w", Shape: []int{dim, dim}, Role: sym.Parameter},
	}
}

const dim = 3

var (
	small      = newVariables(dim)
	x, a, b, w = small.x, small.a, small.b, small.w
)

// A formula is written twice: on the graph, and as plain arithmetic that no simplifier touches.
type formula struct {
	sym.Tensor
	plain func(v sym.Values, at ...int) float64
}

type generator struct {
	*rand.Rand
	variables
	made [3][]formula // by rank, for reuse as shared subexpressions
}

func newGenerator(seed int, vars variables) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), variables: vars}
}

func (g *generator) values() sym.Values {
	values := sym.Values{"a": {0.5 + g.Float64()}}
	for _, v := range []*sym.Var{g.x, g.b, g.w} {
		for range v.Size() {
			values[v.Name] = append(values[v.Name], 2*g.Float64()-1)
		}
	}
	return values
}

func variable(v *sym.Var) formula {
	return formula{v.Tensor(), func(values sym.Values, at ...int) float64 {
		entry := 0
		for _, k := range at[:len(v.Shape)] {
			entry = entry*v.Shape[0] + k
		}
		return values[v.Name][entry]
	}}
}

func (g *generator) leaf(rank int) formula {
	switch {
	case len(g.made[rank]) > 0 && g.IntN(2) == 0:
		return g.made[rank][g.IntN(len(g.made[rank]))]
	case rank == 0 && g.IntN(2) == 0:
		c := float64(g.IntN(7)-3) / 2
		return formula{sym.Scalar(sym.Num(c)), func(sym.Values, ...int) float64 { return c }}
	case rank == 1 && g.IntN(3) > 0:
		return variable(g.x)
	}
	return variable([]*sym.Var{g.a, g.b, g.w}[rank])
}

var elementwise = []struct {
	arity int
	graph func(e ...sym.Expr) sym.Expr
	plain func(v ...float64) float64
}{
	{2, sym.Add, func(v ...float64) float64 { return v[0] + v[1] }},
	{2, sym.Mul, func(v ...float64) float64 { return v[0] * v[1] }},
	{3, sym.Mul, func(v ...float64) float64 { return v[0] * v[1] * v[2] }},
	{2, func(e ...sym.Expr) sym.Expr { return sym.Sub(e[0], e[1]) }, func(v ...float64) float64 { return v[0] - v[1] }},
	{2, func(e ...sym.Expr) sym.Expr { return sym.Div(e[0], positive(e[1])) }, func(v ...float64) float64 { return v[0] / (1 + v[1]*v[1]) }},
	{2, func(e ...sym.Expr) sym.Expr { return sym.Power(positive(e[0]), sym.Sigmoid(e[1])) },
		func(v ...float64) float64 { return math.Pow(1+v[0]*v[0], 1/(1+math.Exp(-v[1]))) }},
	{2, func(e ...sym.Expr) sym.Expr { return sym.Log(sym.Add(sym.Exp(e[0]), sym.Scale(2, sym.Exp(e[1])))) },
		func(v ...float64) float64 { return math.Log(math.Exp(v[0]) + 2*math.Exp(v[1])) }},
	{2, func(e ...sym.Expr) sym.Expr { return sym.Pow(sym.Mul(sym.Pow(e[0], 2), sym.Exp(e[1])), 2.5) },
		func(v ...float64) float64 { return math.Pow(v[0]*v[0]*math.Exp(v[1]), 2.5) }},
	{1, func(e ...sym.Expr) sym.Expr { return sym.Pow(e[0], 2) }, func(v ...float64) float64 { return v[0] * v[0] }},
	{1, func(e ...sym.Expr) sym.Expr { return sym.Pow(positive(e[0]), -1.5) }, func(v ...float64) float64 { return math.Pow(1+v[0]*v[0], -1.5) }},
	{1, func(e ...sym.Expr) sym.Expr { return sym.Pow(sym.Abs(sym.Scale(-0.5, e[0])), 5) }, func(v ...float64) float64 { return math.Pow(math.Abs(v[0]/2), 5) }},
	{1, func(e ...sym.Expr) sym.Expr { return sym.Log1p(sym.Exp(e[0])) }, func(v ...float64) float64 { return math.Log1p(math.Exp(v[0])) }},
	{1, func(e ...sym.Expr) sym.Expr { // the branch not taken is NaN
		return sym.Where(sym.Less(sym.Num(0), e[0]), sym.Pow(e[0], 4.5), sym.Log1p(sym.Pow(sym.Neg(e[0]), 4.25)))
	}, func(v ...float64) float64 {
		if v[0] > 0 {
			return math.Pow(v[0], 4.5)
		}
		return math.Log1p(math.Pow(-v[0], 4.25))
	}},
}

func positive(e sym.Expr) sym.Expr { return sym.Add(sym.Num(1), sym.Pow(e, 2)) }

func (g *generator) formula(rank, depth int) (f formula) {
	switch {
	case depth == 0:
		return g.leaf(rank)
	case g.IntN(2) == 0:
		f = g.structural(rank, depth-1)
	default:
		op := elementwise[g.IntN(len(elementwise))]
		args, tensors := make([]formula, op.arity), make([]sym.Tensor, op.arity)
		for k := range args {
			args[k] = g.formula([]int{rank, rank, 0}[g.IntN(3)*min(k, 1)], g.IntN(depth))
			tensors[k] = args[k].Tensor
		}
		f = formula{sym.Zip(op.graph, tensors...), func(v sym.Values, at ...int) float64 {
			numbers := make([]float64, len(args))
			for k, arg := range args {
				numbers[k] = arg.plain(v, at[:arg.Rank()]...)
			}
			return op.plain(numbers...)
		}}
	}
	g.made[rank] = append(g.made[rank], f)
	return f
}

func total(n int, term func(j int) float64) (sum float64) {
	for j := range n {
		sum += term(j)
	}
	return sum
}

// structural returns a formula that sums, picks, shifts or rearranges entries.
func (g *generator) structural(rank, depth int) formula {
	dim := g.dim
	k, j, kind := g.IntN(dim), sym.NewIndex(dim-1), 10*rank+g.IntN(5)
	if g.IntN(3) == 0 || dim > small.dim && (kind == 4 || kind == 23) { // large inverses are slow to compile
		return g.gathered(rank, depth)
	}
	switch kind {
	case 0:
		u := g.formula(1, depth)
		return formula{sym.Scalar(u.At(sym.Position(k))), func(v sym.Values, _ ...int) float64 { return u.plain(v, k) }}
	case 1:
		u, t := g.formula(1, depth), g.formula(1, depth)
		return formula{sym.Scalar(sym.Sum(j, sym.Mul(u.At(j), t.At(j.Shift(1))))), func(v sym.Values, _ ...int) float64 {
			return total(dim-1, func(j int) float64 { return u.plain(v, j) * t.plain(v, j+1) })
		}}
	case 2:
		u := g.formula(1, depth)
		return formula{sym.Scalar(sym.Log(u.Map(sym.Exp).Sum())), func(v sym.Values, _ ...int) float64 {
			return math.Log(total(dim, func(j int) float64 { return math.Exp(u.plain(v, j)) }))
		}}
	case 3:
		u, t := g.formula(1, depth), g.formula(1, depth)
		return formula{sym.Scalar(sym.Dot(u.Tensor, t.Tensor)), func(v sym.Values, _ ...int) float64 {
			return total(dim, func(j int) float64 { return u.plain(v, j) * t.plain(v, j) })
		}}
	case 4:
		m := g.dominant(depth)
		return formula{sym.Scalar(sym.LogDet(m.Tensor)), func(v sym.Values, _ ...int) float64 { return math.Log(mat.Det(m.dense(v))) }}
	case 10, 11:
		m, u := g.formula(2, depth), g.formula(1, depth)
		return formula{sym.MatMul(m.Tensor, u.Tensor), func(v sym.Values, at ...int) float64 {
			return total(dim, func(j int) float64 { return m.plain(v, at[0], j) * u.plain(v, j) })
		}}
	case 12:
		m := g.formula(2, depth)
		return formula{sym.Build([]int{dim}, func(at ...sym.Index) sym.Expr { return m.At(at[0], at[0]) }),
			func(v sym.Values, at ...int) float64 { return m.plain(v, at[0], at[0]) }}
	case 13:
		m := g.formula(2, depth)
		return formula{sym.Build([]int{dim}, func(at ...sym.Index) sym.Expr { return m.At(sym.Position(k), at[0]) }),
			func(v sym.Values, at ...int) float64 { return m.plain(v, k, at[0]) }}
	case 20:
		u, t := g.formula(1, depth), g.formula(1, depth)
		return formula{sym.Outer(u.Tensor, t.Tensor), func(v sym.Values, at ...int) float64 { return u.plain(v, at[0]) * t.plain(v, at[1]) }}
	case 21:
		u := g.formula(1, depth)
		return formula{u.Matrix(dim), func(v sym.Values, at ...int) float64 { return indicator(at) * u.plain(v, at[0]) }}
	case 22:
		m, n := g.formula(2, depth), g.formula(2, depth/2)
		return formula{sym.MatMul(m.Transpose(), n.Tensor), func(v sym.Values, at ...int) float64 {
			return total(dim, func(j int) float64 { return m.plain(v, j, at[0]) * n.plain(v, j, at[1]) })
		}}
	case 23:
		m := g.dominant(depth)
		return formula{sym.Inverse(m.Tensor), func(v sym.Values, at ...int) float64 {
			var inverse mat.Dense
			if inverse.Inverse(m.dense(v)) != nil {
				return math.NaN()
			}
			return inverse.At(at[0], at[1])
		}}
	}
	parts := []formula{g.formula(rank-1, depth), g.formula(rank-1, depth/2), g.formula(rank-1, 0)}
	items := make([]sym.Tensor, dim)
	for k := range items {
		items[k] = parts[k%3].Tensor
	}
	return formula{sym.List(items...), func(v sym.Values, at ...int) float64 { return parts[at[0]%3].plain(v, at[1:]...) }}
}

// table returns so many positions below size: any, or else all of them, each as often.
func (g *generator) table(count, size int) []int {
	positions, even := g.Perm(count), g.IntN(2) == 0
	for k := range positions {
		positions[k] %= size
		if !even {
			positions[k] = g.IntN(size)
		}
	}
	return positions
}

// gathered returns a formula that reads entries through tables.
func (g *generator) gathered(rank, depth int) formula {
	dim := g.dim
	u, m := g.formula(1, depth), g.formula(2, depth/2)
	pair := sym.NewIndex(dim * (1 + g.IntN(2)))
	first, second, flat := g.table(pair.Size, dim), g.table(pair.Size, dim), g.table(dim*dim, dim)
	switch 10*rank + g.IntN(3) {
	case 0, 1:
		term := sym.Sigmoid(sym.Sub(u.At(pair.Through(first)), u.At(pair.Through(second))))
		return formula{sym.Scalar(sym.Sum(pair, term)), func(v sym.Values, _ ...int) float64 {
			return total(pair.Size, func(p int) float64 { return 1 / (1 + math.Exp(u.plain(v, second[p])-u.plain(v, first[p]))) })
		}}
	case 2:
		return formula{sym.Scalar(sym.Sum(pair, m.At(pair.Through(first), pair.Through(second)))), func(v sym.Values, _ ...int) float64 {
			return total(pair.Size, func(p int) float64 { return m.plain(v, first[p], second[p]) })
		}}
	case 10, 11:
		return formula{sym.Build([]int{dim}, func(at ...sym.Index) sym.Expr { return u.At(at[0].Through(first)) }),
			func(v sym.Values, at ...int) float64 { return u.plain(v, first[at[0]]) }}
	case 12:
		ones := make([]float64, dim*dim)
		ones[g.IntN(dim)*dim+flat[0]] = 1
		for row := range dim / 4 {
			ones[row*dim+flat[row]] = 1
		}
		return formula{sym.MatMul(sym.Constant([]int{dim, dim}, ones), u.Tensor), func(v sym.Values, at ...int) float64 {
			return total(dim, func(j int) float64 { return ones[at[0]*dim+j] * u.plain(v, j) })
		}}
	case 20:
		return formula{sym.Build([]int{dim, dim}, func(at ...sym.Index) sym.Expr {
			return sym.Gather(u.Body, sym.Pick{Index: u.Axes[0], Positions: flat, By: at})
		}),
			func(v sym.Values, at ...int) float64 { return u.plain(v, flat[at[0]*dim+at[1]]) }}
	case 21:
		return formula{sym.Build([]int{dim, dim}, func(at ...sym.Index) sym.Expr { return m.At(at[0].Through(first), at[1]) }),
			func(v sym.Values, at ...int) float64 { return m.plain(v, first[at[0]], at[1]) }}
	}
	moved, all := g.table(dim*dim, dim*dim), m.Reshape(dim*dim)
	picked := sym.Build(all.Shape(), func(at ...sym.Index) sym.Expr { return all.At(at[0].Through(moved)) })
	return formula{picked.Reshape(dim, dim), func(v sym.Values, at ...int) float64 {
		from := moved[at[0]*dim+at[1]]
		return m.plain(v, from/dim, from%dim)
	}}
}

func indicator(at []int) float64 {
	if at[0] == at[1] {
		return 1
	}
	return 0
}

// dominant returns a matrix that is safe to invert.
func (g *generator) dominant(depth int) formula {
	m := g.formula(2, depth/2)
	return formula{sym.Zip(sym.Add, m.Map(sym.Sigmoid), sym.Scalar(sym.Num(dim)).Matrix(dim)), func(v sym.Values, at ...int) float64 {
		return 1/(1+math.Exp(-m.plain(v, at...))) + dim*indicator(at)
	}}
}

func (f formula) entries(v sym.Values) (entries []float64) {
	for at := range sym.Positions(f.Shape()) {
		entries = append(entries, f.plain(v, at...))
	}
	return entries
}

func (f formula) dense(v sym.Values) *mat.Dense { return mat.NewDense(dim, dim, f.entries(v)) }
