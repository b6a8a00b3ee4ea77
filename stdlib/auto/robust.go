package auto

import (
	"cmp"
	"context"
	"math"
	"slices"

	"msd/lang/stats"
	"msd/runtime/objective"

	"gonum.org/v1/gonum/floats"
)

// A robust fit keeps of each point y a share ω(y), which is 1 where the pilot's density is high and 0 far out in its tails.
// It counts each row by its share, and fits the density ω(y) p(y) that is left. For any fixed ω that is consistent, so a right
// model loses only what its far tails would have said. And no row has more influence than one at the cutoff.

// A cutoff gives ω by a point's depth: how far its log-density, in the chart, lies below the top.
// It falls from 1 at the cutoff to 0 at a further ramp.
type cutoff struct{ depth float64 }

const ramp = 1

func (c cutoff) share(depth float64) float64 {
	if math.IsNaN(depth) {
		return 0
	}
	return min(1, max(0, 1-(depth-c.depth)/ramp))
}

// A weighted is a depth with its probability.
type weighted struct{ depth, probability float64 }

// A cutoffRule chooses a cutoff from the distributions of depth among the rows and under the model, each from the deepest up.
type cutoffRule func(rows, model []weighted, count float64) cutoff

// resist finds a pilot that outliers have not pulled. It has two starts: the fit to the central rows, and from there a fit that
// leaves out more of the deepest rows than are likely to be outliers. From each it takes back the rows that the model can
// explain. A start with heavy tails may explain the outliers too, so the one that keeps less wins, unless it loses the bulk.
func (r *rehearsal) resist(ctx context.Context, l *likelihood) (best pilot, err error) {
	central := objective.Sample{Rows: r.Sample.Pick(l.centralRows(r.Sample))}
	first, err := r.on(ctx, central).estimate(ctx, l.on(central))
	if err != nil {
		return best, err
	}
	second, err := r.rounds(ctx, l, first.theta, trim)
	if err != nil {
		return best, err
	}
	least := math.Inf(1)
	for _, theta := range [][]float64{first.theta, second.theta} {
		p, kept, err := r.takeBack(ctx, l, theta)
		if err != nil {
			return best, err
		}
		if kept > 1-2*trimmed && (best.theta == nil || p.found && (!best.found || kept < least)) {
			best, least = p, kept
		}
	}
	if best.theta == nil {
		return best, decline("the rows to discount do not settle")
	}
	return best, nil
}

// takeBack returns the pilot that a start leads to, and the share of the rows that it keeps, which is 0 if it leads to none.
func (r *rehearsal) takeBack(ctx context.Context, l *likelihood, theta []float64) (p pilot, kept float64, err error) {
	if theta != nil {
		p, err = r.rounds(ctx, l, theta, beyondReach)
	}
	if err != nil || p.theta == nil {
		return p, 0, err
	}
	// Depths include the constant in logp, so a cutoff holds only for the parameters at which it was found.
	last, err := l.at(p.theta, nil).withCutoff(ctx, beyondReach)
	if err != nil {
		return p, 0, err
	}
	p.cutoff = last.cutoff
	return p, last.keptShare(last.cache.sets), nil
}

// trimmed is the share of the rows that a robust pilot may leave out, and so the most outliers that it is sure to resist.
const trimmed = 0.15

// centralRows leaves out those that lie far out in some column. A cluster of them could hide
// from the depth by stretching a covariance, and one with a far covariate by tilting a slope.
func (c *programs) centralRows(sample objective.Sample) (rows []int) {
	const far = 4 // robust standard deviations
	columns := c.coordinates(sample.Columns[c.model.Data.Name])
	for _, z := range c.model.Given {
		columns = append(columns, sample.Columns[z.Name]...)
	}
	distances := make([]float64, sample.N)
	for _, column := range columns {
		centre := stats.Median(column, sample.Weights())
		spread := stats.TypicalSize(column, sample.Weights(), centre)
		for row, value := range column {
			distances[row] = max(distances[row], math.Abs(value-centre)/spread)
		}
	}
	limit := max(far, stats.Quantile(distances, sample.Weights(), 1-trimmed))
	for row, distance := range distances {
		if !(distance > limit) {
			rows = append(rows, row)
		}
	}
	return rows
}

// trim leaves out the deepest rows.
func trim(rows, _ []weighted, _ float64) cutoff {
	return cutoff{tailDepth(rows, trimmed) - ramp/2}
}

// beyondReach cuts where the model has next to no probability left, or sooner if the rows crowd a tail far more than it can explain.
// Each further cut needs a crowd of its own. One that followed single rows inwards would thin the tail, and bias its weight.
func beyondReach(rows, model []weighted, count float64) cutoff {
	const (
		negligible = 1e-5 // a tail that says next to nothing about any parameter
		farTail    = 0.02 // the most probability that a crowded tail may have
		leastCrowd = 3    // rows
		crowding   = 3    // times what the model expects, and as many standard deviations more
		clearance  = 1.25 // ramps, so that the crowd gets no share
	)
	depth := tailDepth(model, negligible)
	tail, observed, expected := 0.0, 0.0, 0.0
	for _, row := range rows {
		for ; len(model) > 0 && model[0].depth >= row.depth; model = model[1:] {
			tail, expected = tail+model[0].probability, expected+model[0].probability*count
		}
		if tail > farTail {
			break
		}
		observed += row.probability * count
		if observed > leastCrowd+crowding*(expected+math.Sqrt(expected)) {
			depth, observed, expected = min(depth, row.depth-clearance*ramp), 0, 0
		}
	}
	return cutoff{depth}
}

// tailDepth returns the depth beyond which a distribution has the given probability.
func tailDepth(deepestFirst []weighted, probability float64) float64 {
	for _, w := range deepestFirst {
		if probability -= w.probability; probability <= 0 {
			return w.depth
		}
	}
	return deepestFirst[len(deepestFirst)-1].depth
}

// depths are those of the rows and of the members of their sets, under the pilot.
type depths struct {
	rows, members []float64
	probability   []float64 // of each member within its set
}

// depths takes the top to be the highest member of a row's own set if the density varies with covariates, and otherwise 0.
func (l *likelihood) depths(s *sets) depths {
	w, logp := &worker{programs: l.programs}, l.logp.Bind(l.layout.Values(l.pilot))
	m := w.evaluate(logp, s, l.sample.Rows)
	ofRows, _ := run(logp, l.sample.Rows, &w.atRows)
	d := depths{l.depthsOf(l.sample.Columns[l.model.Data.Name], ofRows), l.depthsOf(s.points, m.logp), m.probability}
	for row := 0; row < len(d.rows) && len(l.model.Given) > 0; row++ {
		own := m.in(row, d.members)
		top := floats.Min(own)
		floats.AddConst(-top, own)
		d.rows[row] -= top
	}
	return d
}

// depthsOf returns minus the log-density in the chart. It is infinite where that does not exist.
func (l *likelihood) depthsOf(x [][]float64, logp []float64) []float64 {
	_, depths := l.points(l.coordinates(x))
	for k, logJacobian := range depths {
		depths[k] = -logp[k] - logJacobian
		if math.IsNaN(depths[k]) {
			depths[k] = math.Inf(1)
		}
	}
	return depths
}

// withCutoff returns the likelihood with the cutoff that a rule chooses, or as it is for a nil rule.
func (l *likelihood) withCutoff(ctx context.Context, rule cutoffRule) (*likelihood, error) {
	if rule == nil {
		return l, nil
	}
	s, err := l.sets(ctx)
	if err != nil {
		return nil, err
	}
	d, count := l.depths(s), l.sample.Count()
	frequency := l.sample.Weights()
	if frequency == nil {
		frequency = slices.Repeat([]float64{1}, l.sample.N)
	}
	var rows, model []weighted
	for row, depth := range d.rows {
		rows = append(rows, weighted{depth, frequency[row] / count})
	}
	for k, depth := range d.members {
		probability := d.probability[k]
		if !l.design.shared() {
			probability *= frequency[k/s.size] / count
		}
		// A row is no evidence that the model reaches as far as itself.
		if probability > 0 && (l.design.shared() || depth != d.rows[k/s.size]) {
			model = append(model, weighted{depth, probability})
		}
	}
	for _, distribution := range [][]weighted{rows, model} {
		slices.SortFunc(distribution, func(a, b weighted) int { return cmp.Compare(b.depth, a.depth) })
	}
	c := rule(rows, model, count)
	thinned := l.at(l.pilot, &c)
	thinned.cache.sets = c.thin(s, d)
	return thinned, nil
}

// thin returns the sets with each member's weight, and each row, cut down to its share.
func (c cutoff) thin(s *sets, d depths) *sets {
	thinned := *s
	thinned.logWeight, thinned.kept = slices.Clone(s.logWeight), make([]float64, len(d.rows))
	for k, depth := range d.members {
		thinned.logWeight[k] += math.Log(c.share(depth))
	}
	for row, depth := range d.rows {
		thinned.kept[row] = c.share(depth)
	}
	return &thinned
}

// discounted returns the rows, as they were given, that count for less than half.
func (l *likelihood) discounted(s *sets) (rows []int) {
	weights, first := l.given.Weights(), 0
	for row := range l.given.N {
		if first < len(s.kept) && s.kept[first] < 0.5 {
			rows = append(rows, row)
		}
		first++
		if l.sample.N != l.given.N {
			first += int(weights[row]) - 1
		}
	}
	return rows
}
