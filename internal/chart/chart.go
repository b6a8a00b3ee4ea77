// Package chart draws grids of small plots with gonum/plot, in one style, as SVG or PNG.
// A Figure is plain numbers until it is written. Points that are not finite are left out.
package chart

import (
	"bytes"
	"cmp"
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

// A Panel is one pair of axes, or else a Picture, whose Layers are only for the legend.
type Panel struct {
	Title   string
	X, Y    Axis
	Layers  []Layer
	Picture Picture
}

// A Picture is a Heat or a Network. It takes the whole width of a figure, and the height that it needs.
type Picture interface {
	height(width vg.Length) vg.Length
	draw(c draw.Canvas)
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
	legendHeight = 20 // of one line
	titleHeight  = 22
	maxPicture   = 520 // without its names
)

// grid returns the number of columns, the width, and the height of each row of panels.
func (f Figure) grid() (columns int, width vg.Length, heights []vg.Length) {
	if len(f.Panels) > 0 && f.Panels[0].Picture != nil {
		for _, panel := range f.Panels {
			heights = append(heights, titleHeight+panel.Picture.height(figureWidth))
		}
		return 1, figureWidth, heights
	}
	columns = cmp.Or(f.Columns, max(min(len(f.Panels), 3), 1))
	rows := (len(f.Panels) + columns - 1) / columns
	panelWidth := min(figureWidth/vg.Length(columns), 480)
	return columns, panelWidth * vg.Length(columns), slices.Repeat([]vg.Length{min(0.8*panelWidth, 240)}, rows)
}

func (f Figure) size() (width, height vg.Length) {
	_, width, heights := f.grid()
	_, height = f.legendPlaces(width)
	for _, row := range heights {
		height += row
	}
	return width, height
}

// Write draws the figure.
func (f Figure) Write(w io.Writer, format Format) error {
	if format == SVG {
		_, err := io.WriteString(w, f.SVG())
		return err
	}
	width, height := f.size()
	canvas := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(144))
	f.draw(draw.New(canvas))
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
	return err
}

// SVG returns the figure as an svg element, which may be a file or part of a page. Its text is escaped.
func (f Figure) SVG() string {
	width, height := f.size()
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
	c = f.drawLegend(c)
	columns, _, heights := f.grid()
	tiles := draw.Tiles{Rows: len(heights), Cols: columns, PadX: 14, PadY: 10, PadTop: 4, PadBottom: 4, PadLeft: 4, PadRight: 8}
	for k, panel := range f.Panels {
		if panel.Picture == nil {
			panel.plot().Draw(tiles.At(c, k%columns, k/columns))
			continue
		}
		title := textStyle(11)
		title.XAlign, title.YAlign = draw.XCenter, draw.YCenter
		c.FillText(title, vg.Point{X: c.Center().X, Y: c.Max.Y - titleHeight/2}, printable(panel.Title))
		panel.Picture.draw(draw.Crop(c, 0, 0, c.Size().Y-heights[k], -titleHeight))
		c = draw.Crop(c, 0, 0, 0, -heights[k])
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

// legendPlaces returns where each entry of the legend begins, from the top left corner, and the height of all its lines.
func (f Figure) legendPlaces(width vg.Length) (places []vg.Point, height vg.Length) {
	const margin, beside = 40, 36 // before a line, and round a name
	x := width
	for _, layer := range f.legend() {
		length := beside + textStyle(10).Width(printable(layer.Name))
		if x+length > width {
			x, height = margin, height+legendHeight
		}
		places = append(places, vg.Point{X: x, Y: legendHeight/2 - height})
		x += length
	}
	return places, height
}

// drawLegend returns what is left of the canvas.
func (f Figure) drawLegend(c draw.Canvas) draw.Canvas {
	style := textStyle(10)
	style.YAlign = draw.YCenter
	places, height := f.legendPlaces(c.Size().X)
	for k, layer := range f.legend() {
		at := places[k].Add(vg.Point{X: c.Min.X, Y: c.Max.Y})
		layer.swatch(c, at)
		c.FillText(style, at.Add(vg.Point{X: 20}), printable(layer.Name))
	}
	return draw.Crop(c, 0, 0, 0, -height)
}

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: color.Gray{Y: 0x22}, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

const maxLabel = 48 // characters

func printable(label string) string { return shortened(label, maxLabel) }

// shortened returns a label on one line, without the characters that XML forbids. A long one loses its middle, since names often differ only at one end.
func shortened(label string, most int) string {
	runes := []rune(label)
	if len(runes) > most {
		runes = slices.Concat(runes[:most/2], []rune{'…'}, runes[len(runes)-most/2+1:])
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
