package dksd

import (
	"cmp"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

const covariatesName = "standardised covariates"

// covariates are the columns of the given variables that vary, each with the map that standardises it.
type covariates struct {
	columns []covariate
	axes    int     // that the kernel sees, each of which is the sum of a run of columns
	scale   float64 // the median distance between standardised rows
}

type covariate struct {
	name     string
	entry    int
	mean, sd float64
}

func newCovariates(p *objective.Problem) covariates {
	c, weights := covariates{}, p.Sample.Weights()
	for _, z := range p.Model.Given {
		for entry, column := range p.Sample.Columns[z.Name] {
			if floats.Min(column) < floats.Max(column) {
				c.columns = append(c.columns, covariate{z.Name, entry, stats.Mean(column, weights), stats.SD(column, weights)})
			}
		}
	}
	c.axes = min(len(c.columns), cmp.Or(p.CovariateAxes, len(c.columns)))
	if c.columns != nil {
		columns := c.standardise(p.Sample.Rows)
		c.scale = stats.MedianDistance(p.Sample.N, weights, func(rows []int) [][]float64 {
			if rows == nil {
				return columns
			}
			return stats.Rows(columns, rows)
		})
	}
	return c
}

func (c covariates) standardise(rows codegen.Rows) [][]float64 {
	columns := codegen.NewColumns(c.axes, rows.N)
	for k, z := range c.columns {
		axis := columns[k*c.axes/len(c.columns)]
		for i, value := range rows.Columns[z.name][z.entry] {
			axis[i] += (value - z.mean) / z.sd
		}
	}
	return columns
}

// similarity adds the covariates to the point, and returns imq(z, z′).
func (c covariates) similarity(p *point) symbolic.Expr {
	if c.columns == nil {
		return symbolic.Num(1)
	}
	z := p.add((&symbolic.Var{Name: covariatesName, Shape: []int{c.axes}, Role: symbolic.Row}).Tensor())
	gap := symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr { return symbolic.Sub(e[0], e[1]) }, z.Left.Tensor(), z.Right.Tensor())
	return symbolic.Pow(symbolic.Add(symbolic.Num(1), symbolic.Scale(1/(c.scale*c.scale), symbolic.Dot(gap, gap))), -0.5)
}
