package data_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/runtime/data"
)

func TestTwoReadingsStopUntilASettingChooses(t *testing.T) {
	type columns = [][]float64
	const sites = "site,v\nA,9.5\nB,10.5\nC,11\nD,9.25\n"
	for _, c := range []struct {
		content, stop string
		req           data.Request
		want          columns
	}{
		{"v\n1 512\n3 498\n", `line 2: "1 512" could be 2 columns`, data.Request{Separator: "none"}, columns{{1512, 3498}}},
		{"Dose and effect\n100 512.5\n150 498\n", `Separator: "space"`, data.Request{Separator: "space"}, columns{{100, 150}, {512.5, 498}}},
		{"size, cm\n1,05\n2,5\n", `Separator: "none"`, data.Request{Separator: "none"}, columns{{1.05, 2.5}}},
		{"k;v\nA;5.120\nB;4.870\n", `"5.120" could be 5.12`, data.Request{Decimal: ","}, columns{{5120, 4870}}},
		{"0\n1.5\n2.5\n", "could be a header or a row", data.Request{Header: "yes"}, columns{{1.5, 2.5}}},
		{"k,v\nA,1.5\n# B,2.5\n", `line 3: "# B,2.5" could be a comment`, data.Request{Comments: "no"}, columns{{1.5, 2.5}}},
		{"id,v\n7,1.5\n#8,2.5\n", "could be a comment", data.Request{Comments: "yes"}, columns{{1.5}}},
		{sites + "Summe,40.25\n", `line 6 could be a summary`, data.Request{SkipLast: 1}, columns{{9.5, 10.5, 11, 9.25}}},
		{sites + "Mittel,10.06\nmax,11\n\n", `SkipLast: "2"`, data.Request{KeepSummaries: true}, columns{{9.5, 10.5, 11, 9.25, 10.06, 11}}},
		{sites + "All,40.25\nE,7\n", "line 6", data.Request{Where: `site != "All"`}, columns{{9.5, 10.5, 11, 9.25, 7}}},
		{"X1,b\n1.5,2.5\n", "x could be only X1", bind("[X1, b]"), columns{{1.5}, {2.5}}},
		{"x,y\n1.5,2.5\n", "x could be only x", bind("x"), columns{{1.5}}},
		{"a,year\n1.5,2020\n2.5,2020\n", "column year could label the rows", bind("a"), columns{{1.5, 2.5}}},
		{"a,b\n1.5,2.5 kg\n", `"2.5 kg" is not a number`, bind("a"), columns{{1.5}}},
		{"a,b\n1.5,ND\n2.5,BDL\n3.5,0.5\n4.5,ND\n5.5,ND\n", `"ND" is not a number`, bind("a"), columns{{1.5, 2.5, 3.5, 4.5, 5.5}}},
	} {
		_, err := load(t, c.content, vector)
		assert.ErrorContains(t, err, c.stop, "%q", c.content)
		c.req.Variables = vector.Variables
		assert.Equal(t, c.want, mustLoad(t, c.content, c.req).Values["x"], "%q", c.content)
	}
}

// The last time is the number of rows above, and the last count is their mean.
func TestAnIndexFromZeroIsNoCount(t *testing.T) {
	content := "t,v\n"
	for row := range 2000 {
		content += fmt.Sprintf("%d,%d\n", row, 100+row%2*200)
	}
	assert.Equal(t, 2001, mustLoad(t, content+"2000,200\n", data.Request{Bind: bind("[t, v]").Bind, Variables: vector.Variables}).N)
}

func TestNoRowIsLostToItsLabel(t *testing.T) {
	labels := []string{"#1002", "% over 65", "Mean", "#008000", "// path", "Total", "SD"}
	for first := range labels {
		content, want := "k,v\n", []float64{}
		for i, label := range slices.Concat(labels[first:], labels[:first]) {
			v := math.Sqrt(float64(2 + i*i))
			content, want = content+fmt.Sprintln(label+",", v), append(want, v)
		}
		assert.Equal(t, [][]float64{want}, mustLoad(t, content, vector).Values["x"], content)
	}
}

func TestNoRowIsLostToAStrayQuoteOrMarker(t *testing.T) {
	for content, want := range map[string]string{
		"x,note\n0.5,ok\n1.5,\"tall\n2.5,ok\n3.5,grew 2\"\n4.5,ok\n": "line 3: the quotation marks here and on line 5",
		"note,x\nok,0.5\n\"tall,1.5\ngrew 2\",3.5\n":                 "line 3: the quotation marks",
		"lead\nND\n0.5\n1.5\n":                                       `line 2, column lead: "ND"`,
		"ND\n0.5\nND\n1.5\n":                                         `line 3`,
		"a,b\n" + strings.Repeat("1.5,ND\n", 2000) + "1.5,2\n":       "line 2002, column b",
	} {
		_, err := load(t, content, vector)
		assert.ErrorContains(t, err, want, "%.80q", content)
	}
}

func TestAccentsMatchHoweverAndWhereverWritten(t *testing.T) {
	req := scalar
	req.Where = `city == "Zürich"`
	for _, city := range []string{"Z\xfcrich", "Zu\u0308rich", "Zürich"} {
		set := mustLoad(t, "city,x\n"+strings.Repeat("Bern,1.5\n", 100_000)+city+",2.5\n", req)
		assert.Equal(t, [][]float64{{2.5}}, set.Values["x"])
	}
}

// randomTable writes labelled rows to two decimals, and returns their columns.
func randomTable(rng *rand.Rand, rows, width int) (content string, columns [][]float64) {
	var b strings.Builder
	b.WriteString("k" + ",a,b,c"[:2*width] + "\n")
	columns = make([][]float64, width)
	for i := range rows {
		fmt.Fprint(&b, "s", i)
		for j := range columns {
			v := math.Round(100*(5+2*rng.NormFloat64())) / 100
			columns[j] = append(columns[j], v)
			fmt.Fprint(&b, ",", v)
		}
		b.WriteString("\n")
	}
	return b.String(), columns
}

func TestSummariesAreFoundByTheirNumbers(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	mean := func(x []float64) float64 { return stat.Mean(x, nil) }
	sd := func(x []float64) float64 { return stat.StdDev(x, nil) }
	for _, rows := range []int{6, 40, 30_000} {
		for width := 1; width <= 3; width++ {
			content, columns := randomTable(rng, rows, width)
			_, err := load(t, content, vector)
			require.NoError(t, err)
			for _, statistic := range []func([]float64) float64{floats.Sum, mean, sd} {
				summary := "合計"
				for _, column := range columns {
					summary += fmt.Sprintf(",%.2f", statistic(column))
				}
				_, err := load(t, content+summary, vector)
				assert.ErrorContains(t, err, fmt.Sprintf("line %d could be a summary", rows+2), summary)
			}
		}
	}
	content, columns := randomTable(rng, 20, 1)
	more, _ := randomTable(rng, 50, 1)
	_, err := load(t, content+fmt.Sprintf("Subtotal,%.2f\n", floats.Sum(columns[0]))+more, vector)
	assert.ErrorContains(t, err, "line 22 could be a summary")

	req, sum := vector, floats.Sum(columns[0])
	req.Where = `k != "Subtotal"`
	_, err = load(t, content+fmt.Sprintf("Subtotal,%.2f\ns20,4.5\nSubtotal,4.5\nTotal,%.2f\n", sum, sum+4.5), req)
	assert.ErrorContains(t, err, "line 25 could be a summary")
}

// One coarse number below labelled rows now and then equals their mean.
func TestObservationsAreSeldomTakenForSummaries(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	path, stopped := save(t, ""), 0
	for i := range 300 {
		content, _ := randomTable(rng, 4+i%30, 1+i%2)
		_, err := data.Load(t.Context(), []string{saveAs(t, path, content)}, vector)
		if err != nil {
			stopped++
		}
	}
	assert.LessOrEqual(t, stopped, 3)
}
