package data

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"msd/diag"
	"msd/internal/celltext"
	"msd/internal/float"
	"msd/runtime/data/table"
)

// Tables made for people often hold rows that sum up the others, under any label or none. Such a
// row shows in its numbers: each is the sum, mean, count, deviation or extreme of the column above
// it, to the digits that are written. Coarse numbers also agree by luck, so the chance of that is
// estimated, and reading stops only if it is small. A sum is looked for everywhere; the other
// statistics in the last rows, and in rows whose label stands out.
const (
	bareChance     = 1e-4  // below which a row is a summary on its numbers alone
	labelledChance = 5e-3  // the same for labelled rows that end a table, where summaries belong
	oddChance      = 3e-2  // the same for a row whose label is unlike those above it
	fewestSummed   = 3     // rows; with fewer there is no spread to judge by
	labelsToMatch  = 30    // how many of those above it a label is compared with
	roundoff       = 1e-12 // relative: the last digits of a statistic depend on the order of its sum
)

// A tally holds the moments of a column so far, about its first value.
type tally struct {
	want, column           int
	n, first, sum, squares float64
	least, most            float64
	ties                   float64 // how many values repeated an extreme
}

func (t *tally) add(v float64) {
	switch {
	case !float.Finite(v):
		return
	case t.n == 0:
		t.first, t.least, t.most = v, v, v
	case v < t.least:
		t.least = v
	case v > t.most:
		t.most = v
	case v == t.least || v == t.most:
		t.ties++
	}
	d := v - t.first
	t.n, t.sum, t.squares = t.n+1, t.sum+d, t.squares+d*d
}

// isClose is a quick test of whether v is near the sum, or near the mean while a first group of labelled rows may end.
func (t *tally) isClose(v float64, labelled bool) bool {
	const nearMean = 0.01 // in variances
	offSum := v - t.n*t.first - t.sum
	offMean := v - t.first - t.sum/t.n
	return offSum*offSum <= t.n+roundoff*v*v && (v > t.most || v < t.least) ||
		labelled && t.n < celltext.SampleRows && offMean*offMean < nearMean*t.squares/t.n
}

// chance estimates how likely an observation is to come as near to a statistic of the column as v,
// whose last digit is worth step. The density is taken to be Student's, on 3 degrees of freedom.
// It reports whether v is a statistic at all.
func (t *tally) chance(v, step float64, onlySum bool) (p float64, ok bool) {
	mean, variance := t.first+t.sum/t.n, (t.squares-t.sum*t.sum/t.n)/(t.n-1)
	sd := math.Sqrt(variance)
	step = max(step, roundoff*math.Abs(v))
	switch {
	case t.n < fewestSummed:
		return 1, false
	case v == t.least || v == t.most:
		return min(1, max(step/sd, 2*(1+t.ties)/t.n)), !onlySum || sd == 0
	}
	near := func(statistic, slack float64) bool { return math.Abs(v-statistic) <= slack }
	density := func(scale float64) float64 {
		fall := 1 + (v-mean)*(v-mean)/(3*scale*scale)
		return 1 / (scale * fall * fall)
	}
	wide := max(sd, math.Abs(mean)/2) // Far from the mean, a few close values are no guide to the spread.
	slack := step / 2
	if step < 1 {
		slack *= math.Sqrt(t.n) // A sum may have been taken before its terms were rounded.
	}
	others := []float64{t.n, sd, sd * math.Sqrt(1-1/t.n), sd / math.Sqrt(t.n), variance}
	switch {
	case wide == 0:
	case near(t.n*mean, slack):
		return min(1, max(step, 2*math.Abs(v-t.n*mean))*density(wide)), true
	case onlySum:
	case near(mean, step/2) && sd > 0:
		return min(1, step*density(sd)), true
	case slices.ContainsFunc(others, func(statistic float64) bool { return near(statistic, step/2) }):
		return min(1, float64(len(others))*step/wide), true
	}
	return 1, false
}

// plainFraction matches numbers whose mark cannot stand between thousands.
var plainFraction = celltext.Pattern(`^-?\d+[.,](\d{1,2}|\d{4,})$`)

// stepOf returns the worth of the last digit of v. Its cell may show final zeros.
func stepOf(v float64, cell string) float64 {
	written := cmp.Or(plainFraction().FindString(cell), strconv.FormatFloat(v, 'f', -1, 64))
	_, decimals, _ := strings.Cut(strings.Replace(written, ",", ".", 1), ".")
	return math.Pow10(-len(decimals))
}

// A totalsCheck looks for summaries in the blocks of one table of text, in order.
type totalsCheck struct {
	tallies  []tally // of the columns that are read as numbers
	label    int     // the first column that is not data, or -1
	top      string  // the place of the first row, if it is used
	onlyKept bool    // whether to pass over the rows that are not used
}

// checkTotals returns a test of each batch in turn. With a filter, a total may be that of all
// the rows, or of those that are left once the subtotals are gone.
func checkTotals(p *plan) func(*batch) error {
	all, kept := newTotalsCheck(p), newTotalsCheck(p)
	if p.where == nil {
		return all.check
	}
	kept.onlyKept = true
	return func(b *batch) error { return cmp.Or(all.check(b), kept.check(b)) }
}

func newTotalsCheck(p *plan) *totalsCheck {
	columns, seen := p.table.Columns, map[int]bool{}
	c := &totalsCheck{label: slices.IndexFunc(columns, func(c table.Column) bool {
		return c.Kind == table.Text || c.Kind == table.Number && c.Role != table.Data
	})}
	for k, w := range p.wants {
		if columns[w.Column].Kind == table.Number && !w.AsText && !seen[w.Column] && !p.lags(k) {
			c.tallies, seen[w.Column] = append(c.tallies, tally{want: k, column: w.Column}), true
		}
	}
	return c
}

func (c *totalsCheck) check(b *batch) error {
	block, found := &b.block, -1
	for row := 0; row < block.N && len(c.tallies) > 0; row++ {
		if c.onlyKept && !b.keeps(row) {
			continue
		}
		t := &c.tallies[0]
		if t.n == 0 && b.keeps(row) {
			c.top = b.place(row)
		}
		v, last := block.Numbers[t.want][row], block.Last && row >= block.N-table.LastRows
		if (last || t.isClose(v, c.label >= 0)) && c.sumsUp(block, row, last) && b.keeps(row) {
			found = row
			if !last || c.standsOut(block, row) { // If not, it may be the row above the summaries, which matches by luck.
				break
			}
		}
		for j := range c.tallies {
			c.tallies[j].add(block.Numbers[c.tallies[j].want][row])
		}
	}
	switch {
	case found >= 0 && block.Last && block.N-found <= table.LastRows:
		return summaryError(b.place(found), diag.Set("skip-last", strconv.Itoa(block.N-found)))
	case found >= 0:
		return summaryError(b.place(found), whereOption)
	case block.Last && c.top != "" && c.topIsSum():
		return summaryError(c.top, whereOption)
	}
	return nil
}

func summaryError(place string, remedy diag.Setting) error {
	return diag.Errorf("%s could be a summary or an observation: it holds the sum, mean or another statistic of other rows; "+
		"leave such rows out with %v, or fit them with %v", place, remedy, diag.Option("keep-summaries"))
}

// sumsUp reports whether a row, with any summaries that follow it, is too close to statistics of the rows above for luck.
func (c *totalsCheck) sumsUp(b *table.Block, row int, last bool) bool {
	p, ok := c.chance(b, row, false)
	if !ok {
		return false
	}
	next := row + 1
	for ; last && next < b.N; next++ {
		q, ok := c.chance(b, next, false)
		if !ok {
			break
		}
		p *= q
	}
	switch {
	case c.standsOut(b, row):
		return p < oddChance
	case !last || next < b.N: // Observations follow, so it can only be a subtotal.
		p, _ = c.chance(b, row, true)
	case c.label >= 0:
		return p < labelledChance
	}
	return p < bareChance
}

// chance is that of a whole row, in which every number must be a statistic.
func (c *totalsCheck) chance(b *table.Block, row int, onlySum bool) (p float64, ok bool) {
	p = 1
	for _, t := range c.tallies {
		v := b.Numbers[t.want][row]
		if !float.Finite(v) {
			continue
		}
		q, ok := t.chance(v, stepOf(v, b.Cell(row, t.column)), onlySum)
		if !ok || countsOn(b.Numbers[t.want][:row+1]) {
			return 1, false
		}
		if row == 0 || v != b.Numbers[t.want][row-1] || v != t.least && v != t.most { // Sorted data end in ties.
			p *= q
		}
	}
	return p, true
}

// countsOn reports whether the last value goes on counting from those above it. An index from 0 always ends on the number of rows above.
func countsOn(values []float64) bool {
	last := len(values) - 1
	return last >= 2 && values[last] == values[last-1]+1 && values[last] == values[last-2]+2
}

// topIsSum reports whether the first row is the sum of the rest.
func (c *totalsCheck) topIsSum() bool {
	p := 1.0
	for _, rest := range c.tallies {
		rest.n, rest.least, rest.most = rest.n-1, math.NaN(), math.NaN() // The first value added 0 to the sums.
		q, ok := rest.chance(rest.first, stepOf(rest.first, ""), true)
		if !ok {
			return false
		}
		p *= q
	}
	return p < bareChance
}

// standsOut reports whether a row's label is unlike its neighbours: a word below numbers or codes,
// a new word below repeated ones, or one of a new length below equal ones.
func (c *totalsCheck) standsOut(b *table.Block, row int) bool {
	if c.label < 0 || row < fewestSummed {
		return false
	}
	label := b.Cell(row, c.label)
	var above []string
	for i := max(0, row-labelsToMatch); i < row; i++ {
		above = append(above, b.Cell(i, c.label))
	}
	isWord := func(cell string) bool { return !strings.ContainsFunc(cell, unicode.IsDigit) }
	if !isWord(label) || slices.Contains(above, label) || row+1 < b.N && b.Cell(row+1, c.label) == label {
		return false
	}
	equalLengths := row > fewestSummed && !slices.ContainsFunc(above, func(cell string) bool { return len(cell) != len(above[0]) })
	return label == "" || !slices.ContainsFunc(above, isWord) || 2*celltext.CountDistinct(above) <= len(above) || equalLengths && len(label) != len(above[0])
}
