package sparse

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
)

// A reduction is the system A x = b without the positions that only one block holds, such as an
// intercept: each is solved for exactly in terms of the others (a Schur complement). That centres
// the features, so iterations converge as quickly on data far from 0 as on data near it.
type reduction struct {
	*matrix
	kept   []bool
	pivots []pivot
}

// A pivot eliminates the private positions p of a stack's blocks, given the shared ones s.
type pivot struct {
	private, shared [][]int
	w               vector.Matrix // A[p, p]⁻¹ = WᵀW
	c               vector.Matrix // W A[p, s]
}

// reduce eliminates what it can, apart from the positions that must stay.
func reduce(ctx context.Context, m *matrix, stays func(position int) bool) (*reduction, error) {
	counts := m.memberships()
	stacks, pivots := make([]stack, len(m.stacks)), make([]pivot, len(m.stacks))
	err := m.eachPart(ctx, func(from, to int) {
		for k := from; k < to; k++ {
			s := m.stacks[k]
			stacks[k], pivots[k] = m.eliminate(s, func(r int) bool {
				// Blocks go on sharing their matrix only if they all lose the same rows.
				return !slices.ContainsFunc(s.index, func(index []int) bool {
					return counts[index[r]] > 1 || stays(index[r]) || m.ridge[index[r]] != m.ridge[s.index[0][r]]
				})
			})
		}
	})
	if err != nil {
		return nil, err
	}
	r := &reduction{
		matrix: &matrix{backend: m.backend, ridge: slices.Clone(m.ridge), unit: m.unit},
		kept:   slices.Repeat([]bool{true}, len(counts)),
		pivots: slices.DeleteFunc(pivots, func(p pivot) bool { return p.private == nil }),
	}
	r.stacks = slices.DeleteFunc(stacks, func(s stack) bool { return s.a.Rows == 0 })
	for _, p := range r.pivots {
		for _, position := range slices.Concat(p.private...) {
			r.kept[position], r.ridge[position] = false, 0
		}
	}
	r.prepare()
	return r, nil
}

// eliminate returns the stack as it is if it has no private rows, or if they are not positive definite.
func (m *matrix) eliminate(s stack, isPrivate func(r int) bool) (stack, pivot) {
	var private, shared []int
	for r := range s.a.Rows {
		if isPrivate(r) {
			private = append(private, r)
		} else {
			shared = append(shared, r)
		}
	}
	if len(private) == 0 {
		return s, pivot{}
	}
	p, diagonal := pivot{w: pick(s.a, private, private)}, make([]float64, len(private))
	for k, r := range private {
		p.w.Row(k)[k] += m.ridge[s.index[0][r]]
		diagonal[k] = p.w.Row(k)[k]
	}
	if !whiten(m.backend, p.w, codegen.NewBlock(len(private), len(private)), diagonal) {
		return s, pivot{}
	}
	for _, index := range s.index {
		p.private, p.shared = append(p.private, gather(index, private)), append(p.shared, gather(index, shared))
	}
	p.c = codegen.NewBlock(len(private), len(shared))
	m.backend.Mul(p.c, p.w, pick(s.a, private, shared))
	minus := codegen.NewBlock(len(shared), len(private)) // -Cᵀ
	for k := range private {
		for r, x := range p.c.Row(k) {
			minus.Row(r)[k] = -x
		}
	}
	schur := pick(s.a, shared, shared)
	m.backend.MulAdd(schur, minus, p.c)
	return stack{a: schur, index: p.shared}, p
}

func gather[T any](from []T, at []int) []T {
	picked := make([]T, len(at))
	for k, position := range at {
		picked[k] = from[position]
	}
	return picked
}

// narrow returns the right-hand side of the reduced system: b[s] - Cᵀ W b[p], and 0 at p.
func (r *reduction) narrow(b []float64) []float64 {
	narrowed := slices.Clone(b)
	for _, p := range r.pivots {
		for block, private := range p.private {
			local := gather(b, private)
			for k, position := range private {
				white := floats.Dot(p.w.Row(k), local)
				for j, c := range p.c.Row(k) {
					narrowed[p.shared[block][j]] -= c * white
				}
				narrowed[position] = 0
			}
		}
	}
	return narrowed
}

// widen completes a solution of the reduced system: x[p] = Wᵀ (W b[p] - C x[s]).
func (r *reduction) widen(x, b []float64) {
	for _, p := range r.pivots {
		for block, private := range p.private {
			local, shared, solved := gather(b, private), gather(x, p.shared[block]), make([]float64, len(private))
			for k := range private {
				floats.AddScaled(solved, floats.Dot(p.w.Row(k), local)-floats.Dot(p.c.Row(k), shared), p.w.Row(k))
			}
			for k, position := range private {
				x[position] = solved[k]
			}
		}
	}
}
