package start

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/float"
	"msd/runtime/objective"
	"msd/symbolic"
)

// coverRows moves a guess until the support, which depends on it, holds every row with some room.
// It minimises the squares of what each of the support's margins lacks.
func (g *guesser) coverRows(theta []float64) ([]float64, error) {
	const room = 0.1 // of a margin's spread over the rows
	d := &draft{theta: theta, settled: slices.Clone(g.given)}
	all := objective.Sample{Rows: g.all.Rows}
	var shortfalls []symbolic.Tensor
	for _, margin := range g.Model.Margins() {
		program, err := codegen.CompileMap(margin)
		if err != nil {
			return nil, err
		}
		columns, err := program.Run(g.ctx, g.Layout.Values(theta), all.Rows)
		if err != nil {
			return nil, err
		}
		entry := 0
		for at := range symbolic.Positions(margin.Shape()) {
			wanted, value := room*stat.PopStdDev(columns[entry], nil), entryAt(margin, at)
			if value.Parametric && float.Finite(wanted) && slices.Min(columns[entry]) <= 0 {
				shortfalls = append(shortfalls, symbolic.Scalar(symbolic.Max(symbolic.Num(0), symbolic.Sub(symbolic.Num(wanted), value))))
			}
			entry++
		}
	}
	if shortfalls == nil {
		return theta, nil
	}
	err := g.fit(d, g.leastSquares(symbolic.List(shortfalls...)).On(all), g.given)
	return d.theta, err
}
