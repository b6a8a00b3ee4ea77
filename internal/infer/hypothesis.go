package infer

// A hypothesis says that every entry of some e(θ) is 0. Its Wald statistic is eᵀ V⁻¹ e, for the delta method's covariance V of
// those entries that say something new, whose number is its degrees of freedom. V is itself noisy, so the p-value takes the
// statistic, with the scales of the intervals, to be Hotelling's T² (Tipton and Pustejovsky). For one entry that agrees with its interval.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/lang"
	"msd/symbolic"
)

// A Hypothesis is the Wald test of a model's `hypothesis` statement.
type Hypothesis struct {
	Name              string
	Statistic, PValue float64 // NaN if there is none
	Rank              int
	Fault             string // why there is no p-value
}

// restrictions are the independent entries of a hypothesis, combined so that they are orthonormal.
type restrictions struct {
	values    []float64
	gradients []float64 // by θ, one after another
	leftOver  float64   // the largest square of what a redundant entry adds to the others, in its own variances
	fault     string
}

// A restriction is one entry, with its gradient by the parameters that the hypothesis uses.
type restriction struct {
	value, variance, original float64 // original is the variance before other entries were taken out
	gradient                  []float64
}

// linearise reduces a hypothesis by Gram and Schmidt, in the inner product of a form that is
// singular only across a constraint. It takes the entry with the most left over first.
func (s *summary) linearise(named lang.Named, form *mat.SymDense) (r restrictions) {
	const redundant = 1e-13 // of an entry's variance, if no more is left of it
	entries, used := s.entriesOf(named)
	if slices.ContainsFunc(entries, func(e restriction) bool { return !float.Finite(e.value + floats.Sum(e.gradient)) }) {
		return restrictions{fault: "its formula has no value or no derivative at the estimate"}
	}
	if used == nil {
		return restrictions{fault: "it does not change with the parameters at the estimate"}
	}
	var block, covariance mat.SymDense
	block.SubsetSym(form, used)
	covariance.SubsetSym(s.covariance, used)
	whole := slices.Clone(entries)
	for k := range entries {
		entries[k].gradient = slices.Clone(entries[k].gradient)
		entries[k].variance = quadraticForm(&block, entries[k].gradient)
		for c, x := range entries[k].gradient {
			entries[k].original += x * x * block.At(c, c)
		}
	}
	for {
		best := -1
		for k, e := range entries {
			if e.variance > redundant*e.original && (best < 0 || e.variance > entries[best].variance) {
				best = k
			}
		}
		if best < 0 {
			break
		}
		length := math.Sqrt(entries[best].variance)
		value, gradient := entries[best].value/length, floats.ScaleTo(make([]float64, len(used)), 1/length, entries[best].gradient)
		image, full := factor.Times(&block, gradient), make([]float64, len(s.theta))
		for k := range entries {
			e := &entries[k]
			overlap := floats.Dot(e.gradient, image)
			floats.AddScaled(e.gradient, -overlap, gradient)
			e.value -= overlap * value
			if e.variance > redundant*e.original {
				e.variance = quadraticForm(&block, e.gradient)
			}
		}
		for c, k := range used {
			full[k] = gradient[c]
		}
		r.values, r.gradients = append(r.values, value), append(r.gradients, full...)
	}
	for k, e := range entries {
		if e.value != 0 {
			r.leftOver = max(r.leftOver, e.value*e.value/max(0, quadraticForm(&covariance, whole[k].gradient)))
		}
	}
	if r.values == nil {
		r.fault = "it does not change with the parameters at the estimate"
	}
	return r
}

// entriesOf returns the entries of a hypothesis, and the positions in θ that they use.
func (s *summary) entriesOf(named lang.Named) (entries []restriction, used []int) {
	values := s.problem.Layout.Values(s.theta)
	for _, value := range symbolic.Evaluate(named.Value, values) {
		entries = append(entries, restriction{value: value})
	}
	for k, gradient := range gradients(s.problem.Layout, named.Value, values) {
		entries[k].gradient = slices.Clone(gradient)
	}
	for position := range s.theta {
		if slices.ContainsFunc(entries, func(e restriction) bool { return e.gradient[position] != 0 }) {
			for _, e := range entries {
				e.gradient[len(used)] = e.gradient[position]
			}
			used = append(used, position)
		}
	}
	for k := range entries {
		entries[k].gradient = entries[k].gradient[:len(used)]
	}
	return entries, used
}

// hypotheses tests those of the model. See linearise for the form.
func (s *summary) hypotheses(ctx context.Context, form func() *mat.SymDense) (tests []Hypothesis, err error) {
	var all []restrictions
	var gradients []float64
	for _, named := range s.problem.Model.Hypotheses {
		r := s.linearise(named, form())
		all, gradients = append(all, r), append(gradients, r.gradients...)
	}
	sizes, err := s.sizesOf(ctx, gradients)
	if err != nil {
		return nil, err
	}
	for k, r := range all {
		h := Hypothesis{Name: s.problem.Model.Hypotheses[k].Name, Statistic: math.NaN(), PValue: math.NaN(), Rank: len(r.values), Fault: r.fault}
		if h.Fault == "" {
			s.test(&h, r, sizes[:h.Rank])
		}
		tests, sizes = append(tests, h), sizes[h.Rank:]
	}
	return tests, nil
}

func (s *summary) test(h *Hypothesis, r restrictions, sizes []effectiveSize) {
	const (
		tooFew        = "the rows or the clusters that bear on it are too few for so many restrictions"
		contradiction = 25 // five standard errors, squared
	)
	quantities := mat.NewDense(h.Rank, len(s.theta), r.gradients)
	covariance := mat.NewSymDense(h.Rank, nil)
	for k := range h.Rank {
		image := sparseTimes(s.covariance, quantities.RawRowView(k))
		for other := range k + 1 {
			covariance.SetSym(k, other, floats.Dot(image, quantities.RawRowView(other)))
		}
	}
	root := factor.Regular(covariance)
	if root == nil || slices.ContainsFunc(sizes, effectiveSize.withheld) {
		h.Fault = tooFew
		return
	}
	statistic := floats.Dot(r.values, root.Solve(r.values))
	if r.leftOver > max(contradiction, statistic) {
		h.Fault = "its entries cannot all be 0 near the estimate, so check that they do not contradict one another"
		return
	}
	pivots := make([]pivot, h.Rank)
	for k, size := range sizes {
		pivots[k] = size.pivot(math.Sqrt(covariance.At(k, k)), floats.Dot(quantities.RawRowView(k), s.bias))
	}
	if s.jackknife != nil {
		covariance = s.jackknife.covariance(quantities)
	}
	h.Statistic, h.PValue = statistic, jointPValue(r.values, covariance, pivots)
	if math.IsNaN(h.PValue) {
		h.Fault = tooFew
	}
}

// sparseTimes returns A v, and skips the entries of v that are 0.
func sparseTimes(a *mat.SymDense, v []float64) []float64 {
	image := make([]float64, len(v))
	for c, x := range v {
		for r := 0; r < len(v) && x != 0; r++ {
			image[r] += x * a.At(r, c)
		}
	}
	return image
}

// jointPValue tests that some estimates are all 0. They have the scales of their pivots, and the correlations of a covariance.
func jointPValue(values []float64, covariance *mat.SymDense, pivots []pivot) float64 {
	root := factor.Regular(covariance)
	switch {
	case len(values) == 1:
		return pivots[0].pValue(values[0])
	case root == nil:
		return math.NaN()
	}
	rank, noise := float64(len(values)), 0.0 // the mean of 1 / freedom
	centre, bound := make([]float64, len(values)), make([]float64, len(values))
	for k, p := range pivots {
		shrink := math.Sqrt(covariance.At(k, k)) / p.scale
		centre[k], bound[k] = shrink*(values[k]+p.correction), shrink*p.bound
		if p.freedom > 0 {
			noise += 1 / p.freedom / rank
		}
	}
	centre, bound = root.Whiten(centre), root.Whiten(bound)
	if length := floats.Dot(bound, bound); length > 0 { // The bias is taken to be as kind to the hypothesis as it can.
		floats.AddScaled(centre, min(1, max(0, -floats.Dot(centre, bound)/length)), bound)
	}
	square := floats.Dot(centre, centre)
	if noise == 0 {
		return mathext.GammaIncRegComp(rank/2, square/2)
	}
	freedom := 1 / noise
	if freedom-rank+1 <= 0 {
		return math.NaN()
	}
	return mathext.RegIncBeta((freedom-rank+1)/2, rank/2, freedom/(freedom+square))
}
