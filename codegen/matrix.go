package codegen

import (
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// productsPerInstruction is how many multiply-adds of a matrix product take as long as one instruction.
const productsPerInstruction = 4

// isMatVec matches Σⱼ A[batch, out, j] · v[batch, j], where A is the same in every row.
func (s *Scalarizer) isMatVec(n *symbolic.Node) bool {
	const thin = 4 // terms, too few to repay storing them for a blocked kernel
	matrix, operand, j := s.matVecParts(n)
	_, out := splitIndices(n.Entry().At, matrix, operand)
	betterSwept := s.loops && j.Size <= thin && count(out) >= minSwept
	return !n.Args[0].Sparse() && matrix.Has(j) && operand.Has(j) && len(out) > 0 && !betterSwept
}

func (s *Scalarizer) matVecParts(n *symbolic.Node) (matrix, operand symbolic.Expr, j symbolic.Index) {
	matrix, operand = n.Args[0].Partition(func(base symbolic.Expr) bool { return s.hoists(base.Node) })
	return matrix, operand, n.Binders()[0]
}

func (s *Scalarizer) matVec(n *symbolic.Node) entries {
	matrix, operand, j := s.matVecParts(n)
	batch, out := splitIndices(n.Entry().At, matrix, operand)
	whole := symbolic.Tensor{Axes: slices.Concat(batch, out, []symbolic.Index{j}), Body: matrix}
	offset, rows := s.uniforms.place(whole), count(out)
	others := slices.DeleteFunc(n.Entry().At, func(i symbolic.Index) bool { return slices.Contains(out, i) })
	term, inner := s.operand(operand, frame{}), make([]int, len(n.Shape)+1)
	products := map[int][]vector.Value{}
	return func(at []int) vector.Value {
		key := position(others, at)
		if products[key] == nil {
			xs := make([]vector.Value, j.Size)
			copy(inner, at)
			for k := range xs {
				inner[len(at)] = k
				xs[k] = term(inner)
			}
			s.spend(rows)
			s.work += rows * j.Size / productsPerInstruction
			products[key] = s.b.MatVec(offset+position(batch, at)*rows*j.Size, rows, xs)
		}
		return products[key][position(out, at)]
	}
}

// splitIndices returns those of the indices that both a and b have, and those that only a has.
func splitIndices(indices []symbolic.Index, a, b symbolic.Expr) (both, only []symbolic.Index) {
	for _, i := range indices {
		if a.Has(i) && b.Has(i) {
			both = append(both, i)
		} else if a.Has(i) {
			only = append(only, i)
		}
	}
	return both, only
}

func count(indices []symbolic.Index) int { return symbolic.Tensor{Axes: indices}.Size() }

// position returns the row-major position along some of a Node's axes.
func position(axes []symbolic.Index, at []int) int {
	flat := 0
	for _, i := range axes {
		flat = flat*i.Size + i.Value(at)
	}
	return flat
}

// eliminate inverts a matrix that changes from row to row, by Gauss-Jordan
// elimination. Lanes pivot differently, so rows are exchanged by selection.
func (s *Scalarizer) eliminate(n *symbolic.Node) entries {
	b, d := s.b, n.Bound[0]
	if s.steps += 4 * d * d * d; s.Err() != nil {
		return func([]int) vector.Value { return b.Const(0) }
	}
	matrix, rows := s.Entries(symbolic.Tensor{Axes: n.Binders(), Body: n.Args[0]}), make([][]vector.Value, d)
	for r := range rows {
		rows[r] = slices.Concat(matrix[r*d:][:d], slices.Repeat([]vector.Value{b.Const(0)}, d))
		rows[r][d+r] = b.Const(1)
	}
	logDet := b.Const(0)
	for k, pivot := range rows {
		for _, row := range rows[k+1:] {
			larger := b.Less(s.native("abs", pivot[k]), s.native("abs", row[k]))
			for c := k; c < 2*d; c++ {
				pivot[c], row[c] = b.Select(larger, row[c], pivot[c]), b.Select(larger, pivot[c], row[c])
			}
		}
		logDet = b.Add(logDet, s.native("log", s.native("abs", pivot[k])))
		scale := s.power(pivot[k], -1)
		for c := k + 1; c < 2*d; c++ {
			pivot[c] = b.Mul(pivot[c], scale)
			for r, row := range rows {
				if r != k {
					row[c] = b.Sub(row[c], b.Mul(row[k], pivot[c]))
				}
			}
		}
	}
	if n.Op == symbolic.OpLogDet {
		return func([]int) vector.Value { return logDet }
	}
	return func(at []int) vector.Value { return rows[at[0]][d+at[1]] }
}
