package expression

import (
	"fmt"
	"math"
	"reflect"
)

// A Function can be called from a formula.
type Function struct {
	Usage       string // such as "log(x)"; empty if users cannot write the call
	Least, Most int    // arguments
	Implicit    string // the name of a value that Call gets before them, if any
	Call        func(args ...any) (any, error)

	types []reflect.Type
}

// Mathematics returns the functions of numbers that every formula has, in a new map.
func Mathematics() map[string]Function {
	all := map[string]Function{}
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
		call := func(args ...any) (any, error) {
			x, err := Number(args[0])
			return f(x), err
		}
		all[name] = Function{Usage: name + "(x)", Least: 1, Most: 1, Call: call, types: typeOf(f)}
	}
	for name, f := range map[string]func(x, y float64) float64{"pow": math.Pow, "atan2": math.Atan2, "hypot": math.Hypot, "mod": mod} {
		all[name] = Function{Usage: name + "(x, y)", Least: 2, Most: 2, Call: reduce(f), types: typeOf(f)}
	}
	variadic := []reflect.Type{reflect.TypeFor[func(x, y float64, more ...float64) float64]()}
	for name, f := range map[string]func(x, y float64) float64{"min": math.Min, "max": math.Max} {
		all[name] = Function{Usage: name + "(x, y, ...)", Least: 2, Most: math.MaxInt, Call: reduce(f), types: variadic}
	}
	return all
}

func typeOf[F any](F) []reflect.Type { return []reflect.Type{reflect.TypeFor[F]()} }

// Number converts a value of expr. True and false count as 1 and 0.
func Number(value any) (float64, error) {
	switch v := value.(type) {
	case float64:
		return v, nil
	case int:
		return float64(v), nil
	case bool:
		if v {
			return 1, nil
		}
		return 0, nil
	}
	return math.NaN(), fmt.Errorf("%#v is not a number", value)
}

func reduce(f func(x, y float64) float64) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		result, err := Number(args[0])
		for i := 1; i < len(args) && err == nil; i++ {
			var y float64
			y, err = Number(args[i])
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
