package mcmc

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang/stats"
)

// Diagnostics say how well the chains mixed. With covariates, each is the worst over the rows.
type Diagnostics struct {
	// Mixed is false if the chains disagree, so that the draws may not follow the model.
	Mixed bool `json:"mixed"`
	// RHat is the largest split R-hat of a coordinate, its spread or the log-density.
	RHat float64 `json:"r_hat"`
	// EffectiveSize is the number of independent draws that would be as precise.
	EffectiveSize float64 `json:"effective_size"`
	// Thinning is the number of sweeps between a chain's draws.
	Thinning int `json:"thinning"`
	// Divergent is the fraction of trajectories with very short steps that still left the density.
	Divergent float64 `json:"divergent"`
	// Modes is the number of separate modes that were found.
	Modes int `json:"modes"`
	// Unexplored is set if much of the mass lies in modes that the search came on only once.
	Unexplored bool `json:"unexplored"`
}

// Warnings lists the reasons to doubt n draws.
func (d Diagnostics) Warnings(n int) (warnings []string) {
	switch {
	case !d.Mixed:
		warnings = append(warnings, fmt.Sprintf("poor mixing: the chains disagree (split R-hat %.2f, effective size %.0f of %d), so the draws may not "+
			"follow the model, and separate modes may have the wrong weights; a narrow curved ridge or very many modes can cause this", d.RHat, d.EffectiveSize, n))
	case d.EffectiveSize < float64(n)/2:
		warnings = append(warnings, fmt.Sprintf("slow mixing: the %d draws are worth about %.0f independent ones", n, d.EffectiveSize))
	}
	if d.Divergent > maxDivergent {
		warnings = append(warnings, fmt.Sprintf("%.0f%% of even the finest trajectories diverged: the density has a wall or a narrow neck, near which "+
			"draws may be too few; if logp exists only in part of the domain, declare that part", 100*d.Divergent))
	}
	if d.Unexplored {
		warnings = append(warnings, fmt.Sprintf("the density has at least %d separate modes, and the search may have missed heavy ones", d.Modes))
	}
	return warnings
}

func combine(reports []Diagnostics) Diagnostics {
	all := Diagnostics{Mixed: true}
	for _, d := range reports {
		all.Mixed, all.Unexplored = all.Mixed && d.Mixed, all.Unexplored || d.Unexplored
		all.RHat, all.Divergent = max(all.RHat, d.RHat), max(all.Divergent, d.Divergent)
		all.Thinning, all.Modes = max(all.Thinning, d.Thinning), max(all.Modes, d.Modes)
		all.EffectiveSize += d.EffectiveSize
	}
	return all
}

const (
	// trialLength is the number of draws from each chain in a trial, after trialBurnIn that are dropped.
	trialLength, trialBurnIn = 16, 2
	// Thinning rises until successive draws correlate by goalCorrelation, give or take noiseMargin
	// standard errors, which the worst of many features reaches by chance.
	goalCorrelation, noiseMargin = 0.02, 3.5
	// It begins at firstThinning, and grows by a factor between these two, as a short trial predicts it only roughly.
	firstThinning, minGrowth, maxGrowth = 4, 1.5, 3
	// One draw may cost coordinateBudget evaluations divided by the dimension, but within these bounds.
	coordinateBudget, minBudget, maxBudget = 1 << 16, 512, 4096
	// maxRHat is the split R-hat, before an allowance for noise, up to which the chains agree.
	maxRHat = 1.03
	// maxDivergent is the share of divergent trajectories that earns a warning.
	maxDivergent = 0.05
	// A feature that differs in fewer than about minDiffering draws says nothing about mixing.
	minDiffering = 20
)

// A trial is a short run at one thinning.
type trial struct {
	thinning, chains int
	kept             int           // the chains that go on to make draws
	snapshots        [][][]float64 // for each draw, the coordinates and then the log-density, by chain

	// The worst over all features:
	rHat        float64
	correlation float64 // between a chain's successive draws

	// How the trials came to this one:
	firstCorrelation float64
	lengthenings     int
}

// noise returns the standard error of a correlation.
func (t *trial) noise() float64 { return 1 / math.Sqrt(float64(t.chains*trialLength)) }

// mixed reports whether the chains agree.
func (t *trial) mixed() bool { return t.rHat < maxRHat+t.noise() }

// worstOf returns the trial with the most thinning, with the worst diagnostics of any. Some of the trials may be nil.
func worstOf(trials []*trial) *trial {
	run := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t == nil })
	worst := *slices.MaxFunc(run, func(a, b *trial) int { return a.thinning - b.thinning })
	for _, t := range run {
		worst.rHat, worst.correlation = max(worst.rHat, t.rHat), max(worst.correlation, t.correlation)
		worst.firstCorrelation = max(worst.firstCorrelation, t.firstCorrelation)
	}
	return &worst
}

// covers reports whether more trials would add nothing to a precedent: the first is no slower than its own was,
// or else it has shown already that the draws are in doubt.
func (t *trial) covers(first *trial) bool {
	return t != nil && t.thinning > firstThinning && (first.correlation < t.firstCorrelation+2*first.noise() || !t.mixed())
}

// chooseThinning runs trials, with ever more sweeps between draws, until draws are uncorrelated or cost too much.
// A precedent, which may be nil, may spare all but the first. The draws are how many will be wanted.
func chooseThinning(ctx context.Context, chains population, precedent *trial, draws int) (*trial, error) {
	columns, _ := chains.state()
	budget := min(max(coordinateBudget/len(columns), minBudget), maxBudget)
	firstCorrelation, lengthenings := 0.0, 0
	for thinning := firstThinning; ; {
		t, err := runTrial(ctx, chains, thinning)
		if err != nil {
			return nil, err
		}
		if thinning == firstThinning {
			firstCorrelation = t.correlation
		}
		t.firstCorrelation, t.lengthenings = firstCorrelation, lengthenings
		if t.correlation < goalCorrelation+noiseMargin*t.noise() && t.rHat < 1+t.noise() {
			return t, nil
		}
		if thinning == firstThinning && precedent.covers(t) {
			return follow(ctx, chains, *precedent, budget, draws)
		}
		growth := math.Log(goalCorrelation) / math.Log(min(max(t.correlation, goalCorrelation), 0.99))
		if growth > maxGrowth {
			chains.lengthenMoves()
			lengthenings++
		}
		thinning = min(int(math.Ceil(float64(thinning)*min(max(growth, minGrowth), maxGrowth))), budget/chains.cost())
		if 4*thinning <= 5*t.thinning { // The budget leaves too little to gain.
			return t, nil
		}
	}
}

// follow tunes the chains as a precedent was, and returns it with one draw of theirs, after the same burn-in.
func follow(ctx context.Context, chains population, precedent trial, budget, draws int) (*trial, error) {
	for range precedent.lengthenings {
		chains.lengthenMoves()
	}
	chains.keep(draws)
	precedent.thinning = max(firstThinning, min(precedent.thinning, budget/chains.cost()))
	err := advance(ctx, chains, (trialBurnIn+1)*precedent.thinning)
	columns, logDensities := chains.state()
	precedent.snapshots, precedent.kept = [][][]float64{cloneColumns(columns)}, len(logDensities)
	return &precedent, err
}

func runTrial(ctx context.Context, chains population, thinning int) (*trial, error) {
	t := &trial{thinning: thinning, rHat: 1}
	for draw := -trialBurnIn; draw < trialLength; draw++ {
		if err := advance(ctx, chains, thinning); err != nil {
			return nil, err
		}
		columns, logDensities := chains.state()
		t.chains, t.kept = len(logDensities), len(logDensities)
		if draw >= 0 {
			t.snapshots = append(t.snapshots, cloneColumns(append(slices.Clip(columns), logDensities)))
		}
	}
	// Stuck chains may show in no one coordinate, but only in how much they resemble each other.
	innerProducts := codegen.NewColumns(2, trialLength*t.chains)
	feature := make([]float64, 0, trialLength*t.chains)
	for j := range t.snapshots[0] {
		feature = feature[:0]
		for _, snapshot := range t.snapshots {
			feature = append(feature, snapshot[j]...)
		}
		t.examineWithSpread(feature)
		mean := stats.Mean(feature, nil)
		for chain, sum := range innerProducts {
			floats.AddScaled(sum, feature[chain]-mean, feature)
		}
	}
	if len(t.snapshots[0]) > 2 {
		for _, sum := range innerProducts {
			t.examineWithSpread(sum)
		}
	}
	return t, nil
}

// examineWithSpread examines a feature and its distance from its centre. It first
// squeezes the feature, in place, to a bounded one that has moments whatever the tails.
func (t *trial) examineWithSpread(feature []float64) {
	first := slices.Sorted(slices.Values(feature[:t.chains]))
	median, scale := first[t.chains/2], first[3*t.chains/4]-first[t.chains/4]+math.SmallestNonzeroFloat64
	for k, x := range feature {
		feature[k] = (x - median) / (math.Abs(x-median) + 1.5*scale + 1e-12*math.Abs(median))
	}
	t.examine(feature)
	mean, folded := stats.Mean(feature, nil), make([]float64, len(feature))
	for k, x := range feature {
		folded[k] = math.Abs(x - mean)
	}
	t.examine(folded)
}

// examine takes in one feature of the draws, given snapshot by snapshot. Moments are about the
// mean of all chains, so a chain that is stuck counts as correlated.
func (t *trial) examine(feature []float64) {
	const half = trialLength / 2
	x := slices.Clone(feature)
	floats.AddConst(-floats.Sum(x)/float64(len(x)), x)
	variance := floats.Dot(x, x) / float64(len(x))
	if variance < 1e-12 || floats.Dot(x, x) < minDiffering*math.Pow(floats.Norm(x, math.Inf(1)), 2) {
		return
	}
	lagged := len(x) - t.chains
	t.correlation = max(t.correlation, floats.Dot(x[:lagged], x[t.chains:])/float64(lagged)/variance)

	sums := make([]float64, 2*t.chains)
	for draw := range trialLength {
		floats.Add(sums[draw/half*t.chains:][:t.chains], x[draw*t.chains:][:t.chains])
	}
	between := floats.Dot(sums, sums) / (half * half * float64(len(sums)))
	within := max(variance-between, 1e-6*variance) * half / (half - 1)
	t.rHat = max(t.rHat, math.Sqrt(variance/within))
}

// diagnostics describes n draws at the trial's thinning.
func (t *trial) diagnostics(n int) Diagnostics {
	rho := min(t.correlation, 1)
	return Diagnostics{
		Mixed:         t.mixed(),
		RHat:          t.rHat,
		EffectiveSize: max(float64(n)*(1-rho)/(1+rho), float64(min(n, t.chains))),
		Thinning:      t.thinning,
	}
}

func cloneColumns(columns [][]float64) [][]float64 {
	clone := codegen.NewColumns(len(columns), len(columns[0]))
	for j, column := range columns {
		copy(clone[j], column)
	}
	return clone
}
