package table_test

import (
	"encoding/csv"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/internal/table"
)

func written(t *testing.T, write func(io.Writer) error) string {
	var text strings.Builder
	require.NoError(t, write(&text))
	return text.String()
}

func TestTextStaysTextInEveryFormat(t *testing.T) {
	for _, c := range []struct{ text, csv, markdown, latex string }{
		{"a, \"b\"\nc", "a, \"b\"\nc", `a, "b" c`, `a, \texttt{"}b\texttt{"} c`},
		{"=1+2", "'=1+2", "=1+2", "=1+2"},
		{`a|b_&%#$`, `a|b_&%#$`, `a\|b\_&amp;%#\$`, `a\textbar{}b\_\&\%\#\$`},
		{`\^~<>`, `\^~<>`, `\\\^\~&lt;&gt;`, `\textbackslash{}\textasciicircum{}\textasciitilde{}\textless{}\textgreater{}`},
		{"[é](α)", "[é](α)", `[é]\(α)`, `{}[é]($\alpha$)`},
	} {
		tidy := table.New("term", "x", "y")
		tidy.Add([]string{c.text}, 1.25e-7, math.NaN())
		rows, err := csv.NewReader(strings.NewReader(written(t, tidy.WriteCSV))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"term", "x", "y"}, {c.csv, "1.25e-07", ""}}, rows)
		assert.Equal(t, "| term | x | y |\n|---|--:|--:|\n| "+c.markdown+" | 1.25e-07 |  |\n", written(t, tidy.WriteMarkdown))
		assert.Contains(t, written(t, tidy.WriteLaTeX), "\n"+c.latex+` & $1.25 \times 10^{-7}$ &  \\`)
	}
}

func TestWideMatricesGoOnInBlocks(t *testing.T) {
	blocks := table.Blocks([][]string{{"K", "a", "身長"}, {"a", "1", ""}, {"b", "2", "3"}}, 8)
	assert.Equal(t, [][][]string{{{"K", "a"}, {"a", "1"}, {"b", "2"}}, {{"K", "身長"}, {"b", "3"}}}, blocks)
	assert.Equal(t, "K  身長\nb     3\n", table.Format(blocks[1]))
}
