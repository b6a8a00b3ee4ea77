package formula

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/expression"
	"msd/internal/value"
)

var dialect = sync.OnceValue(func() expression.Dialect {
	all := expression.Mathematics()
	all[indexName] = expression.Function{Least: 2, Most: 2, Call: index}
	all["seq"] = expression.Function{Usage: "seq(from, to, by = 1)", Least: 2, Most: 3, Call: onValues(seq)}
	all["dot"] = expression.Function{Usage: "dot(a, b)", Least: 2, Most: 2, Call: onValues(dot)}
	all["choice"] = expression.Function{Usage: "choice(list)", Least: 1, Most: 1, Implicit: randomName, Call: onValues(choice)}
	all["dirichlet"] = expression.Function{Usage: "dirichlet(alpha)", Least: 1, Most: 1, Implicit: randomName, Call: onValues(dirichlet)}
	all["multi_normal"] = expression.Function{Usage: "multi_normal(mu, Sigma)", Least: 2, Most: 2, Implicit: randomName, Call: onValues(multiNormal)}
	for _, d := range distributions() {
		name, f := d.function()
		all[name] = f
	}
	return expression.Dialect{Functions: all, Builtins: []string{"map", "filter", "sum", "mean", "len", "concat"}}
})

// A distribution draws one number. In its usage, an argument marked > must be positive.
type distribution struct {
	usage string
	draw  func(r *rand.Rand, a []float64) float64
}

func distributions() []distribution {
	gamma := func(r *rand.Rand, shape float64) float64 { return distuv.Gamma{Alpha: shape, Beta: 1, Src: r}.Rand() }
	student := func(r *rand.Rand, a []float64) float64 {
		return a[1] + a[2]*r.NormFloat64()/math.Sqrt(2*gamma(r, a[0]/2)/a[0])
	}
	return []distribution{
		{"normal(mu = 0, >sigma = 1)", func(r *rand.Rand, a []float64) float64 { return a[0] + a[1]*r.NormFloat64() }},
		{"lognormal(mu = 0, >sigma = 1)", func(r *rand.Rand, a []float64) float64 { return math.Exp(a[0] + a[1]*r.NormFloat64()) }},
		{"uniform(low = 0, high = 1)", func(r *rand.Rand, a []float64) float64 { return a[0] + (a[1]-a[0])*r.Float64() }},
		{"t(>nu, mu = 0, >sigma = 1)", student},
		{"student_t(>nu, mu = 0, >sigma = 1)", student},
		{"cauchy(mu = 0, >sigma = 1)", func(r *rand.Rand, a []float64) float64 { return student(r, []float64{1, a[0], a[1]}) }},
		{"laplace(mu = 0, >b = 1)", func(r *rand.Rand, a []float64) float64 { return a[0] + a[1]*(r.ExpFloat64()-r.ExpFloat64()) }},
		{"logistic(mu = 0, >sigma = 1)", func(r *rand.Rand, a []float64) float64 { return a[0] + a[1]*math.Log(r.ExpFloat64()/r.ExpFloat64()) }},
		{"exponential(>rate = 1)", func(r *rand.Rand, a []float64) float64 { return r.ExpFloat64() / a[0] }},
		{"weibull(>shape, >scale = 1)", func(r *rand.Rand, a []float64) float64 { return a[1] * math.Pow(r.ExpFloat64(), 1/a[0]) }},
		{"gamma(>shape, >rate = 1)", func(r *rand.Rand, a []float64) float64 { return gamma(r, a[0]) / a[1] }},
		{"chisq(>nu)", func(r *rand.Rand, a []float64) float64 { return 2 * gamma(r, a[0]/2) }},
		{"beta(>a, >b)", func(r *rand.Rand, a []float64) float64 { return distuv.Beta{Alpha: a[0], Beta: a[1], Src: r}.Rand() }},
		{"bernoulli(p = 0.5)", func(r *rand.Rand, a []float64) float64 {
			if a[0] < 0 || a[0] > 1 {
				return math.NaN()
			}
			return distuv.Bernoulli{P: a[0], Src: r}.Rand()
		}},
	}
}

// function reads the names, defaults and constraints of the arguments from the usage.
func (d distribution) function() (string, expression.Function) {
	name, list, _ := strings.Cut(strings.TrimSuffix(d.usage, ")"), "(")
	arguments := strings.Split(list, ", ")
	f := expression.Function{Usage: strings.ReplaceAll(d.usage, ">", ""), Most: len(arguments), Implicit: randomName}
	defaults := make([]float64, len(arguments))
	for k, argument := range arguments {
		if before, value, optional := strings.Cut(argument, " = "); optional {
			arguments[k] = before
			defaults[k], _ = strconv.ParseFloat(value, 64)
		} else {
			f.Least++
		}
	}
	f.Call = onValues(func(r *rand.Rand, given []Value) (Value, error) {
		a := slices.Clone(defaults)
		for k, v := range given {
			argument, positive := strings.CutPrefix(arguments[k], ">")
			if len(v.Shape) > 0 {
				return v, fmt.Errorf("%s in %s must be a number, not a list: write v[j] for the current coordinate of a vector v", argument, f.Usage)
			}
			a[k] = v.Data[0]
			if positive && a[k] <= 0 {
				return v, fmt.Errorf("%s in %s must be positive, not %g", argument, f.Usage, a[k])
			}
		}
		return Value{Data: []float64{d.draw(r, a)}}, nil
	})
	return name, f
}

// onValues adapts a function of finite values, and perhaps of a random source, to expr.
func onValues(f func(r *rand.Rand, args []Value) (Value, error)) func(...any) (any, error) {
	return func(args ...any) (result any, err error) {
		r, random := args[0].(*rand.Rand)
		if random {
			args = args[1:]
		}
		values := make([]Value, len(args))
		for k, arg := range args {
			if values[k], err = flatten(arg); err != nil {
				return nil, err
			}
		}
		v, err := f(r, values)
		if err != nil {
			return nil, err
		}
		return nested(v), nil
	}
}

// index is list[k], from 1.
func index(args ...any) (any, error) {
	list, ok := args[0].([]any)
	if !ok {
		return nil, fmt.Errorf("%v takes no index: only a vector, a matrix or a list [a, b] does", args[0])
	}
	k, err := flatten(args[1])
	if err != nil || len(k.Shape) > 0 || k.Data[0] != math.Floor(k.Data[0]) || k.Data[0] < 1 || k.Data[0] > float64(len(list)) {
		return nil, fmt.Errorf("the index must be a whole number from 1 to %d, not %v", len(list), args[1])
	}
	return list[int(k.Data[0])-1], nil
}

func seq(_ *rand.Rand, args []Value) (Value, error) {
	const most = 100_000 // values: far more than a study can sweep
	const digits = 9     // of a step, that rounding leaves alone
	if slices.ContainsFunc(args, func(v Value) bool { return len(v.Shape) > 0 }) {
		return Value{}, errors.New("seq takes numbers, as in seq(0, 1, 0.25)")
	}
	from, to, by := args[0].Data[0], args[1].Data[0], 1.0
	if len(args) == 3 {
		by = args[2].Data[0]
	}
	steps := math.Floor((to-from)/by + math.Pow10(-digits))
	if !(0 <= steps && steps < most) {
		return Value{}, fmt.Errorf("steps of %g do not lead from %g to %g within %d values", by, from, to, most)
	}
	values := make([]float64, int(steps)+1)
	for k := range values {
		// Rounding to a billionth of a step makes 0.1 + 0.2 the 0.3 that was meant.
		decimals := max(0, digits-int(math.Log10(math.Abs(by))))
		values[k], _ = strconv.ParseFloat(strconv.FormatFloat(from+float64(k)*by, 'f', decimals, 64), 64)
	}
	return value.Vector(values...), nil
}

func dot(_ *rand.Rand, args []Value) (Value, error) {
	if len(args[0].Data) != len(args[1].Data) {
		return Value{}, fmt.Errorf("dot needs lists of the same length, not %d and %d", len(args[0].Data), len(args[1].Data))
	}
	return Value{Data: []float64{floats.Dot(args[0].Data, args[1].Data)}}, nil
}

func choice(r *rand.Rand, args []Value) (Value, error) {
	list := args[0]
	if len(list.Shape) == 0 || len(list.Data) == 0 {
		return Value{}, errors.New("choice needs a list, as in choice([-1, 1])")
	}
	return list.Row(r.IntN(list.Shape[0])), nil
}

func dirichlet(r *rand.Rand, args []Value) (Value, error) {
	alpha := args[0]
	if len(alpha.Shape) != 1 || len(alpha.Data) == 0 || floats.Min(alpha.Data) <= 0 {
		return Value{}, errors.New("dirichlet needs a list of positive numbers")
	}
	return value.Vector(distmv.NewDirichlet(alpha.Data, r).Rand(nil)...), nil
}

func multiNormal(r *rand.Rand, args []Value) (Value, error) {
	mean, covariance, d := args[0], args[1], len(args[0].Data)
	if d == 0 || !slices.Equal(covariance.Shape, []int{d, d}) {
		return Value{}, errors.New("multi_normal needs a list of d means and a d×d covariance, as a list of rows")
	}
	var root mat.Cholesky
	const asymmetry = 1e-8 // that rounding may have caused
	dense := mat.NewDense(d, d, covariance.Data)
	if !mat.EqualApprox(dense, dense.T(), asymmetry) || !root.Factorize(mat.NewSymDense(d, covariance.Data)) {
		return Value{}, errors.New("the covariance in multi_normal must be symmetric and positive definite")
	}
	return value.Vector(distmv.NormalRand(nil, mean.Data, &root, r)...), nil
}
