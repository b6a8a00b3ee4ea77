package functions

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/spatial/r2"

	"msd/lang"
	"msd/stdlib/functions/special"
	"msd/symbolic"
)

var polygon = lang.Function{
	Name: "polygon", Args: []string{"x", "corners"}, Apply: applyPolygon,
	Doc: "The distance from x to the edge of a simple polygon, positive inside it and negative outside. Each row of the constant matrix is a corner.",
}

func applyPolygon(c *lang.Call) (tensor, error) {
	x, shape := c.Args[0], c.Args[1].Shape()
	if !slices.Equal(x.Shape(), []int{2}) {
		return none, c.Errorf(0, "a polygon lies in a plane, so this must be a vector of 2, not %s: pick two entries, as in x[1..2]", lang.Describe(x.Shape()))
	}
	if len(shape) != 2 || shape[1] != 2 {
		return none, c.Errorf(1, "the corners are a matrix with a row of 2 for each, as in [[0, 0], [1, 0], [0, 1]], but this is %s", lang.Describe(shape))
	}
	entries, err := c.Numbers(1)
	if err != nil {
		return none, err
	}
	outline, err := newOutline(entries)
	if err != nil {
		return none, c.Errorf(1, "%w", err)
	}
	return scalar(signedDistance(outline).Of(x.At(symbolic.Position(0)), x.At(symbolic.Position(1))))
}

// signedDistance returns the distance d to an outline. Its gradient n is constant beside an edge.
// Beside a corner, n has the derivative (I - n nᵀ) / d.
func signedDistance(outline special.Outline) *symbolic.Primitive {
	literal := fmt.Sprintf("%#v", outline)[len("special."):]
	digest := sha256.Sum256([]byte(literal))
	var parts [4]*symbolic.Primitive
	for k, name := range []string{"polygon", "polygon_normal1", "polygon_normal2", "polygon_corner"} {
		parts[k] = &symbolic.Primitive{
			Name: fmt.Sprintf("%s_%x", name, digest[:8]), Arity: 2,
			Eval: func(x []float64) float64 { return outline.Nearest(x[0], x[1])[k] },
			Text: name + "(%s, %s)", LaTeX: `\operatorname{` + strings.ReplaceAll(name, "_", `\_`) + `}\left(%s, %s\right)`,
			Go: fmt.Sprintf("%s.Nearest(%%s, %%s)[%d]", literal, k), GoSource: special.OutlineSource(),
		}
	}
	distance, normal, atCorner := parts[0], parts[1:3], parts[3]
	side, index := *distance, newStrips(outline)
	side.Name, side.Eval = "side_of_"+distance.Name, func(x []float64) float64 { return index.side(r2.Vec{X: x[0], Y: x[1]}) }
	distance.SameSign = func(x []expr) expr { return side.Of(x...) }
	distance.Derivative = func(x []expr, j int) expr { return normal[j].Of(x...) }
	for i, n := range normal {
		n.Derivative = func(x []expr, j int) expr {
			across := symbolic.Sub(symbolic.Delta(symbolic.Position(i), symbolic.Position(j)), symbolic.Mul(n.Of(x...), normal[j].Of(x...)))
			return symbolic.Where(atCorner.Of(x...), symbolic.Div(across, distance.Of(x...)), zero)
		}
	}
	return distance
}

// An edge of a polygon starts at the corner in a row, counted from 1.
type edge struct {
	from, to r2.Vec
	row      int
}

// newOutline takes the corners row by row, in either direction. A corner may be repeated at once, or at the end.
func newOutline(entries []float64) (special.Outline, error) {
	n := len(entries) / 2
	corner := func(k int) r2.Vec { return r2.Vec{X: entries[2*(k%n)], Y: entries[2*(k%n)+1]} }
	var edges []edge
	area := 0.0
	for k := range n {
		if corner(k) != corner(k+1) {
			edges = append(edges, edge{corner(k), corner(k + 1), k + 1})
			area += turn(corner(0), corner(k), corner(k+1))
		}
	}
	if a, b, found := crossing(edges); found {
		return nil, fmt.Errorf("the edges that start at corners %d and %d meet, so the polygon is not simple: list the corners in order round its outline", a, b)
	}
	if !(math.Abs(area) > 0) || math.IsInf(area, 0) {
		return nil, errors.New("these corners enclose no finite area: give at least three that are not in one line")
	}
	if area < 0 {
		slices.Reverse(edges)
	}
	var outline special.Outline
	length, last := 0.0, edges[0].from
	for _, s := range append(edges, edges[0]) {
		length += r2.Norm(r2.Sub(s.from, last))
		outline, last = append(outline, [3]float64{s.from.X, s.from.Y, length}), s.from
	}
	return outline, nil
}

// turn is twice the signed area of a triangle, which is positive if it runs anticlockwise.
func turn(a, b, c r2.Vec) float64 { return r2.Cross(r2.Sub(b, a), r2.Sub(c, a)) }

// crossing returns the rows of two edges that meet and are not neighbours. It sweeps from left to right.
func crossing(edges []edge) (a, b int, found bool) {
	n := len(edges)
	order, boxes := make([]int, n), make([]r2.Box, n)
	for k, s := range edges {
		order[k], boxes[k] = k, r2.NewBox(s.from.X, s.from.Y, s.to.X, s.to.Y)
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(boxes[i].Min.X, boxes[j].Min.X) })
	for place, i := range order {
		for _, j := range order[place+1:] {
			if boxes[j].Min.X > boxes[i].Max.X {
				break
			}
			neighbours := (i+1)%n == j || (j+1)%n == i
			overlap := boxes[j].Min.Y <= boxes[i].Max.Y && boxes[i].Min.Y <= boxes[j].Max.Y
			if overlap && !neighbours && edges[i].straddles(edges[j]) && edges[j].straddles(edges[i]) {
				return edges[min(i, j)].row, edges[max(i, j)].row, true
			}
		}
	}
	return 0, 0, false
}

// straddles reports whether s meets the line through the other edge.
func (s edge) straddles(other edge) bool {
	a, b := turn(other.from, other.to, s.from), turn(other.from, other.to, s.to)
	return min(a, b) <= 0 && max(a, b) >= 0
}
