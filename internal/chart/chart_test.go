package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image/png"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parse returns the elements and the text of an SVG image.
func parse(t *testing.T, image string) (elements, texts []string) {
	decoder := xml.NewDecoder(strings.NewReader(image))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return elements, texts
		}
		require.NoError(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			elements = append(elements, token.Name.Local)
		case xml.CharData:
			texts = append(texts, string(token))
		}
	}
}

func TestLabelsStayText(t *testing.T) {
	const label = `</text><script>"a" & b</script>`
	layer := Layer{Name: label, X: []float64{0, 1}, Y: []float64{0, 1}}
	elements, texts := parse(t, Figure{Panels: []Panel{{Title: "a\x01b", X: Axis{Label: label}, Layers: []Layer{layer}}}}.SVG())
	assert.NotContains(t, elements, "script")
	assert.Contains(t, texts, label)
	assert.Contains(t, texts, "a b")
}

func TestAnyNumbersCanBeDrawn(t *testing.T) {
	for _, values := range [][]float64{
		{0, 0}, {math.NaN(), math.Inf(1)}, {-math.MaxFloat64, math.MaxFloat64}, {1e-320, 2e-320}, {1e9, math.Nextafter(1e9, 2e9)}, {1e-299, 1e299}, {-1, 2},
	} {
		figure := Figure{}
		for _, log := range []bool{false, true} {
			panel := Panel{X: Axis{Log: log}, Y: Axis{Log: log}}
			for _, kind := range []Kind{Line, Dots, Marks, Rules} {
				panel.Layers = append(panel.Layers, Layer{Kind: kind, X: values, Y: values, Low: values, High: values})
			}
			figure.Panels = append(figure.Panels, panel)
		}
		assert.NotRegexp(t, "NaN|Inf", figure.SVG(), values)
	}
}

func TestTicksTellLargeNumbersApart(t *testing.T) {
	var labels []string
	for _, tick := range (Axis{}).ticks(1e9-0.3, 1e9+1.2) {
		labels = append(labels, tick.Label)
	}
	assert.Equal(t, []string{"1000000000", "1000000000.5", "1000000001"}, labels)
}

func TestPNG(t *testing.T) {
	format, err := FormatOf("a.PNG")
	require.NoError(t, err)
	var file bytes.Buffer
	bars := Layer{Kind: Bars, Color: Color(0), X: []float64{0, 1}, Y: []float64{1}}
	require.NoError(t, Figure{Panels: []Panel{{Y: Axis{High: 1}, Layers: []Layer{bars}}}}.Write(&file, format))
	image, err := png.Decode(&file)
	require.NoError(t, err)
	red, _, blue, _ := image.At(image.Bounds().Dx()/2, image.Bounds().Dy()/2).RGBA()
	assert.Greater(t, blue, red)

	_, err = FormatOf("a.pdf")
	assert.ErrorContains(t, err, ".svg or .png")
}
