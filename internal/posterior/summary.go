package posterior

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/codegen"
	"msd/diag"
	"msd/internal/float"
	"msd/internal/infer"
	"msd/internal/value"
	"msd/lang"
	"msd/lang/stats"
	"msd/symbolic"
)

// A Quantity is the posterior of a parameter or a report. Each list has a number for each entry, row by row, or NaN where there is none.
type Quantity struct {
	Name  string
	Shape []int
	Draws [][]float64 // for each entry, chain after chain

	Mean, SD, Low, High []float64
	RHat, Bulk, Tail    []float64

	names lang.Names
}

// Label names an entry.
func (q Quantity) Label(entry int) string { return q.names.Label(q.Name, q.Shape, entry) }

// Level returns that of the intervals.
func (p *Posterior) Level() float64 { return cmp.Or(p.Options.Level, infer.DefaultLevel) }

// Draws returns their number.
func (p *Posterior) Draws() int { return len(p.Quantities[0].Draws[0]) }

// summarise returns the posterior that has these draws of θ.
func (t *target) summarise(thetas [][]float64, chains int) *Posterior {
	p := t.Posterior
	p.Chains = chains
	var reports []symbolic.Tensor
	for _, param := range t.Model.Declared {
		p.Quantities = append(p.Quantities, t.newQuantity(param.Name, param.Shape, len(thetas)))
	}
	for _, report := range t.Model.Reports {
		p.Quantities, reports = append(p.Quantities, t.newQuantity(report.Name, report.Value.Shape(), len(thetas))), append(reports, report.Value)
	}
	evaluator := symbolic.NewEvaluator(reports...)
	for draw, theta := range thetas {
		var entries [][]float64
		values := value.Unpack(t.Layout, theta)
		for _, param := range t.Model.Declared {
			entries = append(entries, values[param.Name].Data)
		}
		for k, xs := range append(entries, evaluator.Run(t.Layout.Values(theta))...) {
			for entry, x := range xs {
				p.Quantities[k].Draws[entry][draw] = x
			}
		}
	}
	for k, q := range p.Quantities {
		for entry, draws := range q.Draws {
			if k < len(t.Model.Declared) && t.Model.Declared[k].Type.Period > 0 {
				period := t.Model.Declared[k].Type.Period
				centre, _ := stats.CircularMean(draws, period)
				stats.Unwrap(draws, centre, period)
			}
			if float.AllFinite(draws) {
				q.Mean[entry], q.SD[entry] = stat.MeanStdDev(draws, nil)
				q.Low[entry], q.High[entry] = stats.Quantile(draws, nil, (1-p.Level())/2), stats.Quantile(draws, nil, (1+p.Level())/2)
			}
		}
		if !float.AllFinite(q.Mean) {
			p.Warnings = append(slices.Clip(p.Warnings), diag.Errorf("%s is not finite at some draws, so it has no summary: check its formula", q.Name))
		}
	}
	return &p
}

func (t *target) newQuantity(name string, shape []int, draws int) Quantity {
	size := symbolic.Elements(shape)
	none := func() []float64 { return slices.Repeat([]float64{math.NaN()}, size) }
	return Quantity{name, shape, codegen.NewColumns(size, draws), none(), none(), none(), none(), none(), none(), none(), t.Model.Names}
}

// setNormal replaces the summaries of the parameters' draws by those of a normal.
func (p *Posterior) setNormal(mean []float64, covariance *mat.SymDense) {
	spreads := make([]float64, len(mean))
	for k := range spreads {
		spreads[k] = math.Sqrt(covariance.At(k, k))
	}
	means, sds, z := value.Unpack(p.Layout, mean), value.UnpackChanges(p.Layout, spreads), distuv.UnitNormal.Quantile((1+p.Level())/2)
	for _, q := range p.Quantities[:len(p.Model.Declared)] {
		for entry := range q.Draws {
			q.Mean[entry], q.SD[entry] = means[q.Name].Data[entry], math.Abs(sds[q.Name].Data[entry])
			q.Low[entry], q.High[entry] = q.Mean[entry]-z*q.SD[entry], q.Mean[entry]+z*q.SD[entry]
		}
	}
}
