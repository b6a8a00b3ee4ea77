package auto

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/float"
	"msd/internal/parallel"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// orbits is the design for one coordinate with covariates. Each row has a Cauchy distribution that covers its
// conditional density, whose CDF maps the line to a circle. The orbit is K evenly spaced points of that circle, one
// of which is the row. Its sum is the trapezoid rule, which for a smooth density is exact to many digits.
//
// A discrete value is first spread evenly over its step. The values nearest the centre are all taken, in place of the orbit's own.
type orbits struct {
	*programs
	setSize
	seed     uint64
	marginal cauchy
}

// A cauchy is the distribution of centre + scale · tan(angle), in the space's chart, for a uniform angle.
type cauchy struct{ centre, scale float64 }

// A cauchy covers a density from the quantiles at outer and 1 - outer. For a normal, its scale is then 2 sd.
const outer, outerSpan = 0.05, 1.65

func newOrbits(p *objective.Problem, code *programs) (design, error) {
	const rows, locating = 1000, 4 // evaluations for each member
	wanted := usualSize
	if p.Model.Data.Space.Discrete {
		wanted *= 2
	}
	size, err := affordableSize(p, wanted, wanted, locating)
	if err != nil {
		return nil, err
	}
	u := code.coordinates(p.Sample.Pilot().Observations(rows, p.Seed).Columns[p.Model.Data.Name])[0]
	u = append(slices.DeleteFunc(u, func(u float64) bool { return !float.Finite(u) }), 0)
	u = u[:max(1, len(u)-1)]
	marginal := cauchy{stats.Median(u, nil), (stats.Quantile(u, nil, 1-outer) - stats.Quantile(u, nil, outer)) / outerSpan}
	marginal.scale = cmp.Or(marginal.scale, 1)
	return orbits{code, size, p.Seed, marginal}, nil
}

func (o orbits) resized(size int) placedDesign {
	o.size = size
	return o
}

func (o orbits) random() bool { return o.model.Data.Space.Discrete }

func (o orbits) describe() string {
	return fmt.Sprintf("the likelihood of each row among %d points of a lattice through it", o.size)
}

func (o orbits) sets(ctx context.Context, rows codegen.Rows, pilot []float64) (*sets, error) {
	all, step := newSets(1, rows.N, o.size), chunkPoints/o.size
	logp := o.logp.Bind(o.layout.Values(pilot))
	return all, parallel.For(ctx, (rows.N+step-1)/step, func(chunk int) error {
		from, to := chunk*step, min((chunk+1)*step, rows.N)
		own, s := rows.Slice(from, to), all.of(from, to)
		o.through(s, own.Columns[o.model.Data.Name][0], o.cover(logp, own, s), randomFor(rows, o.seed, from, to))
		return nil
	})
}

// cover finds the cauchy of each row without looking at its observation. From the marginal one, it
// moves to the quantiles that a lattice shows of the row's density, until they stay, whatever the other rows do. It uses s as scratch.
func (o orbits) cover(logp codegen.BoundMap, rows codegen.Rows, s *sets) []cauchy {
	const maxMoves, settled = 24, 0.5 // a change in the centre or the scale, as a share of the scale
	w := o.workers.Get().(*worker)
	defer o.workers.Put(w)
	covers := slices.Repeat([]cauchy{o.marginal}, rows.N)
	first := slices.Repeat([]float64{math.Tan(math.Pi * (0.5/float64(o.size) - 0.5))}, rows.N)
	moving := slices.Repeat([]bool{true}, rows.N)
	for moves := 0; moves < maxMoves && slices.Contains(moving, true); moves++ {
		o.lattices(s, o.size, covers, first)
		m := w.evaluate(logp, s, rows)
		for row, old := range covers {
			if !moving[row] {
				continue
			}
			probability := m.in(row, m.probability)
			next := cauchy{old.quantile(probability, 0.5), (old.quantile(probability, 1-outer) - old.quantile(probability, outer)) / outerSpan}
			if next.scale = o.limit(next.scale); !(next.scale > 0) || !float.Finite(next.centre+next.scale) {
				next = old
			}
			covers[row] = next
			moving[row] = max(math.Abs(next.centre-old.centre), math.Abs(next.scale-old.scale)) > settled*max(old.scale, next.scale)
		}
	}
	return covers
}

// limit keeps a scale from falling under a discrete space's step, or from throwing most of an orbit off a circle.
func (o orbits) limit(scale float64) float64 {
	space := o.model.Data.Space
	switch {
	case space.Discrete:
		return max(scale, 2*space.Spacing())
	case space.Period > 0:
		return min(scale, space.Period/4)
	}
	return scale
}

// quantile returns that of a density which has the given probabilities on equal ranges of the angle.
func (c cauchy) quantile(probability []float64, level float64) float64 {
	cell := 0
	for ; cell < len(probability)-1 && probability[cell] < level; cell++ {
		level -= probability[cell]
	}
	return c.centre + c.scale*math.Tan(math.Pi*((float64(cell)+level/probability[cell])/float64(len(probability))-0.5))
}

// lattices fills the first count members of each set with evenly spaced angles, from the one that has the given tangent.
func (o orbits) lattices(s *sets, count int, covers []cauchy, first []float64) {
	sines, cosines := make([]float64, count), make([]float64, count)
	for k := range count {
		sines[k], cosines[k] = math.Sincos(math.Pi * float64(k) / float64(count))
	}
	space, u, widths := o.model.Data.Space, s.points[0], s.logWeight
	for row, c := range covers {
		for k := range count {
			at := row*s.size + k
			tangent := (first[row]*cosines[k] + sines[k]) / (cosines[k] - first[row]*sines[k])
			u[at], widths[at] = c.centre+c.scale*tangent, c.scale*(1+tangent*tangent)*math.Pi/float64(count)
			if space.Period > 0 && math.Abs(c.scale*tangent) > space.Period/2 {
				widths[at] = 0
			}
			if space.Discrete {
				value := space.Nearest(u[at])
				if math.Abs(value-u[at]) > space.Spacing()/2 {
					widths[at] = 0
				}
				u[at] = value
			}
		}
	}
	x, logJacobian := o.points(s.points)
	copy(u, x[0])
	o.log.RunRange(rowsOf(argument, widths), 0, len(widths), [][]float64{widths})
	floats.Add(s.logWeight, logJacobian)
}

// through fills each set with the orbit of its observation.
func (o orbits) through(s *sets, x []float64, covers []cauchy, random []rand.Rand) {
	if o.model.Data.Space.Discrete {
		o.throughDiscrete(s, x, covers, random)
		return
	}
	const farthest = 1e100 // for a row on the boundary
	first := o.coordinates([][]float64{x})[0]
	for row, c := range covers {
		first[row] = min(max(o.wrap(first[row]-c.centre)/c.scale, -farthest), farthest)
	}
	o.lattices(s, s.size, covers, first)
	for row := range covers {
		s.points[0][row*s.size] = x[row] // without the rounding of its trip through the chart
	}
}

// throughDiscrete fills half of each set with a window of successive values, and the other half with an orbit, of
// which only what lies outside the window counts. The orbit passes through the row, unless the window holds that.
func (o orbits) throughDiscrete(s *sets, x []float64, covers []cauchy, random []rand.Rand) {
	space, half := o.model.Data.Space, s.size/2
	span := float64(half-1) * space.Spacing()
	lows, first := make([]float64, len(x)), make([]float64, len(x))
	inWindow := func(row int, value float64) bool { return lows[row] <= value && value <= lows[row]+span }
	for row, c := range covers {
		lows[row] = space.Nearest(c.centre - span/2)
		jitter := random[row].Float64() - 0.5
		first[row] = (x[row] + jitter*space.Spacing() - c.centre) / c.scale
		if inWindow(row, x[row]) {
			first[row] = math.Tan(math.Pi * jitter)
		}
	}
	o.lattices(s, half, covers, first)
	for row := range covers {
		points, logWeight := s.points[0][row*s.size:], s.logWeight[row*s.size:]
		for k := range half {
			if inWindow(row, points[k]) {
				logWeight[k] = math.Inf(-1)
			}
			value := lows[row] + float64(k)*space.Spacing()
			points[half+k], logWeight[half+k] = min(value, space.High), math.Log(space.Spacing())
			if value > space.High {
				logWeight[half+k] = math.Inf(-1)
			}
		}
	}
}
