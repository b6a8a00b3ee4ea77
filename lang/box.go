package lang

import (
	"math"
	"strings"

	"msd/symbolic"
)

// Along returns the space of the k-th coordinate, which is the space itself unless the coordinates have bounds of their own.
func (s Space) Along(k int) Space {
	if s.sides == nil {
		return s
	}
	return s.sides[k]
}

// Bounds returns the Low and High of the k-th coordinate.
func (s Space) Bounds(k int) (low, high float64) {
	if s.sides == nil {
		return s.Low, s.High
	}
	return s.sides[k].Low, s.sides[k].High
}

// HasFaces reports whether any coordinate has a finite bound.
func (s Space) HasFaces() bool {
	for k := range max(len(s.sides), 1) {
		low, high := s.Bounds(k)
		if !math.IsInf(low, -1) || !math.IsInf(high, 1) {
			return true
		}
	}
	return false
}

// box returns the Cartesian product of spaces of one coordinate. A single space stands for itself.
func box(sides []Space) Space {
	if len(sides) == 1 {
		return sides[0]
	}
	const named = 4
	product := Space{Low: math.Inf(1), High: math.Inf(-1), sides: sides}
	var names []string
	for _, side := range sides {
		product.Low, product.High = min(product.Low, side.Low), max(product.High, side.High)
		names = append(names, side.Name)
	}
	if len(names) > named {
		names = append(names[:named], "...")
	}
	product.Name = strings.Join(names, " × ")
	product.Diffusion = func(x symbolic.Tensor) symbolic.Tensor {
		return bySide(sides, x, func(side Space, x symbolic.Tensor) symbolic.Tensor { return side.Diffusion(x) })
	}
	return product
}

func boxChart(sides []Space) Chart {
	charts := make([]Chart, len(sides))
	for k, side := range sides {
		charts[k] = side.Coordinates()
	}
	return Chart{
		Point: func(u symbolic.Tensor) symbolic.Tensor {
			return bySide(charts, u, func(c Chart, u symbolic.Tensor) symbolic.Tensor { return c.Point(u) })
		},
		LogJacobian: func(u symbolic.Tensor) symbolic.Expr {
			return bySide(charts, u, func(c Chart, u symbolic.Tensor) symbolic.Tensor { return symbolic.Scalar(c.LogJacobian(u)) }).Sum()
		},
		Free: func(u, x []float64) {
			for k, c := range charts {
				c.Free(u[k:k+1], x[k:k+1])
			}
		},
	}
}

// bySide applies f to each entry of a vector, with what belongs to its side of the box.
func bySide[T any](sides []T, x symbolic.Tensor, f func(side T, entry symbolic.Tensor) symbolic.Tensor) symbolic.Tensor {
	entries := make([]symbolic.Tensor, len(sides))
	for k, side := range sides {
		entries[k] = f(side, symbolic.Scalar(x.At(symbolic.Position(k))))
	}
	return symbolic.List(entries...)
}
