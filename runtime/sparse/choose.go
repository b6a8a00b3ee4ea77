package sparse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/runtime/objective"
)

// A Criterion chooses among the steps of a Path.
type Criterion string

// The criteria.
const (
	// EBIC is the extended Bayesian information criterion with γ = 1/2: the deviance,
	// plus log n + log m for each of the m penalised entries that is not at its kink.
	EBIC Criterion = "ebic"
	// BIC is EBIC without log m.
	BIC Criterion = "bic"
	// CrossValidation is the objective, without the penalty, on rows that were left out of the fit.
	CrossValidation Criterion = "cv"
)

const folds = 5

// forPenalty settles the default, and refuses a criterion that does not apply.
func (c Criterion) forPenalty(pen penalty) (Criterion, error) {
	switch {
	case !slices.Contains([]Criterion{"", EBIC, BIC, CrossValidation}, c):
		return c, fmt.Errorf("there is no criterion %q: use ebic, bic or cv", c)
	case c == "" && pen.empty():
		return CrossValidation, nil
	case c == "":
		return EBIC, nil
	case c != CrossValidation && pen.empty():
		return c, fmt.Errorf("%s counts the entries that are not 0, and a smooth penalty sets none to 0: use --select cv", c)
	}
	return c, nil
}

func (w *walk) choose(ctx context.Context, trace *Trace) error {
	if trace.Chosen = slices.IndexFunc(trace.Steps, func(s Step) bool { return s.Converged }); trace.Chosen < 0 {
		trace.Chosen = 0
		return nil
	}
	if trace.Criterion == CrossValidation {
		return w.crossValidate(ctx, trace)
	}
	return w.inform(ctx, trace)
}

// chooseLowest takes the lowest score, and among equals the strongest penalty.
func (t *Trace) chooseLowest() {
	lowest := math.Inf(1)
	for k, step := range t.Steps {
		if step.Score < lowest {
			t.Chosen, lowest = k, step.Score
		}
	}
}

// inform scores the steps by an information criterion. The objective is no log-likelihood, and has
// units: freeing an entry that is truly 0 lowers 2n times it by c χ²₁, where c is the variance of that
// entry's gradient over its curvature. So the deviance is 2n objective / c, with c taken at the chosen step.
func (w *walk) inform(ctx context.Context, trace *Trace) error {
	n, values := w.count(), make([]float64, len(trace.Steps))
	for k, step := range trace.Steps {
		if values[k] = math.NaN(); step.Converged {
			values[k] = step.loss
		}
	}
	price := math.Log(n)
	if trace.Criterion == EBIC {
		price += math.Log(float64(len(w.penalised())))
	}
	half := w.plain.On(w.Sample.Subsample(min(w.Sample.N/2, 2000), w.Seed))
	for round, last := 0, -1; round < 3 && trace.Chosen != last; round++ {
		last = trace.Chosen
		c, err := w.dispersion(ctx, half, trace.Steps[last].Theta)
		if err != nil {
			return err
		}
		if !(c > 0 && finite(c)) {
			return errors.New("the rows' gradients do not vary, so an information criterion has no scale: use --select cv")
		}
		for k := range trace.Steps {
			trace.Steps[k].Score = 2*n*values[k]/c + price*float64(trace.Steps[k].Free)
		}
		trace.chooseLowest()
	}
	return nil
}

func (w *walk) penalised() []int {
	return slices.DeleteFunc(positions(len(w.held)), func(k int) bool { return !w.held[k] })
}

// dispersion returns the mean over the penalised entries of C[k, k] / H[k, k]. With many entries, it
// takes C from how far the gradient on half of the rows lies from that on all, which needs no matrix.
func (w *walk) dispersion(ctx context.Context, half objective.Objective, theta []float64) (float64, error) {
	curvature, err := w.curvatures(ctx, theta)
	if err != nil {
		return 0, err
	}
	variance, whole := make([]float64, len(theta)), make([]float64, len(theta))
	if _, err := w.plain.Evaluate(ctx, theta, whole); err != nil {
		return 0, err
	}
	if len(theta) <= maxDense {
		spread, err := w.plain.Spread(ctx, theta)
		if err != nil {
			return 0, err
		}
		for k, g := range whole {
			variance[k] = spread.At(k, k) - g*g
		}
	} else {
		if _, err := half.Evaluate(ctx, theta, variance); err != nil {
			return 0, err
		}
		floats.Sub(variance, whole)
		floats.Mul(variance, variance)
		floats.Scale(1/w.halfNoise(), variance)
	}
	sum, count := 0.0, 0.0
	for _, k := range w.penalised() {
		if curvature[k] > 0 {
			sum, count = sum+variance[k]/(2*curvature[k]), count+1
		}
	}
	return sum / count, nil
}

// halfNoise returns the variance of the mean over half of the rows about the mean over all, for terms of variance 1.
func (w *walk) halfNoise() float64 {
	rows, unevenness := float64(w.Sample.N), 1.0
	if weights := w.Sample.Weights(); weights != nil {
		unevenness = rows * floats.Dot(weights, weights) / math.Pow(floats.Sum(weights), 2)
	}
	return unevenness * (1/float64(min(w.Sample.N/2, 2000)) - w.Sample.Count()/w.count()/rows)
}

// curvatures returns the diagonal of the metric of the objective without its penalty.
func (w *walk) curvatures(ctx context.Context, theta []float64) ([]float64, error) {
	diagonal := make([]float64, len(theta))
	if linear, ok := w.plain.(objective.Linear); ok {
		q, err := linear.Quadratic(ctx)
		if err != nil {
			return nil, err
		}
		for _, block := range q.Blocks {
			for r, k := range block.Index {
				diagonal[k] += block.A.At(r, r)
			}
		}
		return diagonal, nil
	}
	metric, err := w.plain.Metric(ctx, theta)
	for k := 0; k < len(theta) && err == nil; k++ {
		diagonal[k] = metric.At(k, k)
	}
	return diagonal, err
}

func (w *walk) crossValidate(ctx context.Context, trace *Trace) error {
	if w.Sample.N < 2*folds {
		return fmt.Errorf("cross-validation needs at least %d rows, and there are %d: give more rows", 2*folds, w.Sample.N)
	}
	values := make([]float64, len(trace.Steps))
	for k, step := range trace.Steps {
		if values[k] = step.Value; step.Converged {
			trace.Steps[k].Score = 0
		}
	}
	for number := range folds {
		training := *w.Problem
		training.Sample = fold{w.Sample, w.Seed, number, false}.sample()
		f := &fitter{Problem: &training, Options: w.Options, plain: w.plain.On(training.Sample)}
		f.Count *= 1 - 1.0/folds
		steps, err := w.steps(ctx, f, values)
		if err != nil {
			return err
		}
		test := w.plain.On(fold{w.Sample, w.Seed, number, true}.sample())
		for k := range values {
			score := math.NaN()
			if k < len(steps) && steps[k].Converged {
				if score, err = test.Evaluate(ctx, steps[k].Theta, nil); err != nil {
					return err
				}
			}
			trace.Steps[k].Score += score / folds
		}
	}
	if trace.chooseLowest(); !finite(trace.Steps[trace.Chosen].Score) {
		return fmt.Errorf("no value of %s could be fitted in every fold of the cross-validation: give larger values, or more rows", w.Const)
	}
	return nil
}

// A fold is the rows that one round of cross-validation leaves out, or else all the others.
// Each run of rows deals one to every fold at random, so that folds are alike even in a sorted file.
type fold struct {
	whole   objective.Sample
	seed    uint64
	number  int
	leftOut bool
}

func (f fold) sample() objective.Sample {
	part := objective.Sample{Rows: f.pick(f.whole.Rows, rand.New(rand.NewPCG(f.seed, 0)))}
	if f.whole.Stream != nil {
		part.Stream = f
	}
	return part
}

func (f fold) pick(rows codegen.Rows, random *rand.Rand) codegen.Rows {
	var picked []int
	for first := 0; first < rows.N; first += folds {
		for offset, number := range random.Perm(folds) {
			if first+offset < rows.N && (number == f.number) == f.leftOut {
				picked = append(picked, first+offset)
			}
		}
	}
	return rows.Pick(picked)
}

// Batches implements codegen.Source.
func (f fold) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	random := rand.New(rand.NewPCG(f.seed, 0))
	return f.whole.Batches(ctx, func(rows codegen.Rows) error {
		if picked := f.pick(rows, random); picked.N > 0 {
			return yield(picked)
		}
		return nil
	})
}
