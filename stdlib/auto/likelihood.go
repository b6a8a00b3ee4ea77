package auto

import (
	"context"
	"maps"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
	"msd/runtime/objective"
)

// A likelihood is the objective on one sample, with sets that one pilot estimate has placed.
type likelihood struct {
	*programs
	design design
	pilot  []float64
	cutoff *cutoff // nil unless the fit is robust
	traits objective.Traits

	given  objective.Sample // as it was given
	sample objective.Sample // with each repeat written out, if the sets are random
	cache  *cache
}

type cache struct {
	sync.Mutex
	sets  *sets
	other *likelihood // on the last rows that were not its own
}

func newLikelihood(p *objective.Problem) (*likelihood, error) {
	code, err := compile(p)
	if err != nil {
		return nil, err
	}
	d, err := newDesign(p, code)
	if err != nil {
		return nil, err
	}
	l := &likelihood{programs: code, design: d, pilot: p.Start(), traits: objective.Traits{Note: d.describe(), Secant: true}}
	return l.on(p.Sample), nil
}

func (l *likelihood) Traits() objective.Traits { return l.traits }

func (l *likelihood) On(sample objective.Sample) objective.Objective { return l.reusing(sample) }

// reusing is on, but keeps the sets if the rows are its own, or those that it was last given.
func (l *likelihood) reusing(sample objective.Sample) *likelihood {
	l.cache.Lock()
	defer l.cache.Unlock()
	for _, known := range []*likelihood{l, l.cache.other} {
		if known != nil && known.holds(sample) {
			return known
		}
	}
	l.cache.other = l.on(sample)
	return l.cache.other
}

// holds reports whether a sample has the very columns of the given one.
func (l *likelihood) holds(sample objective.Sample) bool {
	same := func(a, b []float64) bool { return &a[0] == &b[0] }
	return sample.N == l.given.N && sample.N > 0 && sample.Stream == nil && l.given.Stream == nil &&
		maps.EqualFunc(sample.Columns, l.given.Columns, func(a, b [][]float64) bool { return slices.EqualFunc(a, b, same) })
}

func (l likelihood) on(sample objective.Sample) *likelihood {
	if sample.Streamed == sample.Observed() && !l.design.shared() { // Every row is in memory, so their sets can be kept.
		sample = objective.Sample{Rows: sample.Rows}
	}
	l.given, l.sample, l.cache = sample, sample, &cache{}
	if sample.Frequencies() != nil && l.design.random() && sample.Stream == nil {
		l.sample = objective.Sample{Rows: sample.Observations(int(sample.Count()), 0)}
	}
	return &l
}

// at returns the likelihood with its sets placed by another pilot.
func (l likelihood) at(pilot []float64, c *cutoff) *likelihood {
	l.pilot, l.cutoff, l.cache = pilot, c, &cache{}
	return &l
}

// resized returns the likelihood of a placedDesign with sets of another size.
func (l likelihood) resized(size int) *likelihood {
	l.design, l.cache = l.design.(placedDesign).resized(size), &cache{}
	l.traits.Note = l.design.describe()
	return &l
}

// sets makes them on first use.
func (l *likelihood) sets(ctx context.Context) (*sets, error) {
	l.cache.Lock()
	defer l.cache.Unlock()
	if l.cache.sets != nil {
		return l.cache.sets, nil
	}
	s, err := l.design.sets(ctx, l.sample.Rows, l.pilot)
	if err == nil && l.cutoff != nil {
		s = l.cutoff.thin(s, l.depths(s))
	}
	if err == nil {
		l.cache.sets = s
	}
	return s, err
}

// terms are what a chunk of rows adds to the objective.
type terms struct {
	first     int // the number of its first row
	rows      codegen.Rows
	frequency []float64 // of each row
	kept      []float64 // the share of each row that counts
	weights   []float64 // their product
	members   members

	logp, loss []float64
	gradient   vector.Matrix // of the loss, in a row for each parameter
}

// A tally says what a pass adds up.
type tally struct {
	program   *codegen.Map
	size      int
	symmetric bool // whether the sums are a matrix of which only the lower triangle counts
	// rows adds the terms of some rows, and sets those of their sets, which have the given weights. Either may be nil.
	rows func(w *worker, sum []float64, t terms) error
	sets func(w *worker, sum []float64, m members, weights []float64) error
}

// mean makes one pass over the sample, and returns the tally's sums divided by the number of observations.
func (l *likelihood) mean(ctx context.Context, theta []float64, t tally) (_ []float64, err error) {
	p := pass{tally: t, bound: t.program.Bind(l.layout.Values(theta))}
	sum, count, shared := make([]float64, t.size), l.sample.Total(), l.design.shared()
	if shared {
		if p.all, err = l.sets(ctx); err != nil {
			return nil, err
		}
		w := l.workers.Get().(*worker)
		defer l.workers.Put(w)
		p.shared = new(w.evaluate(p.bound, p.all, codegen.Rows{}))
	}
	if t.rows != nil || !shared {
		seen, kept := codegen.Sums{0}, codegen.Tally(new(codegen.Sums(sum)))
		if t.symmetric {
			kept = codegen.Lower((&worker{programs: l.programs}).square(sum))
		}
		err = l.batches(codegen.Tallying(ctx, &seen, kept), func(rows codegen.Rows, s *sets) error {
			seen[0] += objective.Sample{Rows: rows}.Count()
			p.all = s
			return l.addBatch(ctx, p, rows, sum)
		})
		count = seen[0]
	}
	if err == nil && shared && t.sets != nil {
		err = t.sets(&worker{programs: l.programs}, sum, *p.shared, []float64{count * l.keptShare(p.all)})
	}
	floats.Scale(1/count, sum)
	return sum, err
}

// batches yields the whole sample with its sets. Those of a stream's rows are made anew, and alike, in each pass.
func (l *likelihood) batches(ctx context.Context, yield func(codegen.Rows, *sets) error) error {
	var next objective.Position
	return l.sample.Batches(ctx, func(rows codegen.Rows) error {
		owner := l
		if l.sample.Stream != nil && !l.design.shared() {
			owner = l.on(objective.Sample{Rows: next.Number(rows)})
			rows = owner.sample.Rows
		}
		s, err := owner.sets(ctx)
		if err != nil {
			return err
		}
		return yield(rows, s)
	})
}

func (l *likelihood) keptShare(s *sets) float64 {
	if s.kept == nil {
		return 1
	}
	return stat.Mean(s.kept, l.sample.Weights())
}

// A pass is a tally at one value of the parameters.
type pass struct {
	tally
	all    *sets
	bound  codegen.BoundMap
	shared *members // nil unless all rows have one set
}

// addBatch shares the rows among the cores. The cuts depend on their number alone.
func (l *likelihood) addBatch(ctx context.Context, p pass, rows codegen.Rows, sum []float64) error {
	const pointCost, maxJobs = 64, 32 // in instructions
	points := 1
	if p.shared == nil {
		points = p.all.size
	}
	bounds, step := codegen.Chunks(rows.N, points*(pointCost+p.bound.Width), maxJobs), max(1, chunkPoints/points)
	partial := make([][]float64, len(bounds)-1)
	err := parallel.For(ctx, len(partial), func(job int) (err error) {
		w := l.workers.Get().(*worker)
		defer l.workers.Put(w)
		partial[job] = make([]float64, len(sum))
		for from := bounds[job]; from < bounds[job+1] && err == nil; from += step {
			err = p.add(w, partial[job], p.terms(w, rows, from, min(from+step, bounds[job+1])))
		}
		return err
	})
	for k := 0; k < len(partial) && err == nil; k++ {
		floats.Add(sum, partial[k])
	}
	return err
}

func (p pass) add(w *worker, sum []float64, t terms) (err error) {
	if p.rows != nil {
		err = p.rows(w, sum, t)
	}
	if err == nil && p.sets != nil && p.shared == nil {
		err = p.sets(w, sum, t.members, t.weights)
	}
	return err
}

// terms evaluates rows from, ..., to-1.
func (p pass) terms(w *worker, rows codegen.Rows, from, to int) terms {
	t := terms{first: from, rows: rows.Slice(from, to)}
	if p.shared != nil {
		t.members = *p.shared
	} else {
		t.members = w.evaluate(p.bound, p.all.of(from, to), t.rows)
	}
	own := codegen.RowsOf(reuse(&w.ofRows, 3, t.rows.N))
	t.loss, t.weights, t.kept = own[0], own[1], own[2]
	t.logp, t.gradient = run(p.bound, t.rows, &w.atRows)
	subtractFrom(t.members.logSum, t.loss, t.logp)
	for j := range t.gradient.Rows {
		subtractFrom(t.members.expected.Row(j), t.gradient.Row(j), t.gradient.Row(j))
	}
	fill(t.kept, 1)
	t.frequency = objective.Sample{Rows: t.rows}.Weights()
	if t.frequency == nil {
		t.frequency = t.kept
	}
	if p.all.kept != nil {
		t.kept = p.all.kept[from:to]
		t.clearDiscounted()
	}
	floats.MulTo(t.weights, t.frequency, t.kept)
	return t
}

// subtractFrom sets out to a value for each set, or the one for all, less a value for each row.
func subtractFrom(ofSets, out, ofRows []float64) {
	if len(ofSets) == len(ofRows) {
		floats.SubTo(out, ofSets, ofRows)
		return
	}
	floats.ScaleTo(out, -1, ofRows)
	floats.AddConst(ofSets[0], out)
}

// clearDiscounted clears the terms of rows that do not count, since those may not be finite.
func (t terms) clearDiscounted() {
	for row, kept := range t.kept {
		if kept > 0 {
			continue
		}
		t.logp[row], t.loss[row] = 0, 0
		for j := range t.gradient.Rows {
			t.gradient.Row(j)[row] = 0
		}
	}
}
