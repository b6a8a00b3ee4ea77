// Package compare ranks models of the same observations.
//
// Each model is fitted as its file asks, and then all are scored by one proper scoring rule: the negative log-likelihood where
// quadrature gives it (score.go), and otherwise a contrast of each row with the same neighbours (contrast.go).
//
// A mean score on the rows that were fitted is too low, by about -tr Cov(ḡ, θ̂), for the score's mean gradient ḡ. With that added,
// it estimates the score on new rows. This is Konishi and Kitagawa's criterion, which holds whatever loss gave θ̂. It is Takeuchi's
// for maximum likelihood, and Akaike's if the model is also right. The covariance is a jackknife's (groups.go), and the
// tests of a difference are in difference.go.
package compare

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/infer"
	"msd/runtime/objective"
)

// A Ranking lists the models, best first.
type Ranking struct {
	Discrepancy Discrepancy
	Models      []Ranked
	Input       fit.Input // of the best
	Warnings    []*diag.Message
}

// A Ranked is a model's place.
type Ranked struct {
	Index      int // among the requests
	Method     string
	Parameters int
	// Effective is n times the correction, which for a right model's likelihood is about the number of its parameters.
	Effective float64
	// Score is the corrected mean score of a row.
	Score float64
	// Difference is from the best model. For that one itself it has no error or p-value, which are NaN.
	Difference
}

// A candidate is a fitted model, with values for each observation.
type candidate struct {
	Ranked
	fit.Input
	estimate *fit.Estimate // nil if there are no parameters
	theta    []float64

	// observations has each repeat of a row written out, and origins says which row of the Input that is.
	observations objective.Problem
	origins      []int

	// Each matrix has a column for each parameter, or one of zeros.
	losses              []float64
	gradient, influence *mat.Dense
	analysis            *infer.Analysis // nil if there is no influence

	changes *mat.Dense // in the estimate, without each group
	noise   []float64  // each group's part of that of the Score
}

// Run fits and ranks the models. Its error is fit.ErrNoEstimate if one of them has no estimate.
func Run(ctx context.Context, requests []fit.Request) (*Ranking, error) {
	candidates, err := read(ctx, requests)
	if err != nil {
		return nil, err
	}
	ranking := &Ranking{}
	for _, c := range candidates {
		warnings, err := c.fit(ctx)
		if err != nil {
			return nil, c.named(err)
		}
		for _, warning := range warnings {
			ranking.Warnings = append(ranking.Warnings, diag.Errorf("%s: %w", c.File.Name, warning))
		}
	}
	candidates[0].Options.Stagef("comparing")
	if err := ranking.score(ctx, candidates); err != nil {
		return nil, err
	}
	for _, c := range candidates {
		if err := c.linearise(ctx); err != nil {
			return nil, c.named(err)
		}
	}
	groups, err := newGrouping(ctx, candidates)
	if err != nil {
		return nil, err
	}
	for _, c := range candidates {
		if err := c.correct(ctx, groups); err != nil {
			return nil, c.named(err)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.Score, b.Score) })
	best := candidates[0]
	best.Difference, ranking.Input = Difference{StdErr: math.NaN(), PValue: math.NaN()}, best.Input
	for _, c := range candidates {
		if c != best {
			if c.Difference, err = groups.difference(ctx, best, c); err != nil {
				return nil, err
			}
		}
		ranking.Models = append(ranking.Models, c.Ranked)
	}
	return ranking, nil
}

// named puts the model's name before an error.
func (c *candidate) named(err error) error { return diag.Errorf("%s: %w", c.File.Name, err) }

func (c *candidate) rows() objective.Sample { return c.observations.Sample }

func (c *candidate) fit(ctx context.Context) ([]*diag.Message, error) {
	if c.Layout.Size() == 0 {
		return nil, nil
	}
	c.Options.Stagef("fitting %s", c.File.Name)
	plan, err := fit.Prepare(ctx, c.Input)
	if err != nil {
		return nil, err
	}
	found, err := fit.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	c.estimate, c.theta, c.Method = &found.Estimate, found.Search.Theta, found.Name
	if found.Err() == nil {
		c.Parameters = c.chart().Dim()
	}
	if found.Uncertainty == nil { // That it has no standard errors does not matter here.
		return plan.Warnings, found.Err()
	}
	if c.Sample.Clusters() != nil && len(found.Uncertainty.Lone) > 0 { // It would fit its cluster's noise at no cost.
		return nil, diag.Errorf("%s rests on only one or two clusters, so the others cannot show what it is worth: drop the term, or leave out %v",
			c.Layout.Label(found.Uncertainty.Lone[0]), diag.Option("cluster"))
	}
	return found.Warnings, found.Err()
}

// correct sets the score, and its noise from how it would change without each group. With the change Δ in the estimate and the group's
// gradient G, its own part of the correction is G·Δ. The score would lose that, and the group's losses. It would move by ḡ·Δ, since
// the estimate need not minimise it, and the other rows would fit better by G·Δ / 2, which is much for a row far out.
func (c *candidate) correct(ctx context.Context, g grouping) (err error) {
	if c.changes, err = g.changes(ctx, c); err != nil {
		return err
	}
	losses, err := g.deviations(ctx, column(c.losses))
	if err != nil {
		return err
	}
	gradients, err := g.deviations(ctx, c.gradient)
	if err != nil {
		return err
	}
	slope := make([]float64, c.gradient.RawMatrix().Cols)
	for j := range slope {
		slope[j] = c.mean(mat.Col(nil, j, c.gradient))
	}
	correction := 0.0
	for k, share := range g.shares {
		change := c.changes.RawRowView(k)
		own := floats.Dot(gradients.RawRowView(k), change)
		correction += own
		moved := (1-share)*floats.Dot(slope, change) - own/2
		c.noise = append(c.noise, losses.At(k, 0)+own-moved)
	}
	g.centre(column(c.noise))
	c.Score = c.mean(c.losses) + correction
	c.Effective = correction * c.rows().Total()
	return nil
}

func (c *candidate) mean(values []float64) float64 { return stat.Mean(values, c.rows().Weights()) }

// gapsFrom returns how much each observation's loss exceeds another model's.
func (c *candidate) gapsFrom(other *candidate) []float64 {
	return floats.SubTo(make([]float64, len(c.losses)), c.losses, other.losses)
}
