package data_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"msd/runtime/data"
	"msd/stdlib/formats"
)

var (
	builtIn = standardFormats()
	scalar  = data.Request{Formats: builtIn, Variables: []data.Variable{{Name: "x", Scalar: true}}}
	vector  = data.Request{Formats: builtIn, Variables: []data.Variable{{Name: "x"}}}
)

func standardFormats() (all []data.Format) {
	for _, p := range formats.Plugins() {
		all = append(all, p.(data.Format))
	}
	return all
}

// save writes a file into a folder that it makes the current one.
func save(t testing.TB, content string) string {
	t.Chdir(t.TempDir())
	return saveAs(t, "d.csv", content)
}

func saveAs(t testing.TB, name, content string) string {
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func load(t *testing.T, content string, req data.Request) (*data.Set, error) {
	req.Formats = builtIn
	return data.Load(t.Context(), []string{save(t, content)}, req)
}

func mustLoad(t *testing.T, content string, req data.Request) *data.Set {
	t.Helper()
	set, err := load(t, content, req)
	require.NoError(t, err)
	return set
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func utf16(s string, order unicode.Endianness) string {
	s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
	return s
}

const (
	twoColumns = "a,b\n1.5,3\n-2.25,4.5\n1234.5,-6\n0.5,0.25\n"
	oneColumn  = "1.5\n-2.25\n1234.5\n0.5\n"
)

var twoColumnValues = [][]float64{{1.5, -2.25, 1234.5, 0.5}, {3, 4.5, -6, 0.25}}

// tabulate prints the two-column sample, each row by a format in which A and B stand
// for its values and N for its number.
func tabulate(header, row string) string {
	for i, line := range strings.Fields(twoColumns)[1:] {
		a, b, _ := strings.Cut(line, ",")
		header += strings.NewReplacer("A", a, "B", b, "N", string(rune('1'+i))).Replace(row) + "\n"
	}
	return header
}

func commas(s string) string { return strings.ReplaceAll(s, ".", ",") }

var twoColumnFiles = map[string]string{
	"clean":              twoColumns,
	"no header":          tabulate("", "A,B"),
	"no final newline":   strings.TrimSpace(twoColumns),
	"byte-order mark":    "\ufeff" + tabulate("", "A,B"),
	"UTF-16 LE":          utf16(twoColumns, unicode.LittleEndian),
	"UTF-16 BE":          utf16(twoColumns, unicode.BigEndian),
	"Latin-1 text":       tabulate("a,b,caf\xe9\n", "A,B,th\xe9"),
	"gzip":               gzipped(twoColumns),
	"CRLF":               strings.ReplaceAll(twoColumns, "\n", "\r\n"),
	"CR":                 strings.ReplaceAll(twoColumns, "\n", "\r"),
	"tabs":               tabulate("first one\tsecond one\n", "A\tB"),
	"aligned":            tabulate("   a     b\n", "  A \t  B "),
	"Markdown":           tabulate("| a | b |\n|---|--:|\n", "| A | B |"),
	"semicolons":         tabulate("a;b\n", "A;B"),
	"decimal commas":     commas(tabulate("a;b\n", "A;B")),
	"bare commas":        commas(tabulate("", "A;B")),
	"commas and spaces":  commas(tabulate("a b\n", "A B")),
	"commas in quotes":   commas(tabulate("a,b\n", `"A","B"`)),
	"quoted":             tabulate("\"a\",\"b\"\n", ` "A" , "B" `),
	"sep line":           tabulate("sep=;\na;b\n", "A;B"),
	"trailing separator": tabulate("a,b,\n", "A,B,") + ",,\n",
	"only rows trail":    tabulate("a,b\n", "A,B,"),
	"thousands":          strings.Replace(twoColumns, "1234.5", `"1,234.5"`, 1),
	"German thousands":   strings.Replace(commas(tabulate("a;b\n", "A;B")), "1234", "1.234", 1),
	"French thousands":   strings.Replace(commas(tabulate("a;b\n", "A;B")), "1234", "1\u00a0234", 1),
	"odd digits":         "a,b\n１．５,+3\n−2.25,0.45D+01\n1.2345E3,-6.\n.5,25e-2\n",
	"title":              "Results, 2024,\n,\n" + twoColumns,
	"title, no header":   tabulate("Results,\n", "A,B"),
	"title with numbers": tabulate("Run 12\n\n", "A B"),
	"metadata":           "Instrument: \"Q\" 5\nRate,100\n\n" + twoColumns,
	"comments":           "# it's 5\" long\n" + tabulate("a,b\n", "A,B\n#1,2\n\n% no"),
	"units":              tabulate("a,b\ncm,kg\n", "A,B"),
	"two header rows":    tabulate("Sizes,\na,b\n", "A,B"),
	"category average":   tabulate("rating,a,b\n", "average,A,B"),
	"colours":            "colour,a,b\n#fade,1.5,3\nred,-2.25,4.5\n#ff0000,1234.5,-6\nblue,0.5,0.25\n",
	"text and dates":     tabulate("day,a,note,b,ok\n", "31.01.202N,A,\"say \"\"N\"\",\nok\",B,TRUE"),
	"inch marks":         tabulate("a,b,size\n", `A,B,N" x`),
	"codes":              tabulate("a,b,code\n", "A,B,N_000"),
	"serial dates":       tabulate("date,a,b\n", "4529N,A,B"),
	"joined by cat":      strings.Replace(twoColumns, "1234.5", "a,b\n1234.5", 1),
	"write.csv":          tabulate(`"","a","b"`+"\n", `"N",A,B`),
	"write.csv twice":    tabulate(`"","X","a","b"`+"\n", `"N",N,A,B`),
	"write.csv2":         commas(tabulate(`"";"a";"b"`+"\n", `"N";A;B`)),
	"write.table":        tabulate(`"a" "b"`+"\n", `"N" A B`),
	"write.table subset": tabulate("a\tb\n", "N7\tA\tB"),
	"write.table names":  tabulate("a\tb\n", "geneN\tA\tB"),
	"numbered rows":      tabulate("", "N,A,B"),
	"id":                 tabulate("a,b,sample_id\n", "A,B,N07"),
	"pandas":             tabulate(",a,b\n", "N0,A,B"),
	"pandas twice":       tabulate("Unnamed: 0,a,b\n", "N0,A,B"),
	"pandas 0,1":         tabulate("0,1\n", "Ae0,Be0"),
	"pandas ,0,1":        tabulate(",0,1\n", "N,A,B"),
	"pandas printed":     tabulate("   0  1\n", "N  A  B"),
	"years":              tabulate("land,2020,2021\n", "lN,Ae0,Be0"),
	"savetxt":            tabulate("# x2 x1\n", "B A"),
	"upper case":         tabulate("X2,X1\n", "B,A"),
	"from zero":          tabulate("x_1,other,x_0\n", "B,7.5,A"),
}

func TestTwoColumnsHoweverSaved(t *testing.T) {
	for name, content := range twoColumnFiles {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, twoColumnValues, mustLoad(t, content, vector).Values["x"])
		})
	}
}

func TestOneColumnHoweverSaved(t *testing.T) {
	for name, content := range map[string]string{
		"clean":                 "x\n" + oneColumn,
		"no header":             oneColumn,
		"spaces in the name":    "body weight\n" + oneColumn,
		"decimal commas":        "x\n" + commas(oneColumn),
		"bare decimal commas":   "1,5\n-2,25\n1234,5\n5e-1\n",
		"commas and exponents":  "1,500e+00\n-2,250e+00\n1,2345e+03\n5,000e-01\n",
		"title, decimal commas": "Run 7\n\nx\n" + commas(oneColumn),
		"title, write.table":    tabulate("My results\n\"h\"\n", `"N" A`),
		"title, text column":    tabulate("My results\n", "A,pN"),
		"quoted decimal commas": commas(tabulate("x\n", `"A"`)),
		"unquoted thousands":    "x\n1.5\n-2.25\n1,234.5\n0.5\n",
		"spaced thousands":      "x\n1,5\n-2,25\n1 234,5\n0,5\n",
		"title":                 "Run 7 of 2024\n\"\"\nheight\n" + oneColumn,
		"units":                 "height\n(cm)\n" + oneColumn,
		"pandas series, index":  tabulate(",0\n", "N,A"),
		"R's X is not x":        tabulate("X,height\n", "N,A"),
		"write.table":           tabulate("\"x\"\n", `"N" A`),
		"write.table, commas":   tabulate("x\n", "N,A"),
	} {
		t.Run(name, func(t *testing.T) {
			for _, req := range []data.Request{scalar, vector} {
				assert.Equal(t, twoColumnValues[:1], mustLoad(t, content, req).Values["x"])
			}
		})
	}
}

var refusedFiles = map[string]string{
	"":                                 "d.csv is empty",
	"\n# nothing\n":                    "apart from blank lines and comments",
	"a,b\n":                            "no rows of data in d.csv",
	"x\n1.5\n0.2\nNA\n":                `d.csv line 4, column x: "NA" is a missing value; correct it, or use DropMissing`,
	"NA\n1.5\n":                        "line 1, column col1",
	"x\n1.5\n\"\"\n2.5\n":              "line 3, column x: the cell is empty",
	"a,b\n1,2.5\n-Inf,3\n":             `line 3, column a: "-Inf" is not finite`,
	"a,b\n1,2.5\n1e999,3\n":            `"1e999" is not finite`,
	"a,b\n#N/A,2.5\n1,3\n":             `line 2, column a: "#N/A"`,
	"a,b\n1,2.5\n3,oops\n5,6\n":        `line 3, column b: "oops" is not a number`,
	"a,b\noops,2.5\n3,4\n5,6\n":        `line 2, column a: "oops"`,
	",a,b\n0,oops,2.5\n1,3,4\n2,5,6\n": `line 2, column a: "oops"`,
	"x\noops\n1.5\n2.5\n":              `line 2, column x: "oops"`,
	"height\nabout 1.5\n2.5\n3.5\n":    `line 2, column height: "about 1.5"`,
	"n,a\nAnn,oops\nBo,1\nCy,2\n":      `line 2, column a: "oops"`,
	"oops,2.5\n3,4\n5,6\n":             "could be a header or a row; say which with Header",
	"0,1,2\n5,5,1\n3,2,2\n":            "like the header that pandas writes",
	"a,b\n1.5,5%\n2.5,7%\n":            `"5%" is not a plain number`,
	"a,b\n1,2.5\n3\n5,6\n":             `line 3 has 1 field, but the table has 2 columns: "3"`,
	"a,b\n1,2.5\n3,4,5\n5,6\n":         "line 3 has 3 fields",
	"a,b,c\n1.5,2.5\n3.5,4\n":          "line 2 has 2 fields, but the table has 3",
	"1,2.5\n3,4,5\n6,7,8\n":            "line 1 has 2 fields",
	"a,b\n1,\"2\n3,4\n":                "line 2: a quotation mark is not closed",
	"x\n1,234\n2,500\n":                `"1,234" could be 1234 (Decimal: ".") or 1.234 (Decimal: ",")`,
	"a;b\n1.234;5\n987;7\n":            `"1.234" could be 1.234 (Decimal: ".") or 1234`,
	"X,b\n7,1.5\n3,2.5\n9,0.5\n":       "column X could label the rows",
	tabulate("", "N0,A,B"):             "column col1 could label the rows",
	"x1,x3\n1.5,2\n":                   "skip or repeat a number",
	"x,x\n1.5,2\n":                     "more than one column called x",
	"who,town\nAnn,Ely\n":              `who holds text such as "Ann"`,
	"\x00\x01\x00\x02":                 "is not text",
	"\xd0\xcf\x11\xe0":                 "old .xls workbook",
	gzipped(twoColumns)[:40]:           "cut short",
	strings.Repeat("1,", 100_001):      "more than 100000 columns",
	"x\n" + strings.Repeat("\"", 1e3):  "holds text",
}

func TestRefusedFiles(t *testing.T) {
	for content, want := range refusedFiles {
		_, err := load(t, content, vector)
		assert.ErrorContains(t, err, want, "%.80q", content)
	}
}

func TestLongRowsAreRefused(t *testing.T) {
	for _, start := range []string{"", twoColumns + strings.Repeat("1,2\n", 100) + "1,\""} {
		_, err := load(t, start+strings.Repeat("a", 17<<20), vector)
		assert.ErrorContains(t, err, "past the limit of 8 MiB")
	}
}

func TestOptionsSettleAmbiguity(t *testing.T) {
	for _, c := range []struct {
		content string
		req     data.Request
		want    [][]float64
	}{
		{"x\n1,234\n2,500\n", data.Request{Decimal: "."}, [][]float64{{1234, 2500}}},
		{"x\n1,234\n2,500\n", data.Request{Decimal: ","}, [][]float64{{1.234, 2.5}}},
		{"x\n1 234,125\n", data.Request{}, [][]float64{{1234.125}}},
		{"1,5\n7,25\n", data.Request{}, [][]float64{{1, 7}, {5, 25}}},
		{"1,5\n7,25\n", data.Request{Decimal: ","}, [][]float64{{1.5, 7.25}}},
		{"0,1,2\n5,5,1\n", data.Request{Header: "yes"}, [][]float64{{5}, {5}, {1}}},
		{"0\n1.5\n2.5\n", data.Request{Header: "no"}, [][]float64{{0, 1.5, 2.5}}},
		{"2\n1.5 3\n2.5 4\n", data.Request{Skip: 1}, [][]float64{{1.5, 2.5}, {3, 4}}},
		{"a:b\n1.5:3\n", data.Request{Separator: ":"}, [][]float64{{1.5}, {3}}},
	} {
		c.req.Variables = vector.Variables
		assert.Equal(t, c.want, mustLoad(t, c.content, c.req).Values["x"], "%q", c.content)
	}
}

func TestSummaryCountsWhatWasSkipped(t *testing.T) {
	req := scalar
	req.Where, req.DropMissing = "x > 0", true
	set := mustLoad(t, "Title\n\nx\n1.5\n\n# remark\n-2\nNA\n3\n", req)
	assert.Equal(t, `2 rows of d.csv: column x
skipped 2 blank lines, 2 comment or title lines, 1 row by the filter, 1 row with missing values
d.csv: in a file of one column, a blank line may have been a missing value`, set.Summary.String())
	assert.Equal(t, "d.csv line 4", set.Place(0))
	assert.Equal(t, "d.csv line 9", set.Place(1))
}

func TestDropMissingDoesNotHideWords(t *testing.T) {
	req := scalar
	req.DropMissing = true
	_, err := load(t, "x\n1.5\n2.S\n3\n", req)
	assert.ErrorContains(t, err, `line 3, column x: "2.S" is not a number`)
}

func TestSparseColumnIsNotLeftOut(t *testing.T) {
	_, err := load(t, "a,b\n1.5,0.1\n2.5,0.2\n"+strings.Repeat("1.5,ND\n", 20), vector)
	assert.ErrorContains(t, err, `line 4, column b: "ND"`)
	_, err = load(t, "a,b\n"+strings.Repeat("1.5,NA\n", 2000)+"1.5,2\n", vector)
	assert.ErrorContains(t, err, "line 2002, column b: the column starts without numbers")
}

// FuzzText checks that any bytes give an error or a consistent set of finite numbers.
func FuzzText(f *testing.F) {
	for _, content := range twoColumnFiles {
		f.Add(content, uint8(0))
	}
	for content := range refusedFiles {
		f.Add(content[:min(len(content), 100)], uint8(len(content)))
	}
	path := f.TempDir() + "/fuzz"
	f.Fuzz(func(t *testing.T, content string, options uint8) {
		req := data.Request{
			Formats:     builtIn,
			Variables:   []data.Variable{{Name: "x", Size: int(options & 1)}},
			DropMissing: options&2 != 0,
			Header:      []string{"", "", "yes", "no"}[options>>2&3],
			Separator:   []string{"", "", ",", "space"}[options>>4&3],
			Skip:        int(options >> 7),
		}
		set, err := data.Load(t.Context(), []string{saveAs(t, path, content)}, req)
		if err != nil {
			return
		}
		require.Positive(t, set.N)
		require.NotEmpty(t, set.Values["x"])
		require.NotEmpty(t, set.Place(set.N-1))
		for _, column := range set.Values["x"] {
			require.Len(t, column, set.N)
			for _, v := range column {
				require.Zero(t, 0*v)
			}
		}
	})
}
