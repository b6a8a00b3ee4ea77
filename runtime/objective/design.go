package objective

import (
	"gonum.org/v1/gonum/floats"

	"msd/symbolic"
)

// These columns say how the rows were collected. They go wherever their rows go, and no formula reads them.
var (
	// Cluster numbers each row's cluster, from 0. Rows of different clusters are independent.
	Cluster = &symbolic.Var{Name: "row cluster", Role: symbolic.Row}
	// Sampled is there if Weight holds sampling weights, whose mean over the whole sample is 1. Its values mean nothing.
	Sampled = &symbolic.Var{Name: "row sampled", Role: symbolic.Row}
)

// AutoLags stands for a number of lags that is to be chosen from the rows.
const AutoLags = -1

func (s Sample) column(v *symbolic.Var) []float64 {
	if columns := s.Columns[v.Name]; columns != nil {
		return columns[0]
	}
	return nil
}

// Weights returns what each row's term is multiplied by, or nil if each counts once.
func (s Sample) Weights() []float64 { return s.column(Weight) }

// Frequencies returns the Weights if they count repeats of each row, and otherwise nil.
func (s Sample) Frequencies() []float64 {
	if s.column(Sampled) != nil {
		return nil
	}
	return s.Weights()
}

// SamplingWeights returns the Weights if each row is one observation whatever its weight, and otherwise nil.
func (s Sample) SamplingWeights() []float64 {
	if s.column(Sampled) == nil {
		return nil
	}
	return s.Weights()
}

// Clusters returns the number of each row's cluster, or nil.
func (s Sample) Clusters() []float64 { return s.column(Cluster) }

// Count returns the total weight of Rows, by which a weighted sum over them is divided.
func (s Sample) Count() float64 {
	if weights := s.Weights(); weights != nil {
		return floats.Sum(weights)
	}
	return float64(s.N)
}

// Observed returns the number of observations in Rows, with repeats.
func (s Sample) Observed() float64 {
	if s.SamplingWeights() != nil {
		return float64(s.N)
	}
	return s.Count()
}

// Dependent reports whether the rows may depend on one another.
func (p *Problem) Dependent() bool { return p.Lags != 0 || p.Sample.Clusters() != nil }

// Simple reports whether the rows are a simple random sample, so that an objective's Spread gives the variance of its gradient.
func (p *Problem) Simple() bool { return !p.Dependent() && p.Sample.SamplingWeights() == nil }
