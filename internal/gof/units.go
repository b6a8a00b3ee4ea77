package gof

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// removeUnits gives the problem's model, which it changes, the default kernel and diffusion of coordinates that have no units.
// Each column is carried to the whole line, as a positive one is by its logarithm, and divided by its spread there.
// The columns of a circle, a sphere or a simplex share their unit, and are left alone.
func removeUnits(p *objective.Problem) {
	x, space := p.Model.Data.Var, &p.Model.Data.Space
	if space.Chart != nil || space.Embed != nil {
		return
	}
	rows := p.Sample.Observations(maxRows, p.Seed)
	free, spreads := codegen.NewColumns(x.Size(), rows.N), make([]float64, x.Size())
	onLine := space.HasFaces() // unless a row lies on one, and so has no place on the line
	for j, column := range p.Sample.Columns[x.Name] {
		low, high := space.Bounds(j)
		onLine = onLine && low < floats.Min(column) && floats.Max(column) < high
	}
	for j, column := range free {
		copy(column, rows.Columns[x.Name][j])
		if onLine {
			space.Along(j).Coordinates().Free(column, column)
		}
		spreads[j] = cmp.Or(stats.MAD(column, nil), floats.Max(column)-floats.Min(column), 1)
		floats.Scale(1/spreads[j], column)
	}
	if onLine {
		space.Embed = toLine(*space)
	}
	width := stats.MedianDistance(rows.N, nil, func(picked []int) [][]float64 {
		if picked == nil {
			return free
		}
		return stats.Rows(free, picked)
	})
	kernel := imq(x.Shape, floats.ScaleTo(slices.Clone(spreads), width, spreads))
	p.Model.Kernel, p.Model.HasKernel = func() (lang.Kernel, error) { return kernel, nil }, true
	if x.Size() == 1 {
		return
	}
	// The space's own diffusion is dx/du, for the coordinate u on the line. A common factor would only scale the statistic.
	floats.Scale(1/stat.GeometricMean(spreads, nil), spreads)
	own, factors := space.Diffusion, symbolic.Constant(x.Shape, spreads).Vector()
	space.Diffusion = func(x symbolic.Tensor) symbolic.Tensor {
		if own == nil {
			return factors
		}
		return symbolic.Zip(symbolic.Mul, factors, own(x))
	}
}

// toLine returns the formula of a box's free coordinates.
func toLine(space lang.Space) func(x symbolic.Tensor) symbolic.Tensor {
	return func(x symbolic.Tensor) symbolic.Tensor {
		if space.Along(0).Name == space.Name { // All coordinates have the same ends.
			return x.Map(func(e symbolic.Expr) symbolic.Expr { return freeCoordinate(e, space.Low, space.High) })
		}
		entries := make([]symbolic.Tensor, x.Size())
		for j := range entries {
			low, high := space.Bounds(j)
			entries[j] = symbolic.Scalar(freeCoordinate(x.At(symbolic.Position(j)), low, high))
		}
		return symbolic.List(entries...)
	}
}

func freeCoordinate(x symbolic.Expr, low, high float64) symbolic.Expr {
	fromLow, toHigh := symbolic.Log(symbolic.Sub(x, symbolic.Num(low))), symbolic.Log(symbolic.Sub(symbolic.Num(high), x))
	switch {
	case math.IsInf(low, 0) && math.IsInf(high, 0):
		return x
	case math.IsInf(high, 0):
		return fromLow
	case math.IsInf(low, 0):
		return toHigh
	}
	return symbolic.Sub(fromLow, toHigh)
}

// imq returns the kernel (1 + Σ ((u - v) / scale)²)^(-1/2).
func imq(shape []int, scales []float64) lang.Kernel {
	u, v := &symbolic.Var{Name: "kernel u", Shape: shape, Role: symbolic.Row}, &symbolic.Var{Name: "kernel v", Shape: shape, Role: symbolic.Row}
	squares := symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr {
		return symbolic.Pow(symbolic.Div(symbolic.Sub(e[0], e[1]), e[2]), 2)
	}, u.Tensor(), v.Tensor(), symbolic.Constant(shape, scales))
	return lang.Kernel{U: u, V: v, Value: symbolic.Scalar(symbolic.Pow(symbolic.Add(symbolic.Num(1), squares.Sum()), -0.5))}
}
