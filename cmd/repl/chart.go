package repl

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/internal/float"
	"msd/runtime/view"
)

const (
	chartRows  = 14
	bar        = '░'
	blankDots  = '\u2800' // the braille pattern with no dot, which comes after a space and a bar; each of its low 8 bits adds one
	dotsAcross = 2        // in one character
	dotsDown   = 4
)

// dotBits holds the bit of each dot of a braille character, by row and column.
var dotBits = [dotsDown][dotsAcross]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}

// A chart is a curve, in braille dots, over the bars of a histogram if there is one.
type chart struct {
	title string
	curve view.Curve
	bars  view.Histogram
	mark  *float64 // a place to mark on the horizontal axis
}

// A span is the range of an axis.
type span struct{ low, high float64 }

// spanOf returns the range of the finite values. It is never empty.
func spanOf(values []float64) span {
	values = slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return !float.Finite(x) })
	if len(values) == 0 {
		return span{0, 1}
	}
	s := span{slices.Min(values), slices.Max(values)}
	if s.low == s.high {
		pad := max(1, math.Abs(s.low)/2)
		return span{s.low - pad, s.high + pad}
	}
	return s
}

// step returns which of n equal steps holds x, or the nearest.
func (s span) step(x float64, n int) int {
	return int(min(max((x-s.low)/(s.high-s.low)*float64(n), 0), float64(n-1)))
}

// label writes x to about a thousandth of the span.
func (s span) label(x float64) string {
	unit := math.Pow(10, math.Floor(math.Log10(s.high-s.low))-2)
	return strconv.FormatFloat(math.Round(x/unit)*unit+0, 'g', 13, 64) // adding 0 turns -0 into 0
}

// draw returns the chart, with so many characters across its plot.
func (c chart) draw(columns int) string {
	x, y := spanOf(c.curve.X), spanOf(c.curve.Y)
	cells := make([][]rune, chartRows) // from the bottom up
	for row := range cells {
		cells[row] = slices.Repeat([]rune{' '}, columns)
	}
	heights := c.bars.Heights
	if heights != nil {
		// A density that blows up must not flatten the data.
		x, y = spanOf(c.bars.Edges), span{0, min(max(y.high, slices.Max(heights)), 2*slices.Max(heights))}
		for column := range columns {
			height := heights[(2*column+1)*len(heights)/(2*columns)]
			for row := range int(math.Round(height / y.high * chartRows)) {
				cells[row][column] = bar
			}
		}
	}
	c.trace(cells, x, y)

	width := max(len(y.label(y.low)), len(y.label(y.high)))
	lines := []string{c.title}
	for row, line := range slices.Backward(cells) {
		label, tick := "", "│"
		switch row {
		case 0:
			label, tick = y.label(y.low), "┤"
		case chartRows - 1:
			label, tick = y.label(y.high), "┤"
		}
		lines = append(lines, strings.TrimRight(fmt.Sprintf("%*s %s%s", width, label, tick, string(line)), " "))
	}
	axis := slices.Repeat([]rune{'─'}, columns)
	if c.mark != nil && x.low <= *c.mark && *c.mark <= x.high {
		axis[x.step(*c.mark, columns)] = '┴'
	}
	left, middle, right := x.label(x.low), x.label((x.low+x.high)/2), x.label(x.high)
	half := (columns + len(middle)) / 2
	lines = append(lines, fmt.Sprintf("%*s └%s", width, "", string(axis)),
		fmt.Sprintf("%*s  %s %*s %*s", width, "", left, max(half-len(left)-1, 0), middle, max(columns-half-1, 0), right))
	return strings.Join(lines, "\n") + "\n"
}

// trace joins the curve's points, leaving a gap where one is not finite.
func (c chart) trace(cells [][]rune, x, y span) {
	across, up := dotsAcross*len(cells[0]), dotsDown*len(cells)
	for k, value := range c.curve.Y {
		if !float.Finite(value) {
			continue
		}
		from := k
		if k > 0 && float.Finite(c.curve.Y[k-1]) {
			from--
		}
		i0, j0 := x.step(c.curve.X[from], across), y.step(c.curve.Y[from], up)
		di, dj := x.step(c.curve.X[k], across)-i0, y.step(value, up)-j0
		steps := max(di, dj, -dj, 1)
		for step := range steps + 1 {
			share := float64(step) / float64(steps)
			i, j := i0+int(math.Round(share*float64(di))), j0+int(math.Round(share*float64(dj)))
			cell := &cells[j/dotsDown][i/dotsAcross]
			*cell = max(*cell, blankDots) | dotBits[dotsDown-1-j%dotsDown][i%dotsAcross]
		}
	}
}
