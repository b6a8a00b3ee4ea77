package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/penalty"
	"msd/internal/search"
)

// After this many sweeps without convergence, conjugate gradients take a turn.
const sweepsPerLeap = 12

// A descent minimises a quadratic plus kinks, one coordinate or group at a time.
//
// Each block keeps its own product with the step so far. A position's slope is then a few
// additions, so one that stays at its kink costs next to nothing, and needs no screening rule.
type descent struct {
	*reduction
	places   []place // those of position k are first[k] to first[k+1]
	first    []int
	products []float64 // of every block, one after another
	loads    []float64 // of the part of low rank

	*penalty.Kinks
	origin, slope []float64 // the slope of the quadratic at the origin
	x             []float64
}

// A place is a position's place in one block.
type place struct {
	row        []float64 // of the block's matrix
	block, own int       // where the block's products start, and which is this position's
}

func newDescent(r *reduction) *descent {
	d := &descent{reduction: r, first: []int{0}}
	for k, count := range r.memberships() {
		d.first = append(d.first, d.first[k]+count)
	}
	d.places = make([]place, d.first[len(r.kept)])
	next, block := slices.Clone(d.first), 0
	for _, s := range r.stacks {
		for _, index := range s.index {
			for j, k := range index {
				d.places[next[k]] = place{s.a.Row(j), block, block + j}
				next[k]++
			}
			block += len(index)
		}
	}
	d.products = make([]float64, block)
	return d
}

// minimise returns the θ that minimises δᵀAδ + gradient·δ + kinks(θ), with δ = θ - origin. It starts
// from guess, and stops when a sweep moves θ by less than the tolerance, as a share of its size.
func (d *descent) minimise(ctx context.Context, ks *penalty.Kinks, origin, gradient, guess []float64, tolerance float64) ([]float64, breakdown, error) {
	d.Kinks, d.origin, d.slope = ks, origin, d.narrow(gradient)
	d.moveTo(slices.Clone(guess))
	stop := d.descend(ctx, tolerance)
	step := floats.SubTo(make([]float64, len(origin)), d.x, origin)
	d.widen(step, floats.ScaleTo(make([]float64, len(origin)), -0.5, gradient))
	for k, kept := range d.kept {
		if !kept {
			d.x[k] = origin[k] + step[k]
		}
	}
	return d.x, stop, ctx.Err()
}

func (d *descent) descend(ctx context.Context, tolerance float64) breakdown {
	bounds, start := d.groupBounds(), slices.Clone(d.x)
	anchor := start
	const (
		leastSweeps, mostSweeps = 800, 20_000
		spareWork               = 400_000_000 // multiply-adds, about a second: cheap sweeps get more patience
		stepsPerLeap            = 30          // of conjugate gradients, and as many more at each leap
	)
	maxSweeps := min(mostSweeps, leastSweeps+spareWork/(1+d.work))
	for sweep := 1; sweep <= maxSweeps && ctx.Err() == nil; sweep++ {
		moved, stop := d.sweep(bounds)
		if stop.kind != search.None {
			return stop
		}
		if moved <= tolerance*tolerance*d.extent() {
			return d.escaped(ctx, start)
		}
		if sweep%sweepsPerLeap != 0 {
			continue
		}
		leaps := sweep / sweepsPerLeap
		stop = d.leap(ctx, min(stepsPerLeap*leaps, probeSteps))
		if stop.kind == search.None && leaps > 1 && leaps&(leaps-1) == 0 { // at each power of two
			stop, anchor = d.unbounded(ctx, anchor), slices.Clone(d.x)
		}
		if stop.kind != search.None {
			return stop
		}
	}
	return breakdown{kind: search.Unfinished}
}

// extent returns the squared size of x, in the units of the value.
func (d *descent) extent() (sum float64) {
	for k, x := range d.x {
		sum += math.Abs(d.diagonal[k]) * x * x
	}
	return sum
}

// moveTo sets x, and computes the products afresh.
func (d *descent) moveTo(x []float64) {
	step := floats.SubTo(make([]float64, len(x)), x, d.origin)
	d.x, d.loads = x, d.lowRank.loads(step)
	if slices.Equal(x, d.origin) {
		clear(d.products)
		return
	}
	d.mul(make([]float64, len(x)), step)
	products := d.products[:0]
	for _, s := range d.stacks {
		for b := range s.index {
			products = append(products, s.out.Row(b)...)
		}
	}
}

func (d *descent) slopeAt(k int) float64 {
	product := d.ridge[k] * (d.x[k] - d.origin[k])
	if len(d.loads) > 0 {
		product += floats.Dot(d.lowRank.row(k), d.loads)
	}
	for j := d.first[k]; j < d.first[k+1]; j++ {
		product += d.products[d.places[j].own]
	}
	return d.slope[k] + 2*product
}

// set moves one coordinate, and returns the squared size of the move.
func (d *descent) set(k int, x float64) float64 {
	step := x - d.x[k]
	if step == 0 {
		return 0
	}
	d.x[k] = x
	d.lowRank.load(d.loads, k, step)
	for _, s := range d.places[d.first[k]:d.first[k+1]] {
		floats.AddScaled(d.products[s.block:][:len(s.row)], step, s.row)
	}
	return d.diagonal[k] * step * step
}

func (d *descent) sweep(bounds [][]float64) (moved float64, stop breakdown) {
	for k, at := range d.At {
		if !d.kept[k] || d.Grouped[k] {
			continue
		}
		slope, curvature := d.slopeAt(k), d.diagonal[k]
		if curvature <= flat*d.unit[k] {
			stop = d.along(k, slope)
			if stop.kind != search.None {
				return moved, stop
			}
			curvature = flat * d.unit[k]
		}
		moved += d.set(k, penalty.Shrink(at, d.x[k], slope, curvature))
	}
	for n, g := range d.Groups {
		pull := make([]float64, len(g.Index))
		for j, k := range g.Index {
			pull[j] = penalty.Shrink(d.At[k], 0, d.slopeAt(k)-2*bounds[n][j]*d.x[k], 0.5)
		}
		g.Shrink(pull, bounds[n])
		for j, k := range g.Index {
			moved += d.set(k, pull[j])
		}
	}
	return moved, breakdown{}
}

// along judges a coordinate that has no upward curvature.
func (d *descent) along(k int, slope float64) breakdown {
	stop := breakdown{search.Unbounded, nil}
	switch {
	case d.diagonal[k] < -flat*d.unit[k]:
		stop.kind = search.Downward
	case len(d.At[k]) == 0:
		stop.kind = search.Flat
	case math.Abs(slope) <= penalty.TotalWeight(d.At[k]):
		return breakdown{}
	}
	stop.direction = make([]float64, len(d.x))
	stop.direction[k] = 1
	return stop
}

// groupBounds returns, for each group, a diagonal matrix that exceeds its part of A (by Gershgorin's theorem for the blocks,
// and for the part of low rank by its trace).
func (d *descent) groupBounds() [][]float64 {
	bounds := make([][]float64, len(d.Groups))
	for n, g := range d.Groups {
		type member struct{ number, column int }
		byBlock, trace := map[int][]member{}, 0.0
		for j, k := range g.Index {
			for column, f := range d.lowRank.row(k) {
				trace += max(0, d.lowRank.signs[column]) * f * f / d.unit[k]
			}
			for _, s := range d.places[d.first[k]:d.first[k+1]] {
				byBlock[s.block] = append(byBlock[s.block], member{j, s.own - s.block})
			}
		}
		for _, k := range g.Index {
			bound := math.Abs(d.ridge[k]) + (flat+trace)*d.unit[k]
			for _, s := range d.places[d.first[k]:d.first[k+1]] {
				for _, other := range byBlock[s.block] {
					bound += math.Abs(s.row[other.column]) * math.Sqrt(d.unit[k]/d.unit[g.Index[other.number]])
				}
			}
			bounds[n] = append(bounds[n], bound)
		}
	}
	return bounds
}

// face returns the system among the positions that are free to move a little either way.
func (d *descent) face() system {
	free := d.Pinned(d.x)
	for k, pinned := range free {
		free[k] = !pinned && d.kept[k]
	}
	return system{matrix: d.matrix, free: free}
}

// leap heads for the minimum on the present face, where the kinks are linear and each norm lies under
// a parabola. Coordinates stop at the first kink that they meet. Sweeps alone crawl if A is ill-conditioned.
func (d *descent) leap(ctx context.Context, limit int) breakdown {
	const tolerance, shortest = 1e-4, 1e-5 // The face will change, so a rough step will do.
	face, size := d.face(), len(d.x)
	slope, b := make([]float64, size), make([]float64, size)
	for k, at := range d.At {
		slope[k] = d.slopeAt(k)
		b[k] = -slope[k] / 2
		for _, kink := range at {
			b[k] -= math.Copysign(kink.Weight, d.x[k]-kink.Centre) / 2
		}
	}
	if len(d.Groups) > 0 {
		face.extra = make([]float64, size)
	}
	for _, g := range d.Groups {
		for j, norm := 0, g.Norm(d.x); j < len(g.Index) && norm > 0; j++ {
			k := g.Index[j]
			face.extra[k] = g.Weights[j] / (2 * norm)
			b[k] -= face.extra[k] * d.x[k]
		}
	}
	direction, stop := face.conjugateGradients(ctx, b, tolerance, limit)
	if stop.kind == search.Downward {
		return stop
	}
	next, step, image := make([]float64, size), make([]float64, size), make([]float64, size)
	for length := 1.0; length > shortest; length /= 4 {
		d.StopAtKinks(d.x, floats.AddScaledTo(next, d.x, length, direction))
		d.mul(image, floats.SubTo(step, next, d.x))
		if floats.Dot(step, image)+floats.Dot(step, slope)+d.Change(d.x, next) < 0 {
			d.moveTo(next)
			break
		}
	}
	return breakdown{}
}

// escaped looks behind a descent that seems to have ended. A leap may have gone so far down a
// slope without curvature that the sweeps, which still move as much as ever, are small beside θ.
func (d *descent) escaped(ctx context.Context, start []float64) breakdown {
	// Such a leap multiplies the squared size by much more, along a smaller share of the diagonal's curvature.
	const far, shallow = 100, 1e-4
	if d.size(d.x) <= far*d.size(start) {
		return breakdown{}
	}
	drift, image := floats.SubTo(make([]float64, len(start)), d.x, start), make([]float64, len(start))
	d.mul(image, drift)
	if floats.Dot(drift, image) > shallow*d.size(drift) {
		return breakdown{}
	}
	return d.unbounded(ctx, start)
}

// unbounded looks in the drift from anchor for proof that the objective is unbounded below:
// a direction without curvature in which the quadratic falls faster than the kinks rise.
func (d *descent) unbounded(ctx context.Context, anchor []float64) breakdown {
	face, drift := d.face(), make([]float64, len(d.x))
	for k, free := range face.free {
		if free {
			drift[k] = d.x[k] - anchor[k]
		}
	}
	null := face.nullPart(ctx, drift)
	if null.kind != search.Flat {
		return null
	}
	fall := 0.0
	for k, v := range null.direction {
		fall -= v * d.slopeAt(k)
	}
	const margin = 1 + 1e-4 // for the error in the direction
	if fall > margin*d.Growth(null.direction) {
		return breakdown{search.Unbounded, null.direction}
	}
	return breakdown{}
}

// examine checks that the minimum which was reached is the only one. If A may be indefinite, it looks beyond the face too.
func (d *descent) examine(ctx context.Context, indefinite bool) breakdown {
	if indefinite {
		stop := system{matrix: d.matrix, free: d.kept}.probe(ctx)
		if stop.kind == search.Downward {
			return stop
		}
	}
	return d.probeFace(ctx, d.Kinks, d.x, d.kept)
}

// probeFace looks for a defect among the kept positions that lie on no kink, and in no norm, which curves where A does not.
func (m *matrix) probeFace(ctx context.Context, kinks *penalty.Kinks, theta []float64, kept []bool) breakdown {
	free := kinks.Pinned(theta)
	for k, pinned := range free {
		free[k] = kept[k] && !pinned && !kinks.Grouped[k]
	}
	return system{matrix: m, free: free}.probe(ctx)
}
