package vector

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The references below work in 160 bits, from Taylor series and Newton's method alone.

const precision = 160

func exact(x float64) *big.Float { return result().SetFloat64(x) }
func result() *big.Float         { return new(big.Float).SetPrec(precision) }

// exactExpm1 halves x until the series is short, then doubles it again by e -> e (e + 2).
func exactExpm1(x *big.Float) *big.Float {
	halvings := max(0, x.MantExp(nil)+12)
	small, sum := result().SetMantExp(x, -halvings), exact(0)
	for n := 11.0; n >= 1; n-- {
		sum.Add(sum, exact(1)).Mul(sum, small).Quo(sum, exact(n))
	}
	for range halvings {
		sum.Mul(sum, result().Add(sum, exact(2)))
	}
	return sum
}

func exactExp(x *big.Float) *big.Float {
	e := result().Add(exactExpm1(result().Abs(x)), exact(1))
	if x.Sign() < 0 {
		e.Quo(exact(1), e)
	}
	return e
}

// exactLog improves a guess y, right to about 15 digits, by a Newton step that doubles them.
func exactLog(x *big.Float, guess float64) *big.Float {
	step := result().Quo(x, exactExp(exact(guess)))
	return step.Sub(step, exact(1)).Add(step, exact(guess))
}

// exactSine sums the series of the sine (first = 1) or cosine (first = 0), for |x| up to about 30.
func exactSine(x float64, first int) *big.Float {
	term, sum, square := exact(math.Pow(x, float64(first))), exact(0), result().Mul(exact(x), exact(-x))
	for n := float64(first); n < 30+4*math.Abs(x); n += 2 {
		sum.Add(sum, term)
		term.Mul(term, square).Quo(term, exact((n+1)*(n+2)))
	}
	return sum
}

var functionCases = []struct {
	name      string
	standard  func(float64) float64
	reference func(float64) *big.Float
	ranges    [][2]float64 // sampled evenly, or evenly in the exponent if the ends are far apart
	ulps      float64
}{
	{
		"exp", math.Exp, func(x float64) *big.Float { return exactExp(exact(x)) },
		[][2]float64{{-1, 1}, {-30, 30}, {-750, -700}, {700, 709.78}, {1e-30, 1}}, 2,
	},
	{
		"expm1", math.Expm1, func(x float64) *big.Float { return exactExpm1(exact(x)) },
		[][2]float64{{-1, 1}, {-45, 45}, {700, 709.78}, {1e-320, 1}}, 2,
	},
	{
		"log", math.Log, func(x float64) *big.Float {
			fraction, exponent := math.Frexp(x)
			return exactLog(exact(x), math.Log(fraction)+float64(exponent)*math.Ln2)
		},
		[][2]float64{{0.3, 3}, {0.999, 1.001}, {1e-323, 1e-300}, {1e-300, 1e308}}, 2,
	},
	{
		"log1p", math.Log1p, func(x float64) *big.Float { return exactLog(result().Add(exact(x), exact(1)), math.Log1p(x)) },
		[][2]float64{{-1, 2}, {1e-20, 1}, {1, 1e308}}, 2,
	},
	{
		"tanh", math.Tanh, func(x float64) *big.Float {
			e := exactExpm1(exact(2 * x))
			return e.Quo(e, result().Add(e, exact(2)))
		},
		[][2]float64{{-0.7, 0.7}, {-3, 3}, {0, 25}, {1e-320, 1}}, 2,
	},
	{
		"rsqrt", func(x float64) float64 { return 1 / math.Sqrt(x) },
		func(x float64) *big.Float { return result().Quo(exact(1), result().Sqrt(exact(x))) },
		[][2]float64{{1, 4}, {1e-323, 1e-300}, {1e-300, 1e308}}, 2,
	},
	{"sin", math.Sin, func(x float64) *big.Float { return exactSine(x, 1) }, [][2]float64{{-10, 10}, {1e-320, 1}}, 2},
	{"cos", math.Cos, func(x float64) *big.Float { return exactSine(x, 0) }, [][2]float64{{-10, 10}, {1e-320, 1}}, 2},
	{name: "sqrt", standard: math.Sqrt},
	{name: "abs", standard: math.Abs},
	{name: "sign", standard: func(x float64) float64 {
		if x == 0 || math.IsNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	}},
}

func evaluate(t *testing.T, backend Backend, name string, xs []float64) []float64 {
	t.Helper()
	b := NewBuilder()
	y, ok := b.Native(name, b.Column(0))
	require.True(t, ok)
	b.Store(0, y)
	ys := make([]float64, len(xs))
	newRunner(t, b, backend).Run(0, len(xs), [][]float64{xs}, nil, [][]float64{ys}, nil)
	return ys
}

var samples = flag.Int("samples", 500, "arguments to try in each range of each function")

func TestFunctionsAreAccurate(t *testing.T) {
	for _, c := range functionCases {
		if c.reference == nil {
			continue
		}
		rng := rand.New(rand.NewPCG(3, 3))
		var xs []float64
		var want []*big.Float
		for _, r := range c.ranges {
			for range *samples {
				x := r[0] + rng.Float64()*(r[1]-r[0])
				if r[0] > 0 && r[1] > 1e6*r[0] {
					x = math.Exp2(math.Log2(r[0]) + rng.Float64()*(math.Log2(r[1])-math.Log2(r[0])))
				}
				xs, want = append(xs, x), append(want, c.reference(x))
			}
		}
		for _, backend := range Backends() {
			var worst, at float64
			for i, y := range evaluate(t, backend, c.name, xs) {
				require.False(t, math.IsNaN(y), "%v %s(%v)", backend, c.name, xs[i])
				difference := result().Sub(exact(y), want[i])
				ulps, _ := difference.SetMantExp(difference, -max(want[i].MantExp(nil)-53, -1074)).Float64()
				if math.Abs(ulps) > worst {
					worst, at = math.Abs(ulps), xs[i]
				}
			}
			t.Logf("%-5s %-8v %.2f ulp at %v", c.name, backend, worst, at)
			assert.LessOrEqual(t, worst, c.ulps, "%v %s(%v)", backend, c.name, at)
		}
	}
}

func TestFunctionsAtSpecialArguments(t *testing.T) {
	var xs []float64
	for _, x := range []float64{0, 5e-324, 1e-310, 1, 710, 746, 1500, 1e9, 1e10, 1e17, 1e300, math.MaxFloat64, math.Inf(1), math.NaN()} {
		xs = append(xs, x, -x)
	}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		for _, c := range functionCases {
			for i, got := range evaluate(t, backend, c.name, xs) {
				x := xs[i]
				want := c.standard(x)
				if c.name == "log" && x > 0 && x < 1 {
					want, _ = c.reference(x).Float64()
				}
				switch {
				case math.IsNaN(want):
					assert.True(t, math.IsNaN(got), "%s(%v) = %v", c.name, x, got)
				case want == 0 || math.IsInf(want, 0) || math.Abs(want) == 1:
					assert.Equal(t, math.Float64bits(want), math.Float64bits(got), "%s(%v) = %v", c.name, x, got)
				case c.name == "sin" || c.name == "cos":
					assert.InDelta(t, want, got, 1e-15*min(1, math.Abs(x)), "%s(%v)", c.name, x)
				default:
					assert.InEpsilon(t, want, got, 1e-14, "%s(%v)", c.name, x)
				}
			}
		}
	})
}
