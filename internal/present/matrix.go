package present

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/internal/chart"
	"msd/internal/float"
)

const (
	maxPictures = 6    // of each kind
	maxEdges    = 1000 // beyond which a network is a blot
	maxNodes    = 150  // that all have room for a name
)

// A picturedMatrix is a matrix, or one of an array of them, with the names along its sides.
type picturedMatrix struct {
	name          string
	values        *mat.Dense
	rows, columns []string
}

func (f Fit) matrices() (all []picturedMatrix) {
	for _, q := range f.quantities() {
		shape := q.Estimate.Shape
		if len(shape) < 2 || slices.Min(shape[len(shape)-2:]) < 2 {
			continue
		}
		rows, columns := f.namesAlong(q, len(shape)-2), f.namesAlong(q, len(shape)-1)
		if len(shape) == 2 {
			all = append(all, picturedMatrix{q.Name, q.Estimate.Dense(), rows, columns})
			continue
		}
		for k := range shape[0] {
			all = append(all, picturedMatrix{f.Names.Label(q.Name, shape[:1], k), q.Estimate.Row(k).Dense(), rows, columns})
		}
	}
	return all
}

// symmetric allows for the rounding in a report.
func (m picturedMatrix) symmetric() bool {
	const rounding = 1e-12
	return slices.Equal(m.rows, m.columns) && mat.EqualApprox(m.values, m.values.T(), rounding*m.largest())
}

// largest returns the size of the largest finite entry.
func (m picturedMatrix) largest() (size float64) {
	for r := range m.rows {
		for _, x := range m.values.RawRowView(r) {
			if float.Finite(x) {
				size = max(size, math.Abs(x))
			}
		}
	}
	return size
}

// heatSection shows each matrix as a heat map.
func (f Fit) heatSection() Section {
	s, matrices := Section{Name: "matrix", Title: "Matrices"}, f.matrices()
	if len(matrices) > maxPictures {
		s.notef("Of the %d matrices, %d are drawn.", len(matrices), maxPictures)
	}
	for _, m := range matrices[:min(len(matrices), maxPictures)] {
		if max(len(m.rows), len(m.columns)) > chart.MaxCells {
			s.notef("Each cell of %s shows the largest entry of a block.", m.name)
		}
		s.Figure.Panels = append(s.Figure.Panels, chart.Panel{Title: m.name, Picture: chart.Heat{Values: m.values, Rows: m.rows, Columns: m.columns, Limit: cmp.Or(m.largest(), 1)}})
	}
	return s
}

// networkSection draws each symmetric matrix that has zeros off the diagonal, with an edge for each other entry there.
func (f Fit) networkSection() Section {
	s := Section{Name: "network", Title: "Network"}
	for _, m := range f.matrices() {
		if !m.symmetric() || len(s.Figure.Panels) == maxPictures {
			continue
		}
		edges, pairs := m.edges(), len(m.rows)*(len(m.rows)-1)/2
		if len(edges) == pairs {
			continue
		}
		s.notef("%s joins %d of its %d pairs. The wider an edge, the larger its entry.", m.name, len(edges), pairs)
		if len(edges) > maxEdges {
			s.notef("The largest %d are drawn.", maxEdges)
		}
		network := chart.Network{Names: m.rows, Edges: edges[:min(len(edges), maxEdges)]}
		if len(m.rows) > maxNodes && len(edges) > 0 {
			network = withoutLoneNodes(network)
			s.notef("Only the %d nodes that have such an edge are drawn.", len(network.Names))
		}
		s.Figure.Panels = append(s.Figure.Panels, chart.Panel{Title: m.name, Picture: network, Layers: chart.SignLegend()})
	}
	return s
}

// edges returns the non-zero entries below the diagonal, the largest first.
func (m picturedMatrix) edges() (edges []chart.Edge) {
	for r := range m.rows {
		for c, x := range m.values.RawRowView(r)[:r] {
			if x != 0 && float.Finite(x) {
				edges = append(edges, chart.Edge{From: r, To: c, Weight: x})
			}
		}
	}
	slices.SortStableFunc(edges, func(a, b chart.Edge) int { return cmp.Compare(math.Abs(b.Weight), math.Abs(a.Weight)) })
	return edges
}

func withoutLoneNodes(all chart.Network) (kept chart.Network) {
	places := map[int]int{}
	place := func(node int) int {
		if _, ok := places[node]; !ok {
			places[node], kept.Names = len(places), append(kept.Names, all.Names[node])
		}
		return places[node]
	}
	for _, e := range all.Edges {
		e.From, e.To = place(e.From), place(e.To)
		kept.Edges = append(kept.Edges, e)
	}
	return kept
}
