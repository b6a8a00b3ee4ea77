package gof

import (
	"context"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/runtime/objective"
)

const (
	// maxRows is the most rows in a replicate that visits their pairs, or explores a density for each.
	// Without either, maxCheapRows take about as long.
	maxRows, maxCheapRows = 2000, 20_000
	// maxNumbers bounds the draws that are held at once, to 128 MB.
	maxNumbers = 1 << 24
)

// A simulator draws from the model under a hypothesis.
type simulator struct {
	hypothesis
	rows     codegen.Rows // whose covariates the draws keep
	limit    int          // on their number
	grouping *grouping    // nil for a simple random sample
	rounds   uint64
	mixed    bool // whether all the draws so far came from chains that agree
}

func newSimulator(h hypothesis, pairs bool) *simulator {
	limit := maxRows
	if !pairs && len(h.Model.Given) == 0 {
		limit = min(maxCheapRows, mostComparedRows(h))
	}
	if !h.Simple() {
		limit = min(limit, mostComparedRows(h))
	}
	s := &simulator{hypothesis: h, limit: limit, mixed: true}
	s.rows = s.part(h.Sample).Rows
	return s
}

// part returns the rows of a sample that get draws. They keep any sampling weights.
func (s *simulator) part(sample objective.Sample) objective.Sample {
	if sample.SamplingWeights() != nil {
		return sample.Subsample(s.limit, s.Seed)
	}
	return objective.Sample{Rows: sample.Observations(s.limit, s.Seed)}
}

// firstCount returns the number of draws for each row that serve the comparison, and the start of a bootstrap.
func (s *simulator) firstCount(pairs bool) int {
	if pairs && s.estimate != nil {
		return max(rivals(s.rows.N), firstReplicates)
	}
	return rivals(s.rows.N)
}

// draw returns count new samples, or as many as memory allows.
func (s *simulator) draw(ctx context.Context, count int) (mcmc.Replicates, error) {
	count = min(count, max(1, maxNumbers/(s.rows.N*s.Model.Data.Size())))
	s.rounds++
	draws, err := mcmc.Replicate(ctx, s.Model, mcmc.Request{Values: s.Layout.Values(s.theta), Seed: s.Seed + s.rounds<<32}, s.rows, count)
	s.mixed = s.mixed && (err != nil || draws.Mixed)
	return draws, err
}
