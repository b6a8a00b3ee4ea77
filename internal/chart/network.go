package chart

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// maxUpright is the most nodes whose names need not be turned to make room.
const maxUpright = 24

// A Network shows named nodes round a circle, where no name can hide another. An edge is the wider the larger its weight is.
type Network struct {
	Names []string
	Edges []Edge
}

// An Edge joins two nodes, by their places in Names.
type Edge struct {
	From, To int
	Weight   float64
}

// SignLegend returns the layers that explain the colours of edges.
func SignLegend() []Layer {
	return []Layer{{Name: "positive entry", Color: signColor(1)}, {Name: "negative entry", Color: signColor(-1)}}
}

// order returns each node's place on the circle. A depth-first walk along the earlier edges keeps neighbours near each other.
func (n Network) order() []int {
	neighbours := make([][]int, len(n.Names))
	for _, e := range n.Edges {
		neighbours[e.From], neighbours[e.To] = append(neighbours[e.From], e.To), append(neighbours[e.To], e.From)
	}
	places, next := slices.Repeat([]int{-1}, len(n.Names)), 0
	var visit func(node int)
	visit = func(node int) {
		if places[node] >= 0 {
			return
		}
		places[node] = next
		next++
		for _, other := range neighbours[node] {
			visit(other)
		}
	}
	for node := range n.Names {
		visit(node)
	}
	return places
}

// radius gives each node room, as far as the width allows.
func (n Network) radius(width vg.Length) vg.Length {
	const least, perNode = 70, 11 // points
	return min(max(least, perNode*vg.Length(len(n.Names))), maxPicture/2, width/2-widest(n.Names)-3*namePadding)
}

func (n Network) height(width vg.Length) vg.Length {
	margin := vg.Length(2 * nameSize)
	if len(n.Names) > maxUpright {
		margin = widest(n.Names)
	}
	return 2 * (n.radius(width) + margin + 2*namePadding)
}

func (n Network) draw(c draw.Canvas) {
	const thinnest, thickest = 0.6, 4.5 // points
	places, radius := n.order(), n.radius(c.Size().X)
	angle := func(node int) float64 { return math.Pi/2 - 2*math.Pi*float64(places[node])/float64(len(places)) }
	at := func(node int, distance vg.Length) vg.Point {
		sin, cos := math.Sincos(angle(node))
		return c.Center().Add(vg.Point{X: distance * vg.Length(cos), Y: distance * vg.Length(sin)})
	}
	largest := 0.0
	for _, e := range n.Edges {
		largest = max(largest, math.Abs(e.Weight))
	}
	spacing := 2 * math.Pi * radius / vg.Length(len(places))
	dot := min(5, spacing/4)
	for _, e := range n.Edges {
		// An edge bows inwards, so that it passes through no other node.
		from, to := at(e.From, radius), at(e.To, radius)
		chord := vg.Length(math.Hypot(float64(to.X-from.X), float64(to.Y-from.Y)))
		inwards := c.Center().Sub(from.Add(to).Scale(0.5))
		var path vg.Path
		path.Move(from)
		path.QuadTo(from.Add(to).Scale(0.5).Add(inwards.Scale(min(chord/radius/2, 1))), to)
		width := thinnest + (min(thickest, dot)-thinnest)*vg.Length(emphasis(e.Weight, largest))
		c.SetLineStyle(draw.LineStyle{Color: Layer{Color: signColor(e.Weight)}.faded(0xd0), Width: max(width, thinnest)})
		c.Stroke(path)
	}
	for node, name := range n.Names {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: Color(6), Radius: dot, Shape: draw.CircleGlyph{}}, at(node, radius))
		style := nameStyle(draw.XLeft, angle(node))
		if 2*places[node] > len(places) {
			style = nameStyle(draw.XRight, angle(node)+math.Pi)
		}
		if len(places) <= maxUpright {
			style.Rotation = 0
		}
		if len(places) <= maxUpright && 2*places[node]%len(places) == 0 { // at the top or the bottom
			style.XAlign = draw.XCenter
		}
		if places[node]%everyNth(spacing) == 0 {
			c.FillText(style, at(node, radius+dot+1.5*namePadding), shortName(name))
		}
	}
}
