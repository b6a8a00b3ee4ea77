package study

import (
	"cmp"
	"math"
	"slices"

	"msd/internal/float"
	"msd/internal/value"
	"msd/lang/stats"
)

// A Result is what a study found.
type Result struct {
	Design Design   `json:"design"`
	Seed   uint64   `json:"seed"`
	Swept  []string `json:"swept"`
	Cells  []Cell   `json:"cells"` // setting by setting, and method by method
}

// A Cell is the result of one method at one setting.
type Cell struct {
	Setting map[string]float64 `json:"setting"`
	Method  string             `json:"method"`
	N       int                `json:"n"`
	// Refused says why the method is invalid, in which case it was not run.
	Refused string `json:"refused,omitempty"`

	Failed   int       `json:"failed"`
	Failures []Tally   `json:"failures"`
	Warned   *Tally    `json:"warned,omitempty"` // the replicates that gave an estimate with a warning
	Summary  []Summary `json:"parameters"`

	Values   []float64 `json:"-"` // of the Setting, in the order of Swept
	Outcomes []Outcome `json:"-"` // of each replicate

	setting *setting
}

// A Tally counts the replicates in which something happened, and quotes the first.
type Tally struct {
	Cause     string `json:"cause,omitempty"`
	Count     int    `json:"count"`
	Replicate int    `json:"first_replicate"` // from 1
	Message   string `json:"first_message"`

	setting *setting // of the first
}

// A Summary describes the errors of one estimated number, over the replicates that did not fail.
type Summary struct {
	Name  string `json:"name"`
	Truth Real   `json:"truth"`

	Bias           Real `json:"bias"`
	SD             Real `json:"sd"`
	RMSE           Real `json:"rmse"`
	MedianError    Real `json:"median_error"`
	MedianAbsError Real `json:"median_abs_error"`
	LowError       Real `json:"error_5"` // the 5% and 95% quantiles
	HighError      Real `json:"error_95"`

	// MeanStdErr and Coverage, the share of 95% intervals that hold the truth, are over the Intervals replicates that have one.
	MeanStdErr Real `json:"mean_stderr"`
	Coverage   Real `json:"coverage"`
	Intervals  int  `json:"intervals"`
}

// A Real is a statistic, which is NaN, and null in JSON, if no replicate bears on it.
type Real = value.Real

// newResult returns an empty cell for each method at each setting.
func newResult(design Design, seed uint64, settings []*setting) *Result {
	result := &Result{Design: design, Seed: seed, Swept: []string{}}
	for _, sweep := range settings[0].sweep {
		result.Swept = append(result.Swept, sweep.name)
	}
	methods := design.Methods
	if len(methods) == 0 {
		methods = []string{""}
	}
	for _, s := range settings {
		values := map[string]float64{}
		for j, name := range result.Swept {
			values[name] = s.values[j]
		}
		for _, method := range methods {
			result.Cells = append(result.Cells, Cell{
				Setting: values, Method: method, N: s.n, Failures: []Tally{}, Summary: []Summary{},
				Values: s.values, Outcomes: make([]Outcome, design.Replicates), setting: s,
			})
		}
	}
	return result
}

func (r *Result) summarise() {
	for k := range r.Cells {
		c := &r.Cells[k]
		if c.Refused != "" {
			continue
		}
		c.tally(c.setting, c.Outcomes)
		for position, target := range c.setting.targets {
			c.Summary = append(c.Summary, summarise(target, position, c.Outcomes))
		}
	}
}

// tally adds the failures and warnings of a setting's replicates to the counts.
func (c *Cell) tally(s *setting, outcomes []Outcome) {
	for replicate, o := range outcomes {
		switch {
		case o.Entries == nil:
			k := slices.IndexFunc(c.Failures, func(t Tally) bool { return t.Cause == o.Cause })
			if k < 0 {
				k = len(c.Failures)
				c.Failures = append(c.Failures, Tally{Cause: o.Cause, Replicate: replicate + 1, Message: o.Failure, setting: s})
			}
			c.Failures[k].Count++
			c.Failed++
		case len(o.Warnings) > 0:
			c.Warned = cmp.Or(c.Warned, &Tally{Replicate: replicate + 1, Message: o.Warnings[0], setting: s})
			c.Warned.Count++
		}
	}
}

func summarise(t target, position int, outcomes []Outcome) Summary {
	var errors, sizes, squares, stderrs, covered []float64
	for _, outcome := range outcomes {
		if outcome.Entries == nil || !float.Finite(outcome.Entries[position].Estimate-t.truth) {
			continue
		}
		e, truth := outcome.Entries[position], t.truth
		if t.angle { // the turn of the truth that is nearest to the estimate
			truth = e.Estimate - math.Remainder(e.Estimate-truth, 2*math.Pi)
		}
		miss := e.Estimate - truth
		errors, sizes, squares = append(errors, miss), append(sizes, math.Abs(miss)), append(squares, miss*miss)
		if float.Finite(e.StdErr) {
			hit := 0.0
			if e.Low <= truth && truth <= e.High {
				hit = 1
			}
			stderrs, covered = append(stderrs, e.StdErr), append(covered, hit)
		}
	}
	of := func(statistic func(x, weights []float64) float64, x []float64) Real {
		if len(x) == 0 {
			return Real(math.NaN())
		}
		return Real(statistic(x, nil))
	}
	quantile := func(p float64) Real {
		return of(func(x, weights []float64) float64 { return stats.Quantile(x, weights, p) }, errors)
	}
	return Summary{
		Name: t.label, Truth: Real(t.truth),
		Bias: of(stats.Mean, errors), SD: of(stats.SD, errors), RMSE: Real(math.Sqrt(float64(of(stats.Mean, squares)))),
		MedianError: quantile(0.5), MedianAbsError: of(stats.Median, sizes), LowError: quantile(0.05), HighError: quantile(0.95),
		MeanStdErr: of(stats.Mean, stderrs), Coverage: of(stats.Mean, covered), Intervals: len(covered),
	}
}
