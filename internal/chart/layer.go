package chart

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Layer is one series in a panel. Its Name, if any, goes in the legend.
type Layer struct {
	Kind      Kind
	Name      string
	Color     color.NRGBA
	X, Y      []float64
	Low, High []float64 // the ends of a whisker at each X, for Marks
}

// A Kind is a way of drawing a layer.
type Kind int

// The kinds.
const (
	Line  Kind = iota
	Dots       // many small points
	Marks      // a few large ones
	Bars       // from 0 up to each Y, between edges X
	Rules      // dashed lines across the panel, at each X and each Y
)

// Grey is the colour of whatever is there for reference.
var Grey = color.NRGBA{0x77, 0x77, 0x77, 0xff}

// Pale is the colour of the many lines behind a few that matter.
var Pale = color.NRGBA{0xbb, 0xbb, 0xbb, 0x90}

// Color returns the k-th colour of Okabe and Ito's palette, which the colour-blind can tell apart.
func Color(k int) color.NRGBA {
	palette := [...]color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
		{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x00, 0x00, 0x00, 0xff},
	}
	return palette[k%len(palette)]
}

// Plot implements plot.Plotter.
func (l Layer) Plot(c draw.Canvas, p *plot.Plot) {
	// Points far outside are brought nearer, so that clipping stays accurate.
	place := func(axis *plot.Axis, value float64) float64 { return min(max(axis.Norm(value), -1e3), 1e3) }
	at := func(x, y float64) vg.Point { return vg.Point{X: c.X(place(&p.X, x)), Y: c.Y(place(&p.Y, y))} }
	switch l.Kind {
	case Line:
		runs := [][]vg.Point{nil}
		for k, x := range l.X {
			point := at(x, l.Y[k])
			if exists(point) {
				runs[len(runs)-1] = append(runs[len(runs)-1], point)
			} else {
				runs = append(runs, nil)
			}
		}
		l.stroke(c, runs...)
	case Dots, Marks:
		var points []vg.Point
		for k, x := range l.X {
			if l.Low != nil {
				l.stroke(c, []vg.Point{at(x, l.Low[k]), at(x, l.High[k])})
			}
			point := at(x, l.Y[k])
			if c.Contains(point) {
				points = append(points, point)
			}
		}
		l.mark(c, points)
	case Bars:
		outline := []vg.Point{at(l.X[0], 0)}
		for k, y := range l.Y {
			outline = append(outline, at(l.X[k], y), at(l.X[k+1], y))
		}
		c.FillPolygon(l.faded(0x60), c.ClipPolygonXY(append(outline, at(l.X[len(l.Y)], 0))))
	case Rules:
		for _, x := range l.X {
			l.stroke(c, []vg.Point{at(x, p.Y.Min), at(x, p.Y.Max)})
		}
		for _, y := range l.Y {
			l.stroke(c, []vg.Point{at(p.X.Min, y), at(p.X.Max, y)})
		}
	}
}

func exists(point vg.Point) bool { return !math.IsNaN(float64(point.X + point.Y)) }

func (l Layer) faded(alpha uint8) color.NRGBA {
	l.Color.A = alpha
	return l.Color
}

func (l Layer) stroke(c draw.Canvas, lines ...[]vg.Point) {
	style := draw.LineStyle{Color: l.Color, Width: 1.4}
	if l.Kind == Rules {
		style.Width, style.Dashes = 0.8, []vg.Length{3, 2}
	}
	for _, line := range lines {
		if len(line) > 1 && exists(line[0]) && exists(line[1]) {
			c.StrokeLines(style, c.ClipLinesXY(line)...)
		}
	}
}

func (l Layer) mark(c draw.Canvas, points []vg.Point) {
	if l.Kind == Marks {
		for _, point := range points {
			c.DrawGlyphNoClip(draw.GlyphStyle{Color: l.Color, Radius: 2.6, Shape: draw.CircleGlyph{}}, point)
		}
		return
	}
	// One path of short thick strokes takes a tenth of the bytes of as many circles.
	var path vg.Path
	for _, point := range points {
		path.Move(point.Sub(vg.Point{X: 1}))
		path.Line(point.Add(vg.Point{X: 1}))
	}
	c.SetLineStyle(draw.LineStyle{Color: l.faded(0xa0), Width: 2})
	c.Stroke(path)
}

// swatch draws a sample of the layer for the legend, 16 points wide.
func (l Layer) swatch(c draw.Canvas, left vg.Point) {
	right := left.Add(vg.Point{X: 16})
	switch l.Kind {
	case Line, Rules:
		l.stroke(c, []vg.Point{left, right})
	case Dots, Marks:
		l.Kind = Marks
		l.mark(c, []vg.Point{left.Add(vg.Point{X: 10})})
	case Bars:
		c.StrokeLines(draw.LineStyle{Color: l.faded(0x60), Width: 8}, []vg.Point{left, right})
	}
}
