package present_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
	"msd/internal/modeltest"
	"msd/internal/present"
)

const normal = "data x: real\nparam mu: real\nlogp = -(x - mu)^2 / 2\n"

func fit(t *testing.T, source string, columns [][]float64, options msd.Options) *msd.Fit {
	model, err := msd.Compile("<b>.msd", source)
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), msd.FromMatrix(mat.NewDense(len(columns), len(columns[0]), slices.Concat(columns...)).T()), options)
	require.NotNil(t, fit, err)
	return fit
}

func html(t *testing.T, fit *msd.Fit) string {
	page, err := fit.Report(t.Context())
	require.NoError(t, err)
	for _, section := range page.Sections {
		assert.Contains(t, present.SectionNames, section.Name)
	}
	var text strings.Builder
	require.NoError(t, page.WriteHTML(&text))
	assert.NotRegexp(t, `NaN|[+-]Inf`, text.String())
	return text.String()
}

func TestUsersTextStaysText(t *testing.T) {
	page := html(t, fit(t, normal+"# </pre><script>alert(1)</script>", modeltest.Normal(1, 1, 50, 0, 1), msd.Options{}))
	assert.NotRegexp(t, `<script|<b>|src=|href=`, page)
	assert.Contains(t, page, "&lt;script&gt;alert(1)")
	assert.Contains(t, page, "closed form")
	assert.Contains(t, page, "The influence on mu is unbounded")
}

func TestEveryKindOfFitHasAPage(t *testing.T) {
	line, plane := modeltest.Normal(1, 1, 100, 0.5, 0.1), modeltest.Normal(2, 2, 60, 0.5, 0.1)
	for _, c := range []struct {
		source  string
		columns [][]float64
		options msd.Options
		figures int
		want    string
	}{
		{"data x: real\nparam mu: real\nlogp = -3 * log(1 + (x - mu)^2)", line, msd.Options{Method: "ksd"}, 4, "mu: bounded"},
		{"data x: interval(0, 1)\nparam a: positive[2]\nlogp = a[1] * log(x) + a[2] * log(1 - x)", line, msd.Options{}, 3, "a[2]"},
		{"data x: angle\nparam k: real\nlogp = k * cos(x)", line, msd.Options{}, 3, "k: bounded"},
		{"data x: real[2]\nparam mu: real[2]\nlogp = -sum((x - mu)^2)", plane, msd.Options{}, 3, "2000 draws"},
		{"data x: binary[2]\nparam h: real[2]\nlogp = dot(h, x)", [][]float64{{0, 1, 1, 0, 1}, {1, 1, 0, 0, 0}}, msd.Options{}, 4, "x[1], x[2]"},
		{normal, line, msd.Options{StdErr: msd.No}, 2, "this fit has none"},
		{"data x: real\nparam a: real\nlogp = a * x + x^2", line, msd.Options{}, 3, "only scaled to the area"},
		{"data x: real\nparam b: positive\nlogp = -abs(x) / b", line, msd.Options{Method: "sm", NoChecks: true}, 3, "Not an estimate"},
	} {
		page := html(t, fit(t, c.source, c.columns, c.options))
		assert.Equal(t, c.figures, strings.Count(page, "<svg"), c.source)
		assert.True(t, strings.Contains(page, c.want), c.source)
	}
}

func TestPageStaysSmall(t *testing.T) {
	assert.Less(t, len(html(t, fit(t, normal, modeltest.Normal(1, 1, 200_000, 0, 1), msd.Options{}))), 100_000)
	graph := "data x: real[d]\nparam K: symmetric[d]\nlogp = -dot(x, K @ x) / 2"
	assert.Less(t, len(html(t, fit(t, graph, modeltest.Normal(1, 20, 500, 0, 1), msd.Options{}))), 300_000)
}

// The influence of a row on the mean is its distance from it.
func TestInfluenceOnTheMean(t *testing.T) {
	const n = 3000
	x := modeltest.Normal(1, 1, n, 0, 1)
	x[0][2345], x[0][7] = -40, 30
	mean, sd := stat.PopMeanStdDev(x[0], nil)
	v, err := fit(t, normal, x, msd.Options{}).Influence(t.Context(), msd.InfluenceOptions{Top: 2})
	require.NoError(t, err)
	require.Len(t, v.Leading, 2)
	assert.Equal(t, []int{2345, 7}, []int{v.Leading[0].Row, v.Leading[1].Row})
	assert.InDelta(t, (-40-mean)/sd/math.Sqrt(n), v.Leading[0].Shift, 1e-9)
	assert.InDelta(t, 2346, v.Peaks.X[floats.MaxIdx(v.Peaks.Y)], 0)
	assert.LessOrEqual(t, len(v.Peaks.X), 500)

	var text strings.Builder
	require.NoError(t, v.WriteJSON(t.Context(), &text))
	var got struct {
		Bounded   []bool
		Influence [][1]float64
		Curves    []struct {
			At        []float64
			Influence [][1]float64
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text.String()), &got))
	assert.Equal(t, []bool{false}, got.Bounded)
	require.Len(t, got.Influence, n)
	assert.InDelta(t, x[0][n-1]-mean, got.Influence[n-1][0], 1e-9)
	assert.InDelta(t, got.Curves[0].At[3]-mean, got.Curves[0].Influence[3][0], 1e-9)
}

func TestSparseMatrixHasItsFigures(t *testing.T) {
	x := modeltest.Normal(1, 4, 400, 0, 1)
	floats.Add(x[1], x[0]) // the only edge
	model, err := msd.Compile("m.msd", "data x: real[d]\nparam K: symmetric[d]\nconst c = 1\nlogp = -dot(x, K @ x) / 2\npenalty = c * sum(abs(offdiag(K)))")
	require.NoError(t, err)
	rows := msd.FromMatrix(mat.NewDense(4, 400, slices.Concat(x...)).T(), "<b>", "age", "u", "v")
	found, err := model.Fit(t.Context(), rows, msd.Options{Path: "c"})
	require.NoError(t, err)
	assert.Contains(t, found.String(), "K is non-zero in 1 of its 6 entries")
	assert.NotContains(t, found.String(), "K[v, u]")
	assert.Equal(t, []string{"K[<b>, <b>]", "K[age, <b>]"}, found.Table().Column("term").Text[:2])
	assert.Equal(t, 10, found.Table().Len())
	page := html(t, found)
	for _, want := range []string{`id="network"`, `id="matrix"`, `id="penalty"`, "K joins 1 of its 6 pairs", "K[age, &lt;b&gt;]</text>"} {
		assert.True(t, strings.Contains(page, want), want)
	}
	assert.False(t, strings.Contains(page, "<b>"))
}

func TestConstantEntryOfAReportHasNoError(t *testing.T) {
	source := "data x: real[d]\nparam K: symmetric[d]\nlogp = -dot(x, K @ x) / 2\nreport r = K / sqrt(outer(diag(K), diag(K)))"
	r := fit(t, source, modeltest.Normal(1, 6, 200, 0, 1), msd.Options{}).Reports[0]
	for k := range 6 {
		assert.Zero(t, r.StdErr.Dense().At(k, k))
	}
}
