package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/runtime/solve"
)

// After this many sweeps without convergence, conjugate gradients take a turn.
const sweepsPerLeap = 12

// A descent minimises a quadratic plus kinks, one coordinate or group at a time.
//
// Each block keeps its own product with the step so far. A position's slope is then a few
// additions, so one that stays at its kink costs next to nothing, and needs no screening rule.
type descent struct {
	*reduction
	seats    []seat // those of position k are first[k] to first[k+1]
	first    []int
	products []float64 // of every block, one after another

	*kinks
	origin, slope []float64 // the slope of the quadratic at the origin
	x             []float64
}

// A seat is a position's place in one block.
type seat struct {
	row        []float64 // of the block's matrix
	block, own int       // where the block's products start, and which is this position's
}

func newDescent(r *reduction) *descent {
	d := &descent{reduction: r, first: []int{0}}
	for k, count := range r.memberships() {
		d.first = append(d.first, d.first[k]+count)
	}
	d.seats = make([]seat, d.first[len(r.kept)])
	next, block := slices.Clone(d.first), 0
	for _, s := range r.stacks {
		for _, index := range s.index {
			for j, k := range index {
				d.seats[next[k]] = seat{s.a.Row(j), block, block + j}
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
func (d *descent) minimise(ctx context.Context, ks *kinks, origin, gradient, guess []float64, tolerance float64) ([]float64, snag, error) {
	d.kinks, d.origin, d.slope = ks, origin, d.narrow(gradient)
	d.moveTo(slices.Clone(guess))
	trouble := d.descend(ctx, tolerance)
	step := floats.SubTo(make([]float64, len(origin)), d.x, origin)
	d.widen(step, floats.ScaleTo(make([]float64, len(origin)), -0.5, gradient))
	for k, kept := range d.kept {
		if !kept {
			d.x[k] = origin[k] + step[k]
		}
	}
	return d.x, trouble, ctx.Err()
}

func (d *descent) descend(ctx context.Context, tolerance float64) snag {
	bounds, anchor := d.groupBounds(), slices.Clone(d.x)
	maxSweeps := min(20_000, 800+400_000_000/(1+d.work)) // cheap ones get more patience
	for sweep := 1; sweep <= maxSweeps && ctx.Err() == nil; sweep++ {
		moved, trouble := d.sweep(bounds)
		if trouble.cause != "" || moved <= tolerance*tolerance*d.extent() {
			return trouble
		}
		if sweep%sweepsPerLeap != 0 {
			continue
		}
		leaps := sweep / sweepsPerLeap
		if trouble = d.leap(ctx, min(30*leaps, 1000)); trouble.cause == "" && leaps > 1 && leaps&(leaps-1) == 0 {
			trouble, anchor = d.escape(ctx, anchor), slices.Clone(d.x)
		}
		if trouble.cause != "" {
			return trouble
		}
	}
	return snag{cause: solve.Stalled}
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
	d.x = x
	if slices.Equal(x, d.origin) {
		clear(d.products)
		return
	}
	d.mul(make([]float64, len(x)), floats.SubTo(make([]float64, len(x)), x, d.origin))
	products := d.products[:0]
	for _, s := range d.stacks {
		for b := range s.index {
			products = append(products, s.out.Row(b)...)
		}
	}
}

func (d *descent) slopeAt(k int) float64 {
	product := d.ridge[k] * (d.x[k] - d.origin[k])
	for j := d.first[k]; j < d.first[k+1]; j++ {
		product += d.products[d.seats[j].own]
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
	for _, s := range d.seats[d.first[k]:d.first[k+1]] {
		floats.AddScaled(d.products[s.block:][:len(s.row)], step, s.row)
	}
	return d.diagonal[k] * step * step
}

func (d *descent) sweep(bounds [][]float64) (moved float64, trouble snag) {
	for k, at := range d.at {
		if !d.kept[k] || d.within[k] {
			continue
		}
		slope, curvature := d.slopeAt(k), d.diagonal[k]
		if curvature <= flat*d.unit[k] {
			if trouble = d.along(k, slope); trouble.cause != "" {
				return moved, trouble
			}
			curvature = flat * d.unit[k]
		}
		moved += d.set(k, shrink(at, d.x[k], slope, curvature))
	}
	for n, g := range d.groups {
		pull := make([]float64, len(g.index))
		for j, k := range g.index {
			pull[j] = shrink(d.at[k], 0, d.slopeAt(k)-2*bounds[n][j]*d.x[k], 0.5)
		}
		g.shrink(pull, bounds[n])
		for j, k := range g.index {
			moved += d.set(k, pull[j])
		}
	}
	return moved, snag{}
}

// along judges a coordinate that has no upward curvature.
func (d *descent) along(k int, slope float64) snag {
	trouble := snag{solve.Runaway, nil}
	switch {
	case d.diagonal[k] < -flat*d.unit[k]:
		trouble.cause = solve.Saddle
	case len(d.at[k]) == 0:
		trouble.cause = solve.Unidentified
	case math.Abs(slope) <= totalWeight(d.at[k]):
		return snag{}
	}
	trouble.direction = make([]float64, len(d.x))
	trouble.direction[k] = 1
	return trouble
}

// groupBounds returns, for each group, a diagonal matrix that exceeds its part of A (by Gershgorin's theorem).
func (d *descent) groupBounds() [][]float64 {
	bounds := make([][]float64, len(d.groups))
	for n, g := range d.groups {
		type member struct{ number, column int }
		byBlock := map[int][]member{}
		for j, k := range g.index {
			for _, s := range d.seats[d.first[k]:d.first[k+1]] {
				byBlock[s.block] = append(byBlock[s.block], member{j, s.own - s.block})
			}
		}
		for _, k := range g.index {
			bound := math.Abs(d.ridge[k]) + flat*d.unit[k]
			for _, s := range d.seats[d.first[k]:d.first[k+1]] {
				for _, other := range byBlock[s.block] {
					bound += math.Abs(s.row[other.column]) * math.Sqrt(d.unit[k]/d.unit[g.index[other.number]])
				}
			}
			bounds[n] = append(bounds[n], bound)
		}
	}
	return bounds
}

// face returns the system among the positions that are free to move a little either way.
func (d *descent) face() system {
	free := d.pinned(d.x)
	for k, pinned := range free {
		free[k] = !pinned && d.kept[k]
	}
	return system{matrix: d.matrix, free: free}
}

// leap heads for the minimum on the present face, where the kinks are linear and each norm lies under
// a parabola. Coordinates stop at the first kink that they meet. Sweeps alone crawl if A is ill-conditioned.
func (d *descent) leap(ctx context.Context, limit int) snag {
	face, size := d.face(), len(d.x)
	slope, b := make([]float64, size), make([]float64, size)
	for k, at := range d.at {
		slope[k] = d.slopeAt(k)
		b[k] = -slope[k] / 2
		for _, kink := range at {
			b[k] -= math.Copysign(kink.weight, d.x[k]-kink.centre) / 2
		}
	}
	if len(d.groups) > 0 {
		face.extra = make([]float64, size)
	}
	for _, g := range d.groups {
		for j, norm := 0, g.norm(d.x); j < len(g.index) && norm > 0; j++ {
			k := g.index[j]
			face.extra[k] = g.weights[j] / (2 * norm)
			b[k] -= face.extra[k] * d.x[k]
		}
	}
	direction, stop := face.conjugateGradients(ctx, b, 1e-4, limit)
	if stop.cause == solve.Saddle {
		return stop
	}
	next, step, image := make([]float64, size), make([]float64, size), make([]float64, size)
	for length := 1.0; length > 1e-5; length /= 4 {
		d.stopAtKinks(d.x, floats.AddScaledTo(next, d.x, length, direction))
		d.mul(image, floats.SubTo(step, next, d.x))
		if floats.Dot(step, image)+floats.Dot(step, slope)+d.change(d.x, next) < 0 {
			d.moveTo(next)
			break
		}
	}
	return snag{}
}

// escape looks in the drift from anchor for proof that the objective is unbounded below:
// a direction without curvature in which the quadratic falls faster than the kinks rise.
func (d *descent) escape(ctx context.Context, anchor []float64) snag {
	face, drift := d.face(), make([]float64, len(d.x))
	for k, free := range face.free {
		if free {
			drift[k] = d.x[k] - anchor[k]
		}
	}
	null := face.nullPart(ctx, drift, 1000)
	if null.cause != solve.Unidentified {
		return null
	}
	fall := 0.0
	for k, v := range null.direction {
		fall -= v * d.slopeAt(k)
	}
	if fall > (1+1e-4)*d.growth(null.direction) {
		return snag{solve.Runaway, null.direction}
	}
	return snag{}
}

// examine checks that the minimum which was reached is the only one. If A may be indefinite, it looks beyond the face too.
func (d *descent) examine(ctx context.Context, indefinite bool) snag {
	if indefinite {
		if trouble := (system{matrix: d.matrix, free: d.kept}).probe(ctx, 1000); trouble.cause == solve.Saddle {
			return trouble
		}
	}
	face := d.face()
	for k, within := range d.within {
		face.free[k] = face.free[k] && !within // a norm curves where A does not
	}
	return face.probe(ctx, 1000)
}
