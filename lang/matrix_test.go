package lang_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/symbolic"
)

var sixColumns = map[string][][]float64{"x": {{1, 3}, {2, 4}, {3, 5}, {4, 6}, {5, 7}, {6, 8}}}

func TestSizesOfAMatrix(t *testing.T) {
	known := lang.Inputs{Columns: sixColumns, Shapes: map[string][]int{"x": {2, 3}}}
	plain := lang.Inputs{Columns: sixColumns}
	for sizes, inputs := range map[string]lang.Inputs{
		"r, c": known, "2, c": plain, "r, 3": plain, "2, 3": plain, "a, b": {Columns: sixColumns, Set: map[string]string{"b": "3"}},
	} {
		m := model(t, "data x: real["+sizes+"]\nlogp = 0", inputs)
		assert.Equal(t, [][]int{{2, 3}, {6}}, [][]int{m.Data.Declared, m.Data.Shape}, sizes)
	}
	for sizes, want := range map[string]string{
		"r, c": "does not settle its shape: give a size, as in --set r=3", "n, n": "not a square", "4, c": "not a multiple", "2, 2": "gives it 6 columns",
	} {
		_, err := elaborate(t, "data x: real["+sizes+"]\nlogp = 0", plain)
		require.Error(t, err, sizes)
		assert.Contains(t, asFlags(err), want)
	}
	for _, sizes := range []string{"3, 2", "n, n", "3, c"} {
		_, err := elaborate(t, "data x: real["+sizes+"]\nlogp = 0", known)
		assert.ErrorContains(t, err, "each observation in the data is a 2×3 matrix")
	}
}

func TestAMatrixIsHeldRowByRow(t *testing.T) {
	const source = "data x: real[2, 3]\nconst m = mean(x)\nlogp = x[2, 1] + m[1, 3]\ndiffusion = x^2\nkernel(u, v) = dot(u[:, 2], v[2, 2..3])"
	inputs := lang.Inputs{Columns: sixColumns}
	m := model(t, source, inputs)
	row := []float64{10, 20, 30, 40, 50, 60}
	at := symbolic.Values{"x": row, "u": row, "v": row}
	assert.Equal(t, []float64{44}, symbolic.Evaluate(symbolic.Scalar(m.LogP), at))
	assert.Equal(t, []int{6}, m.Diffusion.Shape())
	assert.Equal(t, []float64{100, 400, 900, 1600, 2500, 3600}, symbolic.Evaluate(*m.Diffusion, at))
	kernel, err := m.Kernel()
	require.NoError(t, err)
	assert.Equal(t, []float64{20*50 + 50*60}, symbolic.Evaluate(kernel.Value, at))
	score := evaluate(t, parse(t, source), inputs, "grad(logp, x)")
	assert.Equal(t, []int{2, 3}, score.Shape())
	assert.Equal(t, []float64{0, 0, 0, 1, 0, 0}, symbolic.Evaluate(score, at))
}
