package vector

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuilderSimplifies(t *testing.T) {
	b := NewBuilder()
	x, y, number := b.Column(0), b.Uniform(0), b.Const
	wide := make([]Value, 20)
	for i := range wide {
		wide[i] = b.Column(i)
	}
	for name, pair := range map[string][2]Value{
		"x + y":      {b.Add(x, y), b.Add(y, x)},
		"x y":        {b.Mul(x, y), b.Mul(y, x)},
		"x + 0":      {b.Add(x, number(0)), x},
		"1 x":        {b.Mul(number(1), x), x},
		"0 x":        {b.Mul(number(0), x), number(0)},
		"0 NaN":      {b.Mul(number(0), number(math.NaN())), number(0)},
		"0 / x":      {b.Div(number(0), x), number(0)},
		"x / 4":      {b.Div(x, number(4)), b.Mul(x, number(0.25))},
		"--x":        {b.Neg(b.Neg(x)), x},
		"x - -y":     {b.Sub(x, b.Neg(y)), b.Add(x, y)},
		"-x -y":      {b.Mul(b.Neg(x), b.Neg(y)), b.Mul(x, y)},
		"3 -x":       {b.Mul(number(3), b.Neg(x)), b.Mul(x, number(-3))},
		"sqrt(7+9)":  {function(b, "sqrt", b.Add(number(7), number(9))), number(4)},
		"sin(1)":     {function(b, "sin", number(1)), number(math.Sin(1))},
		"known test": {b.Select(b.Less(number(1), number(2)), x, y), x},
		"call":       {b.Call(mean, x, y), b.Call(mean, x, y)},
		"known call": {b.Call(mean, number(3), number(6)), number(5)},
		"product":    {b.MatVec(0, 20, wide)[7], b.MatVec(0, 20, wide)[7]},
	} {
		assert.Equal(t, pair[1], pair[0], name)
	}
	assert.NotEqual(t, b.Mul(x, number(1./3)), b.Div(x, number(3)))
	_, ok := b.Native("erf", x)
	assert.False(t, ok)
}

func TestUnusedValuesAreNotComputed(t *testing.T) {
	forEachBackend(t, func(t *testing.T, backend Backend) {
		b := NewBuilder()
		b.Call(&Func{Eval: func([]float64) float64 { panic("called") }}, b.Column(5), b.Uniform(5))
		newRunner(t, b, backend).Run(0, 9, nil, nil, nil, nil)
		b.Sum(0, b.Const(2))
		sums := []float64{0}
		newRunner(t, b, backend).Run(0, 9, nil, nil, nil, sums)
		assert.Equal(t, []float64{18}, sums)
	})
}

func TestNaNGoesOnlyWhereItShould(t *testing.T) {
	nan := math.NaN()
	inputs := [][]float64{{nan, 1, nan, 0, 3}, {1, nan, nan, 2, 3}}
	b := NewBuilder()
	x, y := b.Column(0), b.Column(1)
	cases := map[Value][]float64{
		b.Min(x, y):                   {nan, nan, nan, 0, 3},
		b.Max(x, y):                   {nan, nan, nan, 2, 3},
		b.Min(x, b.Const(2)):          {nan, 1, nan, 0, 2},
		b.Max(x, b.Const(nan)):        {nan, nan, nan, nan, nan},
		b.Less(x, y):                  {0, 0, 0, 1, 0},
		b.LessEq(x, y):                {0, 0, 0, 1, 1},
		b.Equal(x, y):                 {0, 0, 0, 0, 1},
		b.Select(x, b.Const(7), y):    {7, 7, 7, 2, 7},
		b.Select(b.Equal(x, x), x, y): {1, 1, nan, 0, 3},
	}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		for v, want := range cases {
			b.Store(0, v)
			got := make([]float64, len(want))
			newRunner(t, b, backend).Run(0, len(want), inputs, nil, [][]float64{got}, nil)
			require.InDeltaSlice(t, want, got, 0)
		}
	})
}
