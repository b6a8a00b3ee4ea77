package lang

import (
	"math"
	"slices"

	"msd/symbolic"
	"msd/symbolic/limit"
)

// takeLimits rewrites the model's formulas so that they have their limits at singular points, under every method.
func (m *Model) takeLimits(inputs Inputs) {
	var continuous *symbolic.Var
	if m.Data.Var != nil && !m.Data.Space.Discrete {
		continuous = m.Data.Var
	}
	remove := limit.Remove(continuous)
	m.rewrite(remove)
	for k, report := range m.Reports {
		m.Reports[k].Value = report.Value.Map(remove)
	}
	for k, hypothesis := range m.Hypotheses {
		m.Hypotheses[k].Value = hypothesis.Value.Map(remove)
	}
	if len(m.Given) > 0 && m.Data.Var != nil {
		m.rewrite(limit.AtZeros(m.Data.Var))
	}
	if continuous == nil {
		return
	}
	m.rewrite(limit.SplitTies(continuous))
	faces := occupiedFaces(m.Data.Space, inputs.Columns[m.Data.Name])
	if len(faces) > 0 && m.Data.Space.Restate != nil {
		m.rewrite(m.Data.Space.Restate(continuous))
	}
	for _, face := range faces {
		m.rewrite(limit.FactorZeros(continuous, face))
	}
}

// occupiedFaces returns the bounds of the space that some row lies on.
func occupiedFaces(space Space, columns [][]float64) (faces []float64) {
	for k, column := range columns {
		low, high := space.Bounds(k)
		for _, face := range []float64{low, high} {
			if !math.IsInf(face, 0) && !slices.Contains(faces, face) && slices.Contains(column, face) {
				faces = append(faces, face)
			}
		}
	}
	return faces
}

// rewrite applies f to logp and the diffusion.
func (m *Model) rewrite(f func(symbolic.Expr) symbolic.Expr) {
	m.LogP = f(m.LogP)
	if m.Diffusion != nil {
		m.Diffusion = new(m.Diffusion.Map(f))
	}
}
