// Package chart draws grids of small plots with gonum/plot, in one style, as SVG or PNG.
// A Figure is plain numbers until it is written. Points that are not finite are left out.
package chart

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Figure is a grid of panels, filled row by row, under a legend of their named layers.
type Figure struct {
	Panels  []Panel
	Columns int // 0 for up to three
}

// A Panel is one pair of axes.
type Panel struct {
	Title  string
	X, Y   Axis
	Layers []Layer
}

// A Format is a kind of image file.
type Format string

// The formats.
const (
	SVG Format = ".svg"
	PNG Format = ".png"
)

// FormatOf returns the format that a file's name asks for.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if format != SVG && format != PNG {
		return "", fmt.Errorf("cannot tell how to draw %s: end its name in .svg or .png", path)
	}
	return format, nil
}

// Lengths, in points.
const (
	figureWidth  = 720
	legendHeight = 20
)

func (f Figure) grid() (columns, rows int, width, height vg.Length) {
	columns = f.Columns
	if columns == 0 {
		columns = max(min(len(f.Panels), 3), 1)
	}
	rows = (len(f.Panels) + columns - 1) / columns
	panelWidth := min(figureWidth/vg.Length(columns), 480)
	width, height = panelWidth*vg.Length(columns), min(0.8*panelWidth, 240)*vg.Length(rows)
	if len(f.legend()) > 0 {
		height += legendHeight
	}
	return columns, rows, width, height
}

// Write draws the figure.
func (f Figure) Write(w io.Writer, format Format) error {
	if format == SVG {
		_, err := io.WriteString(w, f.SVG())
		return err
	}
	_, _, width, height := f.grid()
	canvas := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(144))
	f.draw(draw.New(canvas))
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
	return err
}

// SVG returns the figure as an svg element, which may be a file or part of a page. Its text is escaped.
func (f Figure) SVG() string {
	_, _, width, height := f.grid()
	canvas, image := vgsvg.New(width, height), &bytes.Buffer{}
	f.draw(draw.New(canvas))
	_, _ = canvas.WriteTo(image) // a buffer takes everything
	_, element, _ := strings.Cut(image.String(), "<svg")
	// Few systems have the font that the text was measured in, but Arial has its widths.
	return "<svg" + strings.ReplaceAll(element, `"font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`,
		`"font-family:Liberation Sans,Arial,sans-serif;`)
}

func (f Figure) draw(c draw.Canvas) {
	c.SetColor(color.White)
	c.Fill(c.Path())
	legend := f.legend()
	if len(legend) > 0 {
		drawLegend(c, legend)
		c = draw.Crop(c, 0, 0, 0, -legendHeight)
	}
	columns, rows, _, _ := f.grid()
	tiles := draw.Tiles{Rows: rows, Cols: columns, PadX: 14, PadY: 10, PadTop: 4, PadBottom: 4, PadLeft: 4, PadRight: 8}
	for k, panel := range f.Panels {
		panel.plot().Draw(tiles.At(c, k%columns, k/columns))
	}
}

// legend returns the first layer with each name.
func (f Figure) legend() (named []Layer) {
	for _, panel := range f.Panels {
		for _, layer := range panel.Layers {
			if layer.Name != "" && !slices.ContainsFunc(named, func(l Layer) bool { return l.Name == layer.Name }) {
				named = append(named, layer)
			}
		}
	}
	return named
}

func drawLegend(c draw.Canvas, layers []Layer) {
	style, at := textStyle(10), vg.Point{X: c.Min.X + 40, Y: c.Max.Y - legendHeight/2}
	style.YAlign = draw.YCenter
	for _, layer := range layers {
		layer.swatch(c, at)
		c.FillText(style, at.Add(vg.Point{X: 20}), printable(layer.Name))
		at.X += 36 + style.Width(printable(layer.Name))
	}
}

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: color.Gray{Y: 0x22}, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

// printable returns a label on one short line, without the characters that XML forbids.
func printable(label string) string {
	const most = 48
	runes := []rune(label)
	if len(runes) > most {
		runes = append(runes[:most-1], '…')
	}
	for k, r := range runes {
		if !unicode.IsGraphic(r) {
			runes[k] = ' '
		}
	}
	return string(runes)
}

func (p Panel) plot() *plot.Plot {
	out := plot.New()
	out.BackgroundColor = nil
	out.Title.Text, out.Title.TextStyle.Font, out.Title.Padding = printable(p.Title), textStyle(10).Font, 4
	var xs, ys []float64
	for _, layer := range p.Layers {
		layer.X, layer.Y, layer.Low, layer.High = p.X.places(layer.X...), p.Y.places(layer.Y...), p.Y.places(layer.Low...), p.Y.places(layer.High...)
		xs, ys = append(xs, layer.X...), slices.Concat(ys, layer.Y, layer.Low, layer.High)
		out.Add(layer)
	}
	p.X.apply(&out.X, xs)
	p.Y.apply(&out.Y, ys)
	return out
}
