package validity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A ground is the domain as the checks explore it: a few points near the data, and a unit for each coordinate.
type ground struct {
	x     *symbolic.Var
	space lang.Space
	chart lang.Chart
	u     *symbolic.Var // the chart's coordinates
	point *symbolic.Evaluator

	rows  objective.Sample // a small subsample
	units []float64        // the spread of each coordinate of x, but never 0
	reach float64          // how many strides from a base the search goes
	bases []*base
}

// A base is a point in general position near a row of the data, with that row's covariates.
type base struct {
	u, x    []float64
	strides []float64 // the unit of each coordinate of u
	units   []float64 // and of x
	given   symbolic.Values
	line    [][]float64 // see ground.line
	seed    uint64
}

const (
	baseCount = 6
	flat      = 1e18 // the reach on the real line
)

func newGround(p *objective.Problem) *ground {
	data := p.Model.Data
	d := data.Size()
	g := &ground{
		x: data.Var, space: data.Space, chart: data.Space.Coordinates(),
		u:     &symbolic.Var{Name: "chart coordinates", Shape: data.Shape, Role: symbolic.Row},
		rows:  p.Sample.Subsample(fits(1024, d, 16, 128), 1),
		units: slices.Repeat([]float64{1}, d),
	}
	g.point = symbolic.NewEvaluator(g.chart.Point(g.u.Tensor()))
	for k, column := range g.rows.Columns[data.Name] {
		if g.rows.N > 0 {
			g.units[k] = cmp.Or(spread(column), math.Abs(column[0]), 1)
		}
	}
	// Near a face other than 0 the digits run out, and with them the meaning of a sign.
	limit, strides := math.Inf(1), slices.Repeat([]float64{1}, d)
	switch faces := len(g.ends()); {
	case g.space.Chart != nil && faces == 0:
		g.reach = 100
	case g.space.Chart != nil:
		limit, g.reach = 6, 9
	case faces == 2:
		limit, g.reach = 6, 22
	case faces == 1:
		g.reach = 45
	case g.space.Period != 0:
		g.reach = g.space.Period
	default:
		strides, g.reach = g.units, flat
	}
	for k := range baseCount {
		g.bases = append(g.bases, g.newBase(p.Model.Given, k, limit, strides))
	}
	return g
}

// spread is the MAD, or the standard deviation if most values are tied.
func spread(column []float64) float64 {
	if len(column) < 2 {
		return 0
	}
	if mad := stats.MAD(column, nil); mad > 0 {
		return mad
	}
	return stats.SD(column, nil)
}

// newBase makes the k-th base, with coordinates no larger than limit.
func (g *ground) newBase(given []lang.Variable, k int, limit float64, strides []float64) *base {
	b := &base{u: make([]float64, g.x.Size()), strides: strides, units: g.units, given: symbolic.Values{}, seed: uint64(k)}
	row := g.rows.N * k / baseCount
	if len(given) > 0 && k > 0 && g.rows.N > 0 { // extreme covariates switch on what typical ones may leave off
		columns := g.rows.Columns[given[k%len(given)].Name]
		column := columns[len(columns)-1-(k-1)/2%len(columns)]
		if row = floats.MaxIdx(column); k%2 == 0 {
			row = floats.MinIdx(column)
		}
	}
	for _, v := range given {
		if b.given[v.Name] = slices.Repeat([]float64{min(max(0.5, v.Space.Low), v.Space.High)}, v.Size()); g.rows.N > 0 {
			readRow(b.given[v.Name], g.rows.Columns[v.Name], row)
		}
	}
	if g.rows.N > 0 {
		g.chart.Free(b.u, readRow(make([]float64, len(b.u)), g.rows.Columns[g.x.Name], row))
	}
	random := rand.New(rand.NewPCG(b.seed, 1))
	for i, u := range b.u {
		if !float.Finite(u) {
			u = math.Log(g.units[i])
		}
		b.u[i] = min(max(u, -limit), limit) + 0.1*strides[i]*signed(random)
	}
	b.x = g.at(b.u)
	return b
}

// searchBases returns the bases to search from. If the data are large numbers, one more lies
// near the origin, where the small numbers written in a formula put their breaks.
func (g *ground) searchBases() []*base {
	bases, first := g.bases, g.bases[0]
	if len(first.x) == 1 && len(first.given) == 0 {
		bases = bases[:1]
	}
	if max(floats.Norm(first.x, math.Inf(1)), slices.Max(g.units)) < 100 || len(g.ends()) == 2 {
		return bases
	}
	ones := slices.Repeat([]float64{1}, len(first.x))
	origin := &base{u: generic(len(ones)), strides: ones, units: ones, given: first.given}
	origin.x = g.at(origin.u)
	return slices.Insert(slices.Clone(bases), 1, origin)
}

// at returns x(u).
func (g *ground) at(u []float64) []float64 {
	return slices.Clone(g.point.Run(symbolic.Values{g.u.Name: u})[0])
}

// ends returns the finite ones of Low and High.
func (g *ground) ends() []float64 {
	return slices.DeleteFunc([]float64{g.space.Low, g.space.High}, func(x float64) bool { return !float.Finite(x) })
}

func (g *ground) inside(x []float64) bool {
	return !slices.ContainsFunc(x, func(x float64) bool { return !(g.space.Low < x && x < g.space.High) })
}

// move returns x + t · direction, brought back onto a curved space.
func (g *ground) move(x []float64, t float64, direction []float64) []float64 {
	return g.retract(floats.AddScaledTo(make([]float64, len(x)), x, t, direction))
}

func (g *ground) retract(x []float64) []float64 {
	if g.space.Chart == nil {
		return x
	}
	u := make([]float64, len(x))
	g.chart.Free(u, x)
	return g.at(u)
}

// distances are those of a line's points from its base, in strides.
var distances = [...]float64{0.25, 0.5, 1, 1.5, 2, 3, 4.5, 6.2, 9, 14, 22, 45, 100, 300, 1e3, 1e4, 1e5, 1e6, 1e8, 1e10, 1e12, 1e15, flat}

// line returns points along a line through b that crosses the whole domain. The middle one is b's own.
// Those that rounding puts on the boundary are nil.
func (g *ground) line(b *base) [][]float64 {
	if b.line != nil {
		return b.line
	}
	random, direction := rand.New(rand.NewPCG(b.seed, 2)), make([]float64, len(b.u))
	for k := range direction {
		if direction[k] = signed(random) * b.strides[k]; b.seed%2 == 0 { // into the corners that mixed signs never reach
			direction[k] = math.Abs(direction[k])
		}
	}
	count, u := 0, make([]float64, len(b.u))
	for count < len(distances) && distances[count] <= g.reach {
		count++
	}
	b.line = make([][]float64, 2*count+1)
	b.line[count] = b.x
	for k, t := range distances[:count] {
		for _, side := range []int{-1, 1} {
			if x := g.at(floats.AddScaledTo(u, b.u, float64(side)*t, direction)); g.inside(x) {
				b.line[count+side*(k+1)] = x
			}
		}
	}
	return b.line
}

// lengths returns, for each coordinate of x, a distance over which a formula is expected to change:
// the data's spread, more far from the base, and less near the boundary.
func (g *ground) lengths(b *base, x []float64) []float64 {
	lengths := make([]float64, len(x))
	for k := range x {
		lengths[k] = min(max(b.units[k], 1e-3*math.Abs(x[k]-b.x[k])), x[k]-g.space.Low, g.space.High-x[k])
	}
	return lengths
}

const epsilon = 0x1p-52

// resolution returns the least fraction of the lengths by which x can move and keep a few digits of the move.
func resolution(x, lengths []float64) float64 {
	h := 1e-11
	for k := range x {
		h = max(h, 256*epsilon*math.Abs(x[k])/lengths[k])
	}
	return h
}
