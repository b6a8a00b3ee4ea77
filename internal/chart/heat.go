package chart

import (
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// MaxCells is the most along a side of a Heat, beyond which neighbours share one.
const MaxCells = 100

const (
	shades       = 12  // of each sign, which the eye can just tell apart
	maxCell      = 44  // points
	numberedCell = 34  // points, which a number needs
	dark         = 0.8 // the emphasis beyond which a number is written in white
	keyWidth     = 64  // points, for the scale of colours and its numbers
)

// A Heat shows a matrix as coloured cells: white for 0, and darkest at ±Limit. An entry that is not a number is left white.
type Heat struct {
	Values        *mat.Dense
	Rows, Columns []string
	Limit         float64
}

// signColor returns the colour of a positive or a negative number.
func signColor(x float64) color.NRGBA {
	if x < 0 {
		return Color(0)
	}
	return Color(1)
}

// emphasis returns the share of the full colour or width that a number gets. The root keeps one large number from hiding the rest.
func emphasis(x, limit float64) float64 { return math.Sqrt(min(math.Abs(x)/limit, 1)) }

// shade returns one of the levels from -shades to shades. Only 0 has the level 0.
func (h Heat) shade(x float64) int {
	if x == 0 || math.IsNaN(x) {
		return 0
	}
	return int(math.Copysign(math.Ceil(shades*emphasis(x, h.Limit)), x))
}

func shadeColor(level int) color.NRGBA {
	full, share := signColor(float64(level)), math.Abs(float64(level))/shades
	mix := func(channel uint8) uint8 { return uint8(0xff - share*float64(0xff-channel)) }
	return color.NRGBA{mix(full.R), mix(full.G), mix(full.B), 0xff}
}

// pooled returns the largest entry, by size, of each block, with the rows and the columns in one block.
func (h Heat) pooled() (cells *mat.Dense, down, across int) {
	rows, columns := h.Values.Dims()
	down, across = (rows-1)/MaxCells+1, (columns-1)/MaxCells+1
	cells = mat.NewDense((rows-1)/down+1, (columns-1)/across+1, nil)
	for r := range rows {
		for c, x := range h.Values.RawRowView(r) {
			if math.Abs(x) > math.Abs(cells.At(r/down, c/across)) {
				cells.Set(r/down, c/across, x)
			}
		}
	}
	return cells, down, across
}

// cell returns the size of one, on a canvas of the given width. It is square unless the matrix is far from that.
func (h Heat) cell(width vg.Length, rows, columns int) vg.Point {
	const least = 14 // points, which a name needs
	room := min(width-widest(h.Rows)-keyWidth-2*namePadding, maxPicture)
	side := min(room/vg.Length(max(rows, columns)), maxCell)
	return vg.Point{X: max(side, min(least, room/vg.Length(columns))), Y: max(side, min(least, room/vg.Length(rows)))}
}

func (h Heat) height(width vg.Length) vg.Length {
	cells, _, _ := h.pooled()
	rows, columns := cells.Dims()
	return max(h.cell(width, rows, columns).Y*vg.Length(rows), leastKeyHeight) + widest(h.Columns) + 2*namePadding
}

func (h Heat) draw(c draw.Canvas) {
	cells, down, across := h.pooled()
	rows, columns := cells.Dims()
	cell, left := h.cell(c.Size().X, rows, columns), widest(h.Rows)+namePadding
	size := vg.Point{X: cell.X * vg.Length(columns), Y: cell.Y * vg.Length(rows)}
	corner := vg.Point{X: c.Min.X + left + (c.Size().X-left-size.X-keyWidth)/2, Y: c.Max.Y - namePadding}
	at := func(row, column float64) vg.Point {
		return corner.Add(vg.Point{X: cell.X * vg.Length(column), Y: -cell.Y * vg.Length(row)})
	}
	// One path of thick strokes for each shade takes far fewer bytes than a rectangle for each cell.
	var paths [2*shades + 1]vg.Path
	for r := range rows {
		for k, x := range cells.RawRowView(r) {
			path := &paths[shades+h.shade(x)]
			path.Move(at(float64(r)+0.5, float64(k)))
			path.Line(at(float64(r)+0.5, float64(k+1)))
		}
	}
	for k, path := range paths {
		if k != shades && path != nil {
			c.SetLineStyle(draw.LineStyle{Color: shadeColor(k - shades), Width: cell.Y})
			c.Stroke(path)
		}
	}
	for r := 0; r < rows && cell.X >= numberedCell && down == 1; r++ {
		for k, x := range cells.RawRowView(r) {
			style := nameStyle(draw.XCenter, 0)
			if emphasis(x, h.Limit) > dark {
				style.Color = color.White
			}
			if x != 0 {
				c.FillText(style, at(float64(r)+0.5, float64(k)+0.5), twoDigits(x))
			}
		}
	}
	c.SetLineStyle(draw.LineStyle{Color: Grey, Width: 0.5})
	c.Stroke(vg.Rectangle{Min: at(float64(rows), 0), Max: at(0, float64(columns))}.Path())

	style := nameStyle(draw.XRight, 0)
	for r := 0; r < rows; r += everyNth(cell.Y) {
		c.FillText(style, at(float64(r)+0.5, 0).Sub(vg.Point{X: namePadding}), shortName(h.Rows[r*down]))
	}
	style, below := nameStyle(draw.XRight, math.Pi/2), vg.Point{Y: namePadding}
	if widest(h.Columns) < cell.X {
		style, below = nameStyle(draw.XCenter, 0), vg.Point{Y: 2 * namePadding}
	}
	for k := 0; k < columns; k += everyNth(cell.X) {
		c.FillText(style, at(float64(rows), float64(k)+0.5).Sub(below), shortName(h.Columns[k*across]))
	}
	h.drawKey(c, at(0, float64(columns)).Add(vg.Point{X: 3 * namePadding}), min(max(size.Y, leastKeyHeight), 2*leastKeyHeight))
}

// twoDigits writes 120 in full, where a format of two digits would write 1.2e+02.
func twoDigits(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'g', 5, 64)
}

// everyNth returns the step between the cells that get a name, so that names do not touch.
func everyNth(cell vg.Length) int { return int(math.Ceil(float64(nameSize / cell))) }

const leastKeyHeight = 100 // points

// drawKey draws the scale of colours, down from its top left corner.
func (h Heat) drawKey(c draw.Canvas, corner vg.Point, height vg.Length) {
	const width = 10
	step := height / (2*shades + 1)
	for level := shades; level >= -shades; level-- {
		middle := corner.Sub(vg.Point{Y: step * (vg.Length(shades-level) + 0.5)})
		c.StrokeLines(draw.LineStyle{Color: shadeColor(level), Width: step}, []vg.Point{middle, middle.Add(vg.Point{X: width})})
		if level%(shades/2) == 0 {
			share := float64(level) / shades
			c.FillText(nameStyle(draw.XLeft, 0), middle.Add(vg.Point{X: width + namePadding}), strconv.FormatFloat(h.Limit*share*math.Abs(share), 'g', 3, 64))
		}
	}
}

// The names of rows, columns and nodes.
const (
	nameSize    = 9 // points
	namePadding = 5 // points
	maxName     = 24
)

func nameStyle(align text.XAlignment, rotation float64) text.Style {
	style := textStyle(nameSize)
	style.XAlign, style.YAlign, style.Rotation = align, draw.YCenter, rotation
	return style
}

func shortName(name string) string { return shortened(name, maxName) }

func widest(names []string) (width vg.Length) {
	style := textStyle(nameSize)
	for _, name := range names {
		width = max(width, style.Width(shortName(name)))
	}
	return max(width, 2*nameSize)
}
