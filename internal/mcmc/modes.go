package mcmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
)

const (
	// huge is a coordinate, or a log-density, that no density which falls off has near a mode.
	huge = 1e30
	// maxModes is the most modes that chains jump between.
	maxModes = 64
	// A mode is dropped if its log-mass is this far below the heaviest's, and half a unit more for each dimension, as masses are rough.
	negligibleLogMass = 15
	// valleyDepth is the dip in the log-density that parts two modes. Chains cross a shallower one unaided.
	valleyDepth = 1
	// A ray that meets a boundary has not fallen off if it lost less than levelFall
	// before a coordinate of nearBoundary, which is within exp(-8) of that boundary.
	levelFall, nearBoundary = 0.01, 8
	// A slow tail is ignored if its log-mass is this far below the mode's log-density.
	negligibleTail = 30
)

// A mode is a peak that a valley parts from all higher ones.
type mode struct {
	at         []float64
	logDensity float64
	width      []float64 // along each axis, the standard deviation of a normal that falls as fast
	logMass    float64   // logDensity + Σ log width
	visits     int       // the number of starts that led to it
}

// findModes returns the modes that may matter, heaviest first.
func (p *density) findModes(ctx context.Context, starts int, random *rand.Rand) ([]*mode, error) {
	at, step := p.scatteredStarts(starts, random)
	modes, err := p.addModes(ctx, nil, at, step)
	if err != nil {
		return nil, err
	}
	at, step = p.startsAroundModes(modes, starts, random)
	if modes, err = p.addModes(ctx, modes, at, step); err != nil {
		return nil, err
	}
	return modes, p.checkTails(modes[0], random)
}

// addModes climbs from the starts, and adds the peaks that they reach to the known modes.
func (p *density) addModes(ctx context.Context, modes []*mode, at *points, step block) ([]*mode, error) {
	converged := p.climbInside(ctx, at, step)
	for k, logDensity := range at.logDensity {
		if !math.IsInf(logDensity, -1) {
			modes = append(modes, &mode{at: at.u.column(k), logDensity: logDensity, visits: 1})
		}
	}
	if len(modes) == 0 && p.guides != nil {
		return nil, errors.New("no point was found that is inside the support and at which logp exists: check the parameters' values, and that the support is not empty")
	}
	if len(modes) == 0 {
		return nil, errors.New("logp does not exist at any point that was tried: check the parameters' values, and the domain of " + p.data.Name)
	}
	modes = p.merge(modes)
	top := modes[0]
	if top.logDensity > huge || floats.Norm(top.at, math.Inf(1)) > huge {
		return nil, improper("it grows without limit")
	}
	for k, m := range modes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if m.width != nil {
			continue
		}
		err := p.measureWidths(m)
		if err == nil && !converged && p.dim > 1 {
			p.refineInside(m)
			err = p.measureWidths(m)
		}
		if err != nil && k == 0 {
			return nil, err
		}
	}
	modes = p.merge(slices.DeleteFunc(modes, func(m *mode) bool { return m.width == nil }))
	slices.SortStableFunc(modes, func(a, b *mode) int { return cmp.Compare(b.logMass, a.logMass) })
	// The masses are rough, by a factor for each dimension.
	least := modes[0].logMass - negligibleLogMass - float64(p.dim)/2
	return slices.DeleteFunc(modes, func(m *mode) bool { return m.logMass < least }), nil
}

// merge keeps the highest peak of each hill, highest first.
func (p *density) merge(peaks []*mode) (modes []*mode) {
	slices.SortStableFunc(peaks, func(a, b *mode) int { return cmp.Compare(b.logDensity, a.logDensity) })
	path := newPoints(p.dim, len(waypoints))
	for _, peak := range peaks {
		k := slices.IndexFunc(modes, func(m *mode) bool { return p.sameHill(peak, m, path) })
		if k >= 0 {
			modes[k].visits += peak.visits
		} else if len(modes) < 2*maxModes {
			modes = append(modes, peak)
		}
	}
	return modes
}

// waypoints are fractions of the way between two peaks. They are uneven, so as not to land on a row of other peaks.
var waypoints = [...]float64{0.0011, 0.013, 0.071, 0.19, 0.317, 0.463, 0.69, 0.907}

// sameHill reports whether the straight path from a peak to a higher one never dips far below the first.
func (p *density) sameHill(low, high *mode, path *points) bool {
	for j, row := range path.u.rows {
		for k, t := range waypoints {
			row[k] = low.at[j] + t*p.wrap(high.at[j]-low.at[j])
		}
	}
	p.evaluate(path)
	return slices.Min(path.logDensity) >= low.logDensity-valleyDepth-1e-12*math.Abs(low.logDensity)
}

// measureWidths sets a mode's widths. It walks out both ways along each axis to where
// distance × density stops rising, which is one standard deviation for a normal.
func (p *density) measureWidths(m *mode) error {
	const stride = 4
	rays := 2 * p.dim
	at, width := newPoints(p.dim, rays), make([]float64, p.dim)
	distance, fall := make([]float64, rays), make([]float64, rays)
	var walking []int
	for ray := range rays {
		at.u.setColumn(ray, m.at)
		distance[ray], fall[ray] = 1e-16*math.Abs(m.at[ray/2])+1/huge, math.Inf(1) // the least distance that rounding keeps
		walking = append(walking, ray)
	}
	for len(walking) > 0 {
		for _, ray := range walking {
			at.u.rows[ray/2][ray] = m.at[ray/2] + side(ray)*stride*distance[ray]
		}
		p.evaluate(at)
		still := walking[:0]
		for _, ray := range walking {
			j, r, next := ray/2, distance[ray], m.logDensity-at.logDensity[ray]
			lost := math.IsInf(next, 1)
			switch {
			case r > huge, lost && p.bounded(j) && p.guides == nil && fall[ray] < levelFall && math.Abs(m.at[j]+side(ray)*r) > nearBoundary:
				return improper("it does not fall off " + p.towards(ray))
			case lost || p.period > 0 && stride*r > p.period/2:
				width[j] = max(width[j], r)
			case next-fall[ray] > math.Log(stride)+1e-14*math.Abs(m.logDensity):
				width[j] = max(width[j], stride*r/min(math.Sqrt(2*max(next, 0.5)), 2*stride))
			default:
				distance[ray], fall[ray] = stride*r, next
				still = append(still, ray)
			}
		}
		walking = still
	}
	m.width, m.logMass = width, m.logDensity
	for _, w := range width {
		m.logMass += math.Log(w)
	}
	return nil
}

// side returns the direction of a ray. Rays 2j and 2j + 1 run up and down axis j.
func side(ray int) float64 { return float64(1 - 2*(ray%2)) }

// checkTails refuses a density that falls no faster than 1/r along an axis, or than 1/r^d in a general direction.
func (p *density) checkTails(m *mode, random *rand.Rand) error {
	const slanting, near, far = 16, 1e20, 1e25 // random directions, and two distances in widths at which only the tail is left
	if p.period > 0 {
		return nil
	}
	rays := 2*p.dim + slanting
	inner, outer := newPoints(p.dim, rays), newPoints(p.dim, rays)
	for j, width := range m.width {
		for ray := range rays {
			direction := 0.0
			if ray >= 2*p.dim {
				direction = random.NormFloat64()
			} else if ray/2 == j {
				direction = side(ray)
			}
			inner.u.rows[j][ray], outer.u.rows[j][ray] = m.at[j]+near*width*direction, m.at[j]+far*width*direction
		}
	}
	p.evaluate(inner)
	p.evaluate(outer)
	for ray, logDensity := range outer.logDensity {
		power, where := float64(p.dim), "far from its mode"
		if ray < 2*p.dim {
			power, where = 1, p.towards(ray)
		}
		if !math.IsInf(inner.logDensity[ray], -1) && inner.logDensity[ray]-logDensity < power*math.Log(far/near)+1e-6 && logDensity+power*math.Log(far) > m.logDensity-negligibleTail {
			return improper("it does not fall off fast enough " + where)
		}
	}
	return nil
}

func (p *density) towards(ray int) string {
	return "as " + entryName(p.data, ray/2) + [...]string{" rises", " falls"}[ray%2]
}

func entryName(data lang.Variable, j int) string {
	if len(data.Shape) == 0 {
		return data.Name
	}
	return fmt.Sprintf("%s[%d]", data.Name, j+1)
}

func improper(why string) error {
	return fmt.Errorf("%w, since %s: check the signs in logp and the parameters' values", ErrImproper, why)
}
