package main

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
	"msd/stdlib/params"
)

// increasing holds vectors with 0 < θ[1] < θ[2] < ..., such as the scales of a mixture's components in order.
// A type that only bounds each entry needs less: its New returns params.Box{Low: a, High: b}.Type().
var increasing = lang.ParamType{
	Name: "increasing", Doc: "Positive numbers in increasing order.",
	New: func(_ []float64, sizes []int) (lang.Type, []int, error) {
		if len(sizes) != 1 {
			return lang.Type{}, nil, errors.New("increasing takes one size, as in increasing[3]")
		}
		positive := params.Box{Low: 0, High: math.Inf(1)}
		return lang.Type{Low: positive.Low, High: positive.High, FirstGuess: 1, Unitless: true, Convex: true, Geometry: ordered{positive}}, sizes, nil
	},
}

// ordered takes its intervals from the Box.
type ordered struct{ params.Box }

// Fill takes x for x, 2x, 3x and so on.
func (ordered) Fill(values []float64, x float64) {
	for k := range values {
		values[k] = float64(k+1) * x
	}
}

func (o ordered) Admit(values []float64) error {
	if o.Box.Admit(gapsOf(values)) != nil {
		return errors.New("must be positive and increasing")
	}
	return nil
}

func (o ordered) Limit(theta []float64, k int, rising bool) lang.Limit {
	if k > 0 && !rising {
		return lang.Limit{Words: "tends to a tie"}
	}
	return o.Box.Limit(theta, k, rising)
}

func (ordered) Patch(theta []float64) lang.Patch { return gapsOf(theta) }

// gaps are the differences between successive entries. Each coordinate moves one's logarithm,
// so the gaps at a point are also the derivatives there.
type gaps []float64

func gapsOf(theta []float64) gaps {
	g := append(gaps{}, theta...)
	floats.Sub(g[1:], theta[:len(theta)-1])
	return g
}

func (g gaps) Dim() int      { return len(g) }
func (gaps) Entry(k int) int { return k }

func (g gaps) At(theta, u []float64) lang.Tangent {
	moved := make(gaps, len(g))
	for k := range g {
		moved[k] = g[k] * math.Exp(u[k])
	}
	floats.CumSum(theta, moved)
	return moved
}

func (g gaps) Locate(u, theta []float64) {
	for k, gap := range gapsOf(theta) {
		u[k] = math.Log(gap / g[k])
	}
}

func (g gaps) Push(out, du []float64) { floats.CumSum(out, floats.MulTo(out, g, du)) }

func (g gaps) Pull(out, gradient []float64) {
	for k := range g {
		out[k] = g[k] * floats.Sum(gradient[k:])
	}
}

func (g gaps) Curve(gradient []float64, add func(r, c int, x float64)) {
	for k := range g {
		add(k, k, g[k]*floats.Sum(gradient[k:]))
	}
}
