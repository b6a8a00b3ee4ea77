package lang_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/symbolic"
)

func TestUsersOfAConst(t *testing.T) {
	m := model(t, `data x: real
const a = 2
const b = 3 * a
const top = 5
const first = 1
const lambda = 0.1
const width = 1
const replaced = lambda
const idle = a
fn shrunk(w) = w / b
param w: interval(0, top) = first
logp = -shrunk(w) * x^2 + replaced
diffusion = a
kernel(u, v) = imq(u, v, scale = width)
penalty = lambda * w
report cost = penalty`, lang.Inputs{Set: map[string]string{"replaced": "1"}})
	for name, want := range map[string][]string{
		"a": {"logp", "diffusion"}, "b": {"logp"}, "top": {"type"}, "first": {"start"},
		"lambda": {"penalty", "report"}, "width": {"kernel"}, "idle": nil,
	} {
		assert.Equal(t, want, m.UsersOf(name), name)
	}
}

func TestSampleStatistic(t *testing.T) {
	const head = "data x: real\nconst m = mean(x)\nconst twice = 2 * m\n"
	inputs := lang.Inputs{Columns: map[string][][]float64{"x": {{1, 3}}}}
	assert.Nil(t, model(t, head+"param a: real = twice + sd(x)\nlogp = -(x - a)^2", inputs).SampleStatistic)

	use := model(t, head+"param a: real\nlogp = -(x - a)^2 / twice", inputs).SampleStatistic
	require.NotNil(t, use)
	assert.Equal(t, "m", use.Const)
	assert.Equal(t, []float64{2}, symbolic.Evaluate(use.Value, nil))

	use = model(t, head+"param a: interval(0, max(x))\nlogp = -(x - a)^2", inputs).SampleStatistic
	require.NotNil(t, use)
	assert.Empty(t, use.Const)
	assert.Equal(t, "m.msd:4:22", use.Span.String())
}

func TestStartingAtLeavesTheModelAlone(t *testing.T) {
	m := model(t, "data x: real\nparam a: real\nparam b: real\nlogp = 0", lang.Inputs{})
	moved := m.StartingAt(symbolic.Values{"b": {4}})
	assert.Equal(t, [][]float64{{0}, {4}, {0}}, [][]float64{moved.Params[0].Start, moved.Params[1].Start, m.Params[1].Start})
	assert.Equal(t, []bool{false, true, false}, []bool{moved.Params[0].HasStart, moved.Params[1].HasStart, m.Params[1].HasStart})
}
