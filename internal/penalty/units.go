package penalty

import (
	"maps"
	"math"

	"msd/internal/float"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Column is one of a variable's, with its standard deviation.
type Column struct {
	Variable, Label string
	Spread          float64
}

// Uneven returns the narrowest and the widest of the variables' columns, if their spreads differ a hundredfold.
func Uneven(sample objective.Sample, names lang.Names, variables ...lang.Variable) (narrow, wide Column, uneven bool) {
	const hundredfold = 100 // An even penalty then uses up most of a path on the widest column alone.
	narrow.Spread = math.Inf(1)
	for _, v := range variables {
		for k, values := range sample.Columns[v.Name] {
			if v.Space.Discrete && float.Finite(v.Space.High) { // Categories have no units.
				break
			}
			column := Column{v.Name, names.Label(v.Name, v.Shape, k), stats.SD(values, sample.Weights())}
			if column.Spread > 0 && column.Spread < narrow.Spread {
				narrow = column
			}
			if column.Spread > wide.Spread {
				wide = column
			}
		}
	}
	return narrow, wide, wide.Spread >= hundredfold*narrow.Spread
}

// Unfair returns two positions that the kinks weigh alike, although logp is far more sensitive to the second, as it is
// when that multiplies a column in smaller units. Sensitivity is the spread over the rows of ∂logp/∂θ at the start.
func (ks *Kinks) Unfair(p *objective.Problem) (weak, strong int, unfair bool) {
	const ratio = 30 // well under a hundred, since few rows measure it
	var sensitivity []float64
	for _, alike := range ks.byWeight() {
		if len(alike) < 2 {
			continue
		}
		if sensitivity == nil {
			sensitivity = sensitivities(p)
		}
		least, most := math.Inf(1), 0.0
		for _, k := range alike {
			if sensitivity[k] > 0 && sensitivity[k] < least {
				weak, least = k, sensitivity[k]
			}
			if sensitivity[k] > most {
				strong, most = k, sensitivity[k]
			}
		}
		if most > ratio*least {
			return weak, strong, true
		}
	}
	return 0, 0, false
}

// byWeight lists the held positions, with those of equal weight together.
func (ks *Kinks) byWeight() (classes [][]int) {
	type weight struct{ abs, norm float64 }
	weights := make([]weight, len(ks.At))
	for _, g := range ks.Groups {
		for j, k := range g.Index {
			weights[k].norm = g.Weights[j]
		}
	}
	place := map[weight]int{}
	for k, w := range weights {
		if !ks.Holds(k) {
			continue
		}
		w.abs = TotalWeight(ks.At[k])
		if _, ok := place[w]; !ok {
			place[w], classes = len(classes), append(classes, nil)
		}
		classes[place[w]] = append(classes[place[w]], k)
	}
	return classes
}

// sensitivities returns the root mean square of the change in ∂logp/∂θ from one row to the next, but for a common factor.
func sensitivities(p *objective.Problem) []float64 {
	const rows = 100
	sample, values, size := p.Sample.Subsample(rows, p.Seed), p.Layout.Values(p.Start()), p.Layout.Size()
	evaluator := symbolic.NewEvaluator(symbolic.Gradient(p.Model.LogP, p.Layout.Vars...)...)
	gradient, before, total := make([]float64, size), make([]float64, size), make([]float64, size)
	for row := range sample.N {
		maps.Copy(values, sample.Row(row))
		p.Layout.Fold(gradient, evaluator.Run(values))
		for k := 0; k < size && row > 0; k++ {
			total[k] = math.Hypot(total[k], gradient[k]-before[k])
		}
		gradient, before = before, gradient
	}
	return total
}
