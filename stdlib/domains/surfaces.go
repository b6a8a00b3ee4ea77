package domains

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/lang"
	"msd/symbolic"
)

// tolerance is how far from the sphere or simplex a row may be and still be normalised:
// 1e-3, and a little more so that a sum written as 0.999 passes in binary too.
const tolerance = 1e-3 + 1e-12

// surfaceName names a space that needs at least two coordinates.
func surfaceName(kind string, shape []int) (string, error) {
	if len(shape) == 0 || shape[0] < 2 {
		return "", fmt.Errorf("a point of a %s has at least 2 coordinates: write %[1]s[3] or %[1]s[d]", kind)
	}
	return fmt.Sprintf("%s[%d]", kind, shape[0]), nil
}

// spareFreedom is added to the degrees of freedom of the radius in the sphere's chart.
// It keeps u away from 0, where x(u) turns infinitely fast.
const spareFreedom = 8

func newSphere(_ []float64, shape []int) (lang.Space, error) {
	name, err := surfaceName("sphere", shape)
	return lang.Space{
		Name: name, Low: math.Inf(-1), High: math.Inf(1),
		Admit:     admitDirection,
		Diffusion: func(x symbolic.Tensor) symbolic.Tensor { return ontoSphere(x, symbolic.Scalar(symbolic.Num(1))) },
		Adapt:     ontoSphere,
		// x = u / ‖u‖, with a chi-distributed radius.
		Chart: &lang.Chart{
			Point: func(u symbolic.Tensor) symbolic.Tensor { return over(u, symbolic.Sqrt(symbolic.Dot(u, u))) },
			LogJacobian: func(u symbolic.Tensor) symbolic.Expr {
				square := symbolic.Dot(u, u)
				return symbolic.Linear(0, []float64{spareFreedom / 2, -0.5}, []symbolic.Expr{symbolic.Log(square), square})
			},
			Free: func(u, x []float64) { floats.ScaleTo(u, math.Sqrt(float64(len(x)+spareFreedom)), x) },
			DrawSpare: func(u []float64, random *rand.Rand) {
				square := distuv.ChiSquared{K: float64(len(u) + spareFreedom), Src: random}.Rand()
				floats.Scale(math.Sqrt(square)/floats.Norm(u, 2), u)
			},
		},
	}, err
}

func admitDirection(row []float64) error {
	length := math.Sqrt(floats.Dot(row, row))
	if !(math.Abs(length-1) <= tolerance) {
		return fmt.Errorf("its length is %.6g, not 1: divide each row by its length", length)
	}
	divide(row, length)
	return nil
}

// ontoSphere returns (I - x xᵀ / ‖x‖²) m.
func ontoSphere(x, m symbolic.Tensor) symbolic.Tensor {
	m = m.Matrix(x.Size())
	return minus(m, symbolic.Outer(x, over(symbolic.MatMul(x, m), symbolic.Dot(x, x))))
}

func newSimplex(_ []float64, shape []int) (lang.Space, error) {
	name, err := surfaceName("simplex", shape)
	return lang.Space{
		Name: name, High: math.Inf(1),
		Admit: admitProportions,
		Diffusion: func(x symbolic.Tensor) symbolic.Tensor {
			return minus(x.Matrix(x.Size()), symbolic.Outer(x, over(x, x.Sum())))
		},
		Adapt: ontoSimplex, Restate: barycentric,
		// x = softmax(u), with a standard normal for the direction 1 that softmax ignores.
		Chart: &lang.Chart{
			Point: func(u symbolic.Tensor) symbolic.Tensor { return logSoftmax(u).Map(symbolic.Exp) },
			LogJacobian: func(u symbolic.Tensor) symbolic.Expr {
				return symbolic.Add(logSoftmax(u).Sum(), symbolic.Scale(-0.5/float64(u.Size()), symbolic.Pow(u.Sum(), 2)))
			},
			Free: centredLogs,
			DrawSpare: func(u []float64, random *rand.Rand) {
				d := float64(len(u))
				floats.AddConst((math.Sqrt(d)*random.NormFloat64()-floats.Sum(u))/d, u)
			},
		},
	}, err
}

func admitProportions(row []float64) error {
	sum, kept := 0.0, 0.0
	for _, x := range row {
		if x < -tolerance {
			return fmt.Errorf("the proportion %g is negative", x)
		}
		sum, kept = sum+x, kept+max(x, 0)
	}
	if !(math.Abs(sum-1) <= tolerance) {
		return fmt.Errorf("it sums to %.6g, not 1: divide each row by its sum", sum)
	}
	for k, x := range row {
		row[k] = max(x, 0) / kept
	}
	return nil
}

// ontoSimplex returns (I - 11ᵀ/d) m. If the columns of m sum to 0 on the simplex already, (I - x 1ᵀ / Σx) m is the same
// there. That form is then used, since it puts no rounding error into the rows of m that vanish with an entry of x.
func ontoSimplex(x, m symbolic.Tensor) symbolic.Tensor {
	d := x.Size()
	m = m.Matrix(d)
	ones := x.Map(func(symbolic.Expr) symbolic.Expr { return symbolic.Num(1) })
	shares := over(ones, symbolic.Num(float64(d)))
	if isTangent(x, m) {
		shares = over(x, x.Sum())
	}
	return minus(m, symbolic.Outer(shares, symbolic.MatMul(ones, m)))
}

// isTangent reports whether the columns of m sum to 0 at some random points of the simplex.
func isTangent(x, m symbolic.Tensor) bool {
	const trials, rounding = 4, 1e-12
	if x.Body.Op != symbolic.OpVar {
		return false
	}
	d, random, evaluator := x.Size(), rand.New(rand.NewPCG(1, 2)), symbolic.NewEvaluator(m)
	for range trials {
		values := symbolic.Values{}
		for _, v := range append([]*symbolic.Var{x.Body.Var}, m.Body.Vars...) {
			values[v.Name] = make([]float64, v.Size())
			for k := range values[v.Name] {
				values[v.Name][k] = random.Float64()
			}
		}
		point := values[x.Body.Var.Name]
		divide(point, floats.Sum(point))
		matrix := mat.NewDense(d, d, evaluator.Run(values)[0])
		for j := range d {
			column := matrix.ColView(j)
			if !(math.Abs(mat.Sum(column)) <= rounding*mat.Norm(column, 1)) {
				return false
			}
		}
	}
	return true
}

// barycentric returns the map that writes each affine formula that is 0 at some vertex as Σₖ x[k] · (its value at vertex k).
func barycentric(x *symbolic.Var) func(symbolic.Expr) symbolic.Expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if !e.Uses(x) {
			return e
		}
		if e.Op != symbolic.OpAdd || e.Offset == 0 || len(e.Vars) > 1 || len(e.At) > 1 || !isAffine(e) {
			return r.Descend(e)
		}
		whole, k := e.Tensor(), symbolic.NewIndex(x.Size())
		atVertex := symbolic.Jacobian(whole, x).Map(func(slope symbolic.Expr) symbolic.Expr { return symbolic.Add(slope, whole.Body) })
		values := symbolic.Evaluate(atVertex, symbolic.Values{x.Name: make([]float64, x.Size())})
		if !slices.Contains(values, 0) {
			return e
		}
		return symbolic.Sum(k, symbolic.Mul(symbolic.Constant(atVertex.Shape(), values).At(append(slices.Clip(e.At), k)...), x.At(k)))
	}).Rewrite
}

// isAffine reports whether e only adds up entries of variables.
func isAffine(e symbolic.Expr) bool {
	adds := e.Op == symbolic.OpAdd || e.Op == symbolic.OpSum
	return e.Op == symbolic.OpVar || adds && !slices.ContainsFunc(e.Args, func(arg symbolic.Expr) bool { return !isAffine(arg) })
}

func logSoftmax(u symbolic.Tensor) symbolic.Tensor {
	return minus(u, symbolic.Scalar(symbolic.Log(u.Map(symbolic.Exp).Sum())))
}

// centredLogs sets u to log x, shifted so that the finite entries sum to 0.
func centredLogs(u, x []float64) {
	sum, count := 0.0, 0.0
	for k := range u {
		u[k] = math.Log(x[k])
		if x[k] > 0 {
			sum, count = sum+u[k], count+1
		}
	}
	floats.AddConst(-sum/count, u)
}

func divide(row []float64, by float64) {
	for k := range row {
		row[k] /= by
	}
}

func over(t symbolic.Tensor, by symbolic.Expr) symbolic.Tensor {
	return t.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Div(e, by) })
}

func minus(a, b symbolic.Tensor) symbolic.Tensor {
	return symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr { return symbolic.Sub(e[0], e[1]) }, a, b)
}
