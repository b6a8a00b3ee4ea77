package data_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd/runtime/data"
)

const cells = `year,p44/42,Price,count,kind,day,us,ok,chr
2009,1.5,10,2,a,2020-01-05,1/5/2020,TRUE,1
2011,2.5,100,0,b,2020-02-01,2/1/2020,FALSE,2
2012,-3.5,1000,3,a,2021-01-01,1/1/2021,TRUE,X
`

func bind(formula string) data.Request {
	req := vector
	req.Bind = map[string]string{"x": formula}
	return req
}

func TestBind(t *testing.T) {
	for formula, want := range map[string][][]float64{
		"price":                           {{10, 100, 1000}},
		"2 * p44/42 / 4":                  {{0.75, 1.25, -1.75}},
		"4294967296 * 4294967296 * count": {{0x2p64, 0, 0x3p64}},
		"4611686018427387904 + 4611686018427387904 + 0 * count": {{0x1p63, 0x1p63, 0x1p63}},
		"(ok ? 65536 : 1) * 65536 * 65536 * -65536":             {{-0x1p64, -0x1p48, -0x1p64}},
		"[Price * (count > 0), ok + ok, -ok, max(ok, 0.5)]":     {{10, 0, 1000}, {2, 0, 2}, {-1, 0, -1}, {1, 0.5, 1}},
		"(not count > 2) * 3 + (not ok ? 1 : 0)":                {{3, 4, 0}},
		"log10(Price)":                                          {{1, 2, 3}},
		"p44/42":                                                {{1.5, 2.5, -3.5}},
		"-`p44/42`^2":                                           {{-2.25, -6.25, -12.25}},
		`$env["p44/42"] * 1/2`:                                  {{0.75, 1.25, -1.75}},
		"[1, max(count, 1, 2), col2]":                           {{1, 1, 1}, {2, 2, 3}, {1.5, 2.5, -3.5}},
		"[Price:count, count]":                                  {{10, 100, 1000}, {2, 0, 3}, {2, 0, 3}},
		"[year % 2, `p44/42` % 2]":                              {{1, 1, 0}, {1.5, 0.5, 0.5}},
		`[ok, kind == "b", ok ? 1 : 2]`:                         {{1, 0, 1}, {0, 1, 0}, {1, 2, 1}},
		"[sqrt(4) * pi, count ** 2]":                            {{2 * math.Pi, 2 * math.Pi, 2 * math.Pi}, {4, 0, 9}},
	} {
		got := mustLoad(t, cells, bind(formula)).Values["x"]
		require.Len(t, got, len(want), formula)
		for j := range want {
			assert.InDeltaSlice(t, want[j], got[j], 1e-15, formula)
		}
	}
}

func TestOddNamesNeedNoQuotesWhereNothingElseIsMeant(t *testing.T) {
	const file = "Sepal.Length,mass (kg),a,b,a-b,2020\n1.5,2.5,7,3,0.5,9.5\n"
	got := mustLoad(t, file, bind("[2 * Sepal.Length, 2 * mass (kg), 2 * a-b, `2020`, (2020)]")).Values["x"]
	assert.Equal(t, [][]float64{{3}, {5}, {11}, {9.5}, {2020}}, got)
	_, err := load(t, file, bind("[a, 2020]"))
	assert.ErrorContains(t, err, "2020 could be a number or the column")
}

func TestMissingTextIsNotCodedAsANumber(t *testing.T) {
	const file = "v,sex\n1.5,f\n2.5,NA\n3.5,m\n4.5,\n"
	req := bind(`sex == "f"`)
	_, err := load(t, file, req)
	assert.ErrorContains(t, err, `line 3, column sex: "NA" is a missing value`)
	req.DropMissing = true
	assert.Equal(t, [][]float64{{1, 0}}, mustLoad(t, file, req).Values["x"])
	assert.Equal(t, [][]float64{{0, 1, 0, 1}}, mustLoad(t, file, bind(`sex in ["NA", ""]`)).Values["x"])
}

func TestWhere(t *testing.T) {
	for test, want := range map[string][]float64{
		"year > 2010":                        {100, 1000},
		`kind == "a" && count > 2`:           {1000},
		`day < "2020-12-31"`:                 {10, 100},
		"year in [2009, 2012]":               {10, 1000},
		"year in 2010..2011":                 {100},
		"not count + 1 > 3 and ok":           {10},
		"!(count > 2) && year not in [2009]": {100},
		`"X" == chr`:                         {1000},
		"count in -1..2":                     {10, 100},
		"not ok":                             {100},
		"ok == TRUE":                         {10, 1000},
		`chr in ["X", "2"]`:                  {100, 1000},
		"2009 < year < 2012 or !ok ":         {100},
	} {
		req := bind("Price")
		req.Where = test
		assert.Equal(t, want, mustLoad(t, cells, req).Values["x"][0], test)
	}
}

func TestRefusedFormulas(t *testing.T) {
	for formula, want := range map[string]string{
		"prize":          "Bind: \"x\": d.csv has no column prize; it has year, `p44/42`, Price",
		"kind == a":      `put it in quotes`,
		"count != NA":    "use DropMissing",
		"year %in% c(1)": "write a in [1, 2]",
		"log(`p44/42`)":  "d.csv line 4: Bind: \"x\" gives NaN for log(`p44/42`) with `p44/42` = -3.5",
		"year // 10":     "floor(a / b)",
		"now()":          "there is no function now",
		"log(kind)":      "cannot use string",
		"kind":           `column kind holds text such as "a"`,
		`kind + "s"`:     "does not give a number",
		"[year, ]":       "the expression is empty",
		"(year":          "unexpected token",
		"chr":            `line 4, column chr: "X" is not a number`,
		"1 in 1..99999":  "memory budget",
	} {
		_, err := load(t, cells, bind(formula))
		assert.ErrorContains(t, err, want, formula)
	}
	for test, want := range map[string]string{
		"year":               "is not a test",
		"year = 2011":        "write == to compare",
		"ok & ok":            "write && in place of &",
		"year > 3000":        "no rows of d.csv are left after skipping 3 rows by the filter",
		`us > "1/1/2021"`:    "out of order",
		"let a = 1; a == 1 ": "let is not available",
	} {
		req := bind("Price")
		req.Where = test
		_, err := load(t, cells, req)
		assert.ErrorContains(t, err, want, test)
	}
}

func TestFilteredRowsMayHoldAnything(t *testing.T) {
	req := scalar
	req.Where = "ok"
	assert.Equal(t, []float64{1, 4}, mustLoad(t, "x,ok\n1,true\nNA,false\nbroken,false\n4,true\n", req).Values["x"][0])
}

func TestWeights(t *testing.T) {
	req := vector
	req.Weights = "n"
	set := mustLoad(t, "n,v\n2,1.5\n0,NA\n5,3.5\n", req)
	assert.Equal(t, [][]float64{{1.5, 3.5}}, set.Values["x"])
	assert.Equal(t, []float64{2, 5}, set.Weights)
	assert.Equal(t, "2 rows of d.csv: x = v; weights = n\nskipped 1 row of weight 0", set.Summary.String())
	for _, w := range []string{"-1", "0.5"} {
		_, err := load(t, "n,v\n2,1.5\n"+w+",2.5\n", req)
		assert.ErrorContains(t, err, "line 3: the weight is "+w)
	}
}

func TestGivenVariablesAreServedFirst(t *testing.T) {
	req := data.Request{Variables: []data.Variable{{Name: "y", Scalar: true}, {Name: "z"}, {Name: "t", Scalar: true}}}
	set := mustLoad(t, "z2,outcome,T,z1\n1,2,3,4\n", req)
	assert.Equal(t, map[string][][]float64{"y": {{2}}, "z": {{4}, {1}}, "t": {{3}}}, set.Values)

	req.Bind = map[string]string{"z": "[1, log(age)]"}
	assert.Equal(t, [][]float64{{2}}, mustLoad(t, "age,outcome,t\n1,2,3\n", req).Values["y"])

	req.Bind = nil
	_, err := load(t, "y,age,t\n1,2,3\n", req)
	assert.ErrorContains(t, err, "z needs columns, but d.csv has none called z1")
}

func TestSizeMustFit(t *testing.T) {
	pair := data.Request{Variables: []data.Variable{{Name: "x", Size: 2}}}
	_, err := load(t, "a,b,c\n1.5,2,3\n", pair)
	assert.ErrorContains(t, err, "has 3 numeric columns (a, b, c); choose with Bind: \"x=[a, b]\"")
	_, err = load(t, "x1,x2,x3\n1.5,2,3\n", pair)
	assert.ErrorContains(t, err, "x needs 2 columns, but d.csv has 3 with its name")
	_, err = load(t, "id,a\n1,1.5\n2,2.5\n", pair)
	assert.ErrorContains(t, err, "id seems to label the rows")
	assert.Equal(t, [][]float64{{1.5}, {2}}, mustLoad(t, "x,y\n1.5,2\n", pair).Values["x"])
	assert.Equal(t, [][]float64{{1, 0}, {0, 0}}, mustLoad(t, "a,b\nTRUE,FALSE\nFALSE,FALSE\n", pair).Values["x"])

	pair.Bind = map[string]string{"x": "a"}
	_, err = load(t, twoColumns, pair)
	assert.ErrorContains(t, err, "Bind: \"x\" gives 1 value, but the model needs 2")
	pair.Bind = map[string]string{"y": "a"}
	_, err = load(t, twoColumns, pair)
	assert.ErrorContains(t, err, "the model has no data or given variable y")
}

func TestNumberedColumnsAreOrderedByNumber(t *testing.T) {
	order := []float64{1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9}
	var names []string
	for _, n := range order {
		names = append(names, fmt.Sprint("x", n))
	}
	set, err := data.FromMatrix(mat.NewDense(1, len(order), order), names, vector)
	require.NoError(t, err)
	require.Len(t, set.Values["x"], len(order))
	for j, column := range set.Values["x"] {
		assert.Equal(t, []float64{float64(j + 1)}, column)
	}
}

func TestFromMatrix(t *testing.T) {
	m := mat.NewDense(3, 2, []float64{1, 2, math.NaN(), 4, 5, 6})
	_, err := data.FromMatrix(m, nil, vector)
	assert.ErrorContains(t, err, "row 2, column col1")
	_, err = data.FromMatrix(m, []string{"a"}, vector)
	assert.ErrorContains(t, err, "2 columns")

	req := vector
	req.DropMissing = true
	set, err := data.FromMatrix(m, nil, req)
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{1, 5}, {2, 6}}, set.Values["x"])
	assert.Equal(t, "row 3", set.Place(1))
}
