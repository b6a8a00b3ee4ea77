package data

import (
	"math"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
)

// newConfig offers mathematics in place of expr's built-in functions, some of
// which, like now, would make a fit unrepeatable.
func newConfig() *conf.Config {
	config := conf.CreateNew()
	expr.DisableAllBuiltins()(config)
	config.Builtins, config.Functions = nil, Functions()
	return config
}

// Functions returns the mathematical functions of formulas, by name. The map must not be changed.
func Functions() map[string]*builtin.Function { return functions() }

var functions = sync.OnceValue(func() map[string]*builtin.Function {
	config := conf.CreateNew()
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "sign": sign, "floor": math.Floor, "ceil": math.Ceil, "round": math.RoundToEven, "trunc": math.Trunc,
		"sqrt": math.Sqrt, "cbrt": math.Cbrt, "exp": math.Exp, "expm1": math.Expm1,
		"log": math.Log, "log1p": math.Log1p, "log2": math.Log2, "log10": math.Log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
		"erf": math.Erf, "erfc": math.Erfc,
		"lgamma":  func(x float64) float64 { v, _ := math.Lgamma(x); return v },
		"sigmoid": func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		"logit":   func(p float64) float64 { return math.Log(p / (1 - p)) },
		"radians": func(x float64) float64 { return x * math.Pi / 180 },
	} {
		expr.Function(name, func(args ...any) (any, error) {
			x, err := toFloat(args[0])
			return f(x), err
		}, f)(config)
	}
	for name, f := range map[string]func(x, y float64) float64{"pow": math.Pow, "atan2": math.Atan2, "hypot": math.Hypot, "mod": mod} {
		expr.Function(name, reduce(f), f)(config)
	}
	for name, f := range map[string]func(x, y float64) float64{"min": math.Min, "max": math.Max} {
		expr.Function(name, reduce(f), new(func(x, y float64, more ...float64) float64))(config)
	}
	return config.Functions
})

func reduce(f func(x, y float64) float64) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		result, err := toFloat(args[0])
		for i := 1; i < len(args) && err == nil; i++ {
			var y float64
			y, err = toFloat(args[i])
			result = f(result, y)
		}
		return result, err
	}
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// mod has the sign of y, as in R and Python.
func mod(x, y float64) float64 {
	r := math.Mod(x, y)
	if r != 0 && (r < 0) != (y < 0) {
		return r + y
	}
	return r
}
