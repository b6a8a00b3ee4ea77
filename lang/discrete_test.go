package lang_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/lang"
	"msd/symbolic"
)

func TestDiscreteNeighbours(t *testing.T) {
	spins := lang.Space{Low: -1, High: 1, Discrete: true}
	dice := lang.Space{Low: 1, High: 6, Discrete: true, Step: 1}
	counts := lang.Space{High: math.Inf(1), Discrete: true, Step: 1}
	x := &symbolic.Var{Name: "x"}
	for _, c := range []struct {
		space       lang.Space
		x, down, up float64
	}{{spins, -1, 1, 1}, {spins, 1, -1, -1}, {dice, 1, 6, 2}, {dice, 3, 2, 4}, {dice, 6, 5, 1}, {counts, 0, 0, 1}, {counts, 7, 6, 8}} {
		assert.True(t, c.space.Holds(c.x))
		for direction, want := range map[float64]float64{-1: c.down, 1: c.up} {
			move := symbolic.Mul(c.space.HasNext(x.At(), direction), c.space.StepFrom(x.At(), direction))
			step := symbolic.Evaluate(symbolic.Scalar(move), symbolic.Values{"x": {c.x}})[0]
			assert.Equal(t, []float64{want, want}, []float64{c.space.Next(c.x, direction), c.x + step}, "%+v", c)
		}
	}
	for _, bad := range []float64{-2, 0.5, math.Inf(1), math.NaN()} {
		assert.False(t, spins.Holds(bad) || dice.Holds(bad) || counts.Holds(bad), bad)
	}
	assert.False(t, spins.Holds(0))
}
