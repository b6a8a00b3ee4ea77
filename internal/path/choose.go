package path

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/diag"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/runtime/objective"
)

// A Criterion chooses among the steps of a Path.
type Criterion string

// The criteria.
const (
	// EBIC is the extended Bayesian information criterion: the deviance of a step
	// without its shrinkage, plus a price for each penalised entry that is not at its kink.
	EBIC Criterion = "ebic"
	// BIC is EBIC with a price of log n.
	BIC Criterion = "bic"
	// CrossValidation is the objective, without the penalty, on rows that were left out of the fit.
	CrossValidation Criterion = "cv"
)

const folds = 5

var byCrossValidation = diag.Set("select", string(CrossValidation))

// forPenalty settles the default, and refuses a criterion that does not apply.
func (c Criterion) forPenalty(pen penalty.Penalty) (Criterion, error) {
	switch {
	case !slices.Contains([]Criterion{"", EBIC, BIC, CrossValidation}, c):
		return c, fmt.Errorf("there is no criterion %q: use ebic, bic or cv", c)
	case c == "" && pen.Empty():
		return CrossValidation, nil
	case c == "":
		return EBIC, nil
	case c != CrossValidation && pen.Empty():
		return c, diag.Errorf("%s counts the entries that are not 0, and a smooth penalty sets none to 0: use %v", c, byCrossValidation)
	}
	return c, nil
}

// price returns that of freeing one of m entries, with n rows. For EBIC it is log n + 2γ log m. Chen and Chen (2008) show
// that this keeps noise out if γ > 1 - log n / (2 log m), so γ is the larger of that and the usual 1/2.
func (c Criterion) price(n, m float64) float64 {
	if c == BIC {
		return math.Log(n)
	}
	return math.Log(max(n, m)) + math.Log(m)
}

func (w *walk) choose(ctx context.Context, trace *Trace) error {
	first := slices.IndexFunc(trace.Steps, Step.Converged)
	if first < 0 {
		return nil
	}
	trace.Chosen = first
	if trace.Criterion == CrossValidation {
		return w.crossValidate(ctx, trace)
	}
	return w.inform(ctx, trace)
}

// chooseLowest takes the lowest score, and reports whether there is any. Steps with the same information
// criterion have the same zeros, so it takes the one that shrinks least. Otherwise it takes the strongest penalty.
func (t *Trace) chooseLowest() (found bool) {
	lowest := math.Inf(1)
	for k, step := range t.Steps {
		if step.Score < lowest || found && step.Score == lowest && t.Criterion != CrossValidation {
			t.Chosen, lowest, found = k, step.Score, true
		}
	}
	return found
}

func (w *walk) crossValidate(ctx context.Context, trace *Trace) error {
	if w.Sample.N < 2*folds {
		return fmt.Errorf("cross-validation needs at least %d rows, and there are %d: give more rows", 2*folds, w.Sample.N)
	}
	clusters := w.Sample.Clusters()
	if clusters != nil && slices.Max(clusters)+1 < folds {
		return fmt.Errorf("cross-validation leaves out whole clusters, so it needs at least %d, and there are %g: give more clusters", folds, slices.Max(clusters)+1)
	}
	values := make([]float64, len(trace.Steps))
	for k, step := range trace.Steps {
		values[k] = step.Value
		if step.Converged() {
			trace.Steps[k].Score = 0
		}
	}
	for number := range folds {
		training := w.Task
		training.Task = training.With(fold{w.Sample, w.Seed, w.Lags != 0, number, false}.sample())
		steps, err := w.steps(ctx, minimise.New(training), values)
		if err != nil {
			return err
		}
		test := w.Objective.On(fold{w.Sample, w.Seed, w.Lags != 0, number, true}.sample())
		for k := range values {
			score := math.NaN()
			if k < len(steps) && steps[k].Converged() {
				if score, err = test.Evaluate(ctx, steps[k].Theta, nil); err != nil {
					return err
				}
			}
			trace.Steps[k].Score += score / folds
		}
	}
	if !trace.chooseLowest() {
		return fmt.Errorf("no value of %s could be fitted in every fold of the cross-validation: give larger values, or more rows", w.path.Const)
	}
	return nil
}

// A fold is the rows that one round of cross-validation leaves out, or else all the others.
// Each run of rows deals one to every fold at random, so that folds are alike even in a sorted file.
// Rows that depend on one another stay together: clusters are dealt whole, and a series is cut into stretches.
type fold struct {
	whole   objective.Sample
	seed    uint64
	series  bool
	number  int
	leftOut bool
}

func (f fold) sample() objective.Sample {
	part := objective.Sample{Rows: f.pick(f.whole.Rows, &objective.Position{}, float64(f.whole.N))}
	if f.whole.Stream != nil {
		part.Stream, part.Streamed = f, f.whole.Streamed*float64(part.N)/float64(f.whole.N)
	}
	return part
}

// pick takes the fold's share of the next rows, out of so many in all.
func (f fold) pick(rows codegen.Rows, next *objective.Position, total float64) codegen.Rows {
	numbered := objective.Sample{Rows: next.Number(rows)}
	units, deal := numbered.Numbers(), f.dealer()
	if f.series {
		deal = func(row int) int { return int(folds * float64(row) / total) }
	} else if numbered.Clusters() != nil {
		units = numbered.Clusters()
	}
	var picked []int
	for row, unit := range units {
		if (deal(int(unit)) == f.number) == f.leftOut {
			picked = append(picked, row)
		}
	}
	return numbered.Pick(picked)
}

// dealer returns the fold of a row or a cluster from its number alone, so that batches may come in any order.
func (f fold) dealer() func(unit int) int {
	run := -1
	var dealt []int
	return func(unit int) int {
		if unit/folds != run {
			run = unit / folds
			dealt = rand.New(new(objective.Randomness(f.seed, run))).Perm(folds)
		}
		return dealt[unit%folds]
	}
}

// Batches implements codegen.Source.
func (f fold) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	var next objective.Position
	return f.whole.Batches(ctx, func(rows codegen.Rows) error {
		picked := f.pick(rows, &next, f.whole.Total())
		if picked.N > 0 {
			return yield(picked)
		}
		return nil
	})
}
