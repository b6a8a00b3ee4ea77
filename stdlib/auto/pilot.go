package auto

import (
	"context"
	"errors"
	"math"
	"sync"

	"msd/internal/descend"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/precondition"
	"msd/internal/search"
	"msd/internal/validity"
	"msd/runtime/objective"
	"msd/stdlib/optimizers"
)

// A pilot is where the sets are placed, and where the search on all rows starts.
type pilot struct {
	theta  []float64
	cutoff *cutoff // of a robust fit
	found  bool    // false if it is only where a failed search ended
	size   int     // of the sets, for a placedDesign
}

// A rehearsal finds the pilot on a part of the rows.
//
// A grid needs none to place it, so its likelihood is searched like any objective. Other sets start from a Stein
// estimate, and are good only near it. So each round places them anew and goes a short way downhill, until one gains little.
type rehearsal struct {
	*objective.Problem // on the part, in parameters that suit a search
	change             *precondition.Change
	switches           []string
	stein              func() (*minimise.Result, error) // nil if no Stein method applies
}

func newRehearsal(ctx context.Context, p *objective.Problem) *rehearsal {
	// The pilot is then within a quarter of a standard deviation of one row's information, which costs no precision.
	const leastRows, rowsEach = 1000, 20
	// If the model is wrong, chains pass on a few per cent of the pilot's error, so that must stay within a few standard errors.
	const leastShare = 16
	few, rows := *p, max(leastRows, rowsEach*p.Layout.Size())
	if p.Model.Data.Size() > 1 {
		rows = max(rows, min(int(allRows(p.Sample))/leastShare, p.Sample.Pilot().N))
	}
	few.Sample = p.Representative(rows)
	if p.Model.SupportMoves() { // Every row must lie inside the pilot's.
		few.Sample = objective.Sample{Rows: p.Sample.Rows}
	}
	r := &rehearsal{change: precondition.Find(&few)}
	r.Problem = r.change.Rewrite(&few)
	r.switches = validity.Check(r.Problem, objective.Estimator{}, nil).Switches()
	return r.on(ctx, r.Sample)
}

// on returns the rehearsal on other rows.
func (r rehearsal) on(ctx context.Context, sample objective.Sample) *rehearsal {
	problem := *r.Problem
	problem.Sample = sample
	r.Problem, r.stein = &problem, sync.OnceValues(func() (*minimise.Result, error) { return r.steinEstimate(ctx) })
	return &r
}

func (r *rehearsal) task(obj objective.Objective) minimise.Task {
	task := descend.Task{Problem: r.Problem, Objective: obj, Optimizer: optimizers.LBFGS}
	if r.Pilot != nil {
		task.Progress = func(step search.Step) { r.Pilot(r.change.Declared(step.Theta), step.Value, step.Rows) }
	}
	return minimise.Task{Task: task, Switches: r.switches}
}

// run returns the pilot, in the declared parameters, for a likelihood on all rows.
func (r *rehearsal) run(ctx context.Context, whole *likelihood) (p pilot, err error) {
	l := whole.on(r.Sample)
	if r.change != nil {
		if l, err = newLikelihood(r.Problem); err != nil {
			return p, err
		}
	}
	if r.Robust {
		p, err = r.resist(ctx, l)
	} else {
		p, err = r.estimate(ctx, l)
	}
	if design, placed := whole.design.(placedDesign); placed && err == nil {
		p, err = r.enlarge(ctx, l, p, design.sizes())
	}
	p.theta = r.change.Declared(p.theta)
	return p, err
}

func (r *rehearsal) estimate(ctx context.Context, l *likelihood) (pilot, error) {
	if _, placed := l.design.(placedDesign); placed {
		return r.sharpen(ctx, l)
	}
	result, err := minimise.Run(ctx, r.task(l))
	if errors.Is(err, search.ErrNoValue) || err == nil && !result.Converged() {
		result, err = r.retry(ctx, l, result)
	}
	if errors.Is(err, search.ErrNoValue) {
		return pilot{}, decline("the likelihood is not finite at any start")
	}
	if err != nil {
		return pilot{}, err
	}
	return pilot{theta: result.Theta, found: result.Converged()}, l.checkQuadrature(ctx, result)
}

// retry searches from the Stein estimate, since every guess may have been a density that cannot be normalised.
// It returns the failure, which may be nil, unless that finds a lower minimum.
func (r *rehearsal) retry(ctx context.Context, l *likelihood, failure *minimise.Result) (*minimise.Result, error) {
	stein, err := r.stein()
	if err == nil && stein != nil && stein.Converged() {
		var result *minimise.Result
		result, err = minimise.From(ctx, r.task(l), stein.Theta)
		if err == nil && result.Converged() && (failure == nil || result.Objective < failure.Objective) {
			return result, nil
		}
	}
	if err != nil && !errors.Is(err, search.ErrNoValue) {
		return nil, err
	}
	if failure == nil {
		return nil, search.ErrNoValue
	}
	return failure, nil
}

// sharpen takes the first start that leads to a minimum.
func (r *rehearsal) sharpen(ctx context.Context, l *likelihood) (pilot, error) {
	var best pilot
	for theta, err := range r.starts(ctx, l) {
		if err != nil {
			return pilot{}, err
		}
		p, err := r.rounds(ctx, l, theta, nil)
		if err != nil || p.found {
			return p, err
		}
		if best.theta == nil {
			best = p
		}
	}
	if best.theta == nil {
		return best, decline("the likelihood has no minimum near the Stein estimate")
	}
	return best, nil
}

// rounds sharpens theta until it settles. The pilot has no theta if it never does. A rule, if given, sets the cutoff of each round.
func (r *rehearsal) rounds(ctx context.Context, l *likelihood, theta []float64, rule cutoffRule) (pilot, error) {
	const (
		maxRounds = 40
		surveys   = 2    // of a descent: each allows about two standard deviations of one row, or a factor of 6 in a scale
		smallGain = 0.05 // in the loss: half the squared distance moved, in those standard deviations
		noGain    = 1e-6 // which, far from a minimum, shows a flat tail
		close     = 2    // standard errors
	)
	for range maxRounds {
		placed, err := l.at(theta, nil).withCutoff(ctx, rule)
		if err != nil {
			return pilot{}, err
		}
		task := r.task(placed).Task
		task.MaxRounds = surveys
		trace, err := descend.Within(ctx, task, theta, descend.Roughly)
		if errors.Is(err, search.ErrNoValue) {
			break
		}
		if err != nil {
			return pilot{}, err
		}
		enough := smallGain
		if rule != nil { // The cutoff moves with the estimate, so both must come to rest.
			enough = float64(len(theta)) / r.Sample.Count()
		}
		theta = trace.Theta
		gain := trace.Rounds[0].Value - trace.Objective
		if gain < enough && trace.Distance < close {
			return pilot{theta: theta, found: trace.Defect.Kind == search.None}, nil
		}
		if gain < noGain {
			return pilot{theta: theta}, nil
		}
	}
	return pilot{}, nil
}

// enlarge chooses the size of the sets. What they miss of the information falls as 1 / size, or faster,
// so it is at most what they gain over sets of half the size. It is large if modes are narrow or the chains slow.
func (r *rehearsal) enlarge(ctx context.Context, l *likelihood, p pilot, final setSize) (pilot, error) {
	const (
		sought = 0.05 // share of the information to miss, which adds half as much to a standard error
		unsure = 0.35 // a gain that is too near its limit of 1/2 to say how much is missing
	)
	for p.size = final.size; p.found && p.size < final.most; {
		whole, err := l.resized(p.size).at(p.theta, p.cutoff).Metric(ctx, p.theta)
		if err != nil {
			return p, err
		}
		half, err := l.resized(p.size/4*2).at(p.theta, p.cutoff).Metric(ctx, p.theta)
		if err != nil {
			return p, err
		}
		gain := 0.0
		for k := range p.theta {
			if whole.At(k, k) > 0 {
				gain = max(gain, 1-half.At(k, k)/whole.At(k, k))
			}
		}
		p.size = min(final.most, int(float64(p.size)*max(1, gain/sought))/2*2)
		if gain < unsure {
			break
		}
	}
	p.size = max(p.size, final.least)
	return p, nil
}

// checkQuadrature declines a fit whose normalising constant changes on a finer and longer mesh.
func (l *likelihood) checkQuadrature(ctx context.Context, result *minimise.Result) error {
	const tolerance = 0.01 // in its logarithm: a jump in the density costs a tenth of this
	q, is := l.design.(quadrature)
	if !is {
		return nil
	}
	finer := l.at(result.Theta, nil)
	q.resolution = finerMesh
	finer.design = q
	value, err := finer.Evaluate(ctx, result.Theta, nil)
	if err == nil && !(math.Abs(value-result.Objective) < tolerance) && result.Cause != diagnose.Collapse {
		return decline("the density cannot be normalised by quadrature")
	}
	return err
}

// sharpened returns the likelihood at its pilot.
func (l *likelihood) sharpened(ctx context.Context, p pilot) (objective.Objective, error) {
	l = l.at(p.theta, p.cutoff)
	if p.size > 0 {
		l = l.resized(p.size)
	}
	if p.size > 0 || p.found || p.cutoff != nil {
		l.traits.Start = p.theta
	}
	if p.cutoff == nil {
		return l, nil
	}
	s, err := l.sets(ctx)
	if err != nil {
		return nil, err
	}
	l.traits.Note += ", with rows beyond the density's reach discounted"
	l.traits.Discounted = l.discounted(s)
	return l, nil
}
