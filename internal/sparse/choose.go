package sparse

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/internal/float"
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
		f := &fitter{Problem: &training, Options: w.Options, plain: w.plain.On(training.Sample), centring: w.centring}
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
	if trace.chooseLowest(); !float.Finite(trace.Steps[trace.Chosen].Score) {
		return fmt.Errorf("no value of %s could be fitted in every fold of the cross-validation: give larger values, or more rows", w.path.Const)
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
