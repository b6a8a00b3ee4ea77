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
// row shows in its numbers: each is the sum, mean, count or deviation of the column above it, to
// the digits that are written. Coarse numbers also agree by luck, so the chance of that is
// estimated, and reading stops only if it is small. Among the last rows any statistic is looked
// for; higher up, only a sum, which finds the first of any subtotals.
const (
	leastChance   = 1e-4 // about the share of honest tables that may be stopped
	oddLabel      = 3e-3 // the weight of a label that is unlike those above it
	fewestSummed  = 3    // rows; with fewer there is no spread to judge by
	labelsToMatch = 30   // how many of those above it a label is compared with
	roundoff      = 1e-9 // relative, for statistics that are written in full
)

// A tally holds the moments of a column so far, about its first value.
type tally struct{ n, first, sum, squares, least, most float64 }

func (t *tally) add(v float64) {
	if !float.Finite(v) {
		return
	}
	if t.n == 0 {
		t.first, t.least, t.most = v, v, v
	}
	d := v - t.first
	t.n, t.sum, t.squares = t.n+1, t.sum+d, t.squares+d*d
	if v < t.least {
		t.least = v
	} else if v > t.most {
		t.most = v
	}
}

func (t *tally) total() float64 { return t.n*t.first + t.sum }

// chance estimates how likely an observation is to come as near to a statistic of the column as v,
// whose last digit is worth step. The density is taken to fall off as Cauchy's does. It reports
// whether v is a statistic at all.
func (t *tally) chance(v, step float64, onlySum bool) (p float64, ok bool) {
	if v == t.least || v == t.most {
		return 1, true
	}
	mean, variance := t.total()/t.n, (t.squares-t.sum*t.sum/t.n)/(t.n-1)
	sd := math.Sqrt(variance)
	statistics := []float64{t.total(), mean, t.n, sd, sd * math.Sqrt(1-1/t.n), sd / math.Sqrt(t.n), variance}
	if onlySum {
		statistics = statistics[:1]
	}
	slack := step * math.Sqrt(t.n) / 2 // A sum may have been taken before its terms were rounded.
	for _, statistic := range statistics {
		miss := math.Abs(v - statistic)
		if miss <= slack+roundoff*math.Abs(v) && t.n >= fewestSummed {
			return min(1, max(step, 2*miss)*sd/(variance+(v-mean)*(v-mean))), true
		}
		slack = step / 2
	}
	return 1, false
}

// plainFraction matches numbers whose mark cannot stand between thousands.
var plainFraction = celltext.Pattern(`^-?\d+[.,](\d{1,2}|\d{4,})$`)

// stepOf returns the worth of a number's last digit.
func stepOf(written string) float64 {
	_, decimals, _ := strings.Cut(strings.Replace(written, ",", ".", 1), ".")
	return math.Pow10(-len(decimals))
}

// A totalsCheck looks for summaries in the blocks of one table, in order.
type totalsCheck struct {
	wants   []int // those that are read as numbers
	columns []int
	tallies []tally
}

func newTotalsCheck(p *plan) *totalsCheck {
	c, seen := &totalsCheck{}, map[int]bool{}
	for k, w := range p.wants {
		if p.table.Columns[w.Column].Kind == table.Number && !w.AsText && !seen[w.Column] {
			c.wants, c.columns, seen[w.Column] = append(c.wants, k), append(c.columns, w.Column), true
		}
	}
	c.tallies = make([]tally, len(c.wants))
	return c
}

func (c *totalsCheck) check(b *batch) error {
	block, found := &b.block, -1
	for row := 0; row < block.N && len(c.wants) > 0; row++ {
		last := block.Last && row >= block.N-table.LastRows
		v, t := block.Numbers[c.wants[0]][row], &c.tallies[0]
		if (last || v > t.most || v < t.least) && c.sumsUp(b, row, last) {
			if b.keeps(row) {
				found = row
			}
			// The row above a block of summaries may match by luck, so a later start is preferred.
			if found >= 0 && (!last || isOddlyLabelled(b, row)) {
				break
			}
		}
		for j, k := range c.wants {
			c.tallies[j].add(block.Numbers[k][row])
		}
	}
	if found < 0 {
		return nil
	}
	remedy := diag.Errorf("%v", whereOption)
	if block.Last && block.N-found <= table.LastRows {
		remedy = diag.Errorf("%v", diag.Set("skip-last", strconv.Itoa(block.N-found)))
	}
	return diag.Errorf("%s could be a summary or an observation: it holds the sum, mean or another statistic of the rows above; "+
		"leave such rows out with %w, or fit them with %v", b.place(found), remedy, diag.Option("keep-summaries"))
}

// sumsUp reports whether a row, with those that follow it among the last, is too close to statistics of the rows above for luck.
func (c *totalsCheck) sumsUp(b *batch, row int, last bool) bool {
	p, ok := c.chance(&b.block, row, !last)
	if !ok {
		return false
	}
	for next := row + 1; last && next < b.block.N; next++ {
		q, ok := c.chance(&b.block, next, false)
		if !ok && !isOddlyLabelled(b, row) {
			p, _ = c.chance(&b.block, row, true) // Observations follow, so it can only be a subtotal.
		}
		if !ok {
			break
		}
		p *= q
	}
	return p < leastChance || p*oddLabel < leastChance && isOddlyLabelled(b, row)
}

// chance is that of a whole row, in which every number must be a statistic.
func (c *totalsCheck) chance(b *table.Block, row int, onlySum bool) (p float64, ok bool) {
	p = 1
	for j, k := range c.wants {
		v, t := b.Numbers[k][row], &c.tallies[j]
		if !float.Finite(v) {
			continue
		}
		written := cmp.Or(plainFraction().FindString(b.Cell(row, c.columns[j])), strconv.FormatFloat(v, 'f', -1, 64))
		q, ok := t.chance(v, stepOf(written), onlySum)
		if !ok {
			return 1, false
		}
		p *= q
	}
	return p, true
}

// isOddlyLabelled reports whether a row's first cell that is not data is unlike those above: a word
// below numbers or codes, a new word below repeated ones, or of a new length below equal ones.
func isOddlyLabelled(b *batch, row int) bool {
	column := slices.IndexFunc(b.plan.table.Columns, func(c table.Column) bool {
		return c.Kind == table.Text || c.Kind == table.Number && c.Role != table.Data
	})
	if column < 0 || row < fewestSummed {
		return false
	}
	label := b.block.Cell(row, column)
	var above []string
	for i := max(0, row-labelsToMatch); i < row; i++ {
		above = append(above, b.block.Cell(i, column))
	}
	hasDigit := func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }
	byLength := func(a, b string) int { return cmp.Compare(len(a), len(b)) }
	equalLengths := len(slices.MinFunc(above, byLength)) == len(slices.MaxFunc(above, byLength))
	return !hasDigit(label) && !slices.Contains(above, label) &&
		(label == "" || hasDigit(above[0]) || 2*celltext.CountDistinct(above) <= len(above) || equalLengths && len(label) != len(above[0]))
}
