package codegen

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"gonum.org/v1/gonum/floats"

	"msd/codegen/vector"
	"msd/internal/parallel"
	"msd/symbolic"
)

// Totals computes formulas that contain sums over the rows, in one pass. It is safe for concurrent use.
type Totals struct {
	program   *program
	sums      []*symbolic.Var // what stands for each Total after the pass
	size      int
	epilogues pool[*symbolic.Evaluator]

	shortcut *shortcut // which the program takes, if not nil
	whole    func() (*Totals, error)
}

// CompileTotals compiles tensors in which every Row variable lies beneath a symbolic.Total.
func CompileTotals(outputs ...symbolic.Tensor) (*Totals, error) {
	short := findShortcut(outputs)
	if short == nil {
		return compileTotals(outputs)
	}
	t, err := compileTotals(short.outputs)
	t.shortcut, t.whole = short, sync.OnceValues(func() (*Totals, error) { return compileTotals(outputs) })
	return t, err
}

func compileTotals(outputs []symbolic.Tensor) (t *Totals, err error) {
	t = &Totals{}
	outputs = slices.Clone(outputs)
	t.program, err = compile(outputs, func(b *vector.Builder, s *Scalarizer) {
		cut := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
			if e.Op != symbolic.OpTotal {
				return r.Descend(e)
			}
			order := accumulate(b, s, e, t.size)
			v := &symbolic.Var{Name: "total " + strconv.Itoa(len(t.sums)), Shape: symbolic.Tensor{Axes: order}.Shape()}
			t.sums, t.size = append(t.sums, v), t.size+v.Size()
			return v.At(order...)
		})
		for k, output := range outputs {
			outputs[k] = output.Map(cut.Rewrite)
		}
	})
	t.epilogues.fresh = func() *symbolic.Evaluator { return NewEvaluator(outputs...) }
	return t, err
}

// accumulate emits the general entry of a Total into the sums from offset on, and returns the order of its axes there.
func accumulate(b *vector.Builder, s *Scalarizer, total symbolic.Expr, offset int) []symbolic.Index {
	if sum, ok := s.scattered(total.Args[0].Node); ok && len(total.Args[0].At) == 0 {
		s.sumOverRows(sum, offset)
		return nil
	}
	left, right, ok := outerProduct(total)
	if !ok {
		// Long axes go last, so that the sums lie in the order of a loop's turns.
		order := slices.SortedStableFunc(slices.Values(total.At), func(i, j symbolic.Index) int { return min(i.Size, minSwept) - min(j.Size, minSwept) })
		for k, value := range s.Entries(symbolic.Tensor{Axes: order, Body: total.Args[0]}) {
			b.Sum(offset+k, value)
		}
		return order
	}
	batch, rows := splitIndices(total.At, left, right)
	_, columns := splitIndices(total.At, right, left)
	as := s.Entries(symbolic.Tensor{Axes: slices.Concat(batch, rows), Body: left})
	bs := s.Entries(symbolic.Tensor{Axes: slices.Concat(batch, columns), Body: right})
	r, c := count(rows), count(columns)
	for k := range count(batch) {
		b.SumOuter(offset+k*r*c, as[k*r:][:r], bs[k*c:][:c])
	}
	return slices.Concat(batch, rows, columns)
}

// outerProduct splits a Total's operand into two factors that together have the
// fewest entries, if each has an axis that the other lacks.
func outerProduct(total symbolic.Expr) (left, right symbolic.Expr, ok bool) {
	body := total.Args[0]
	if body.Op != symbolic.OpMul || len(total.At) < 2 || len(total.At) > 8 {
		return left, right, false
	}
	least := count(total.At) + 1
	for chosen := 1; chosen < 1<<len(total.At)-1; chosen++ {
		l, r := body.Partition(func(base symbolic.Expr) bool {
			return slices.ContainsFunc(base.Indices(), func(i symbolic.Index) bool { return chosen>>i.Axis()&1 == 1 })
		})
		if size := count(l.Indices()) + count(r.Indices()); size < least {
			left, right, least, ok = l, r, size, true
		}
	}
	return left, right, ok
}

// Run returns the entries of each tensor, row by row.
func (t *Totals) Run(ctx context.Context, values symbolic.Values, source Source) ([][]float64, error) {
	if t.shortcut.misses(values) {
		whole, err := t.whole()
		if err != nil {
			return nil, err
		}
		t = whole
	}
	uniforms, sums := t.program.uniforms(values), make(Sums, t.size)
	err := source.Batches(Tallying(ctx, &sums), func(rows Rows) error {
		bounds := Chunks(rows.N, t.program.cost+t.size, min(128, 2+(1<<18)/(t.size+1)))
		partial := make([][]float64, len(bounds)-1)
		err := parallel.For(ctx, len(partial), func(k int) error {
			partial[k] = make([]float64, t.size)
			t.program.run(rows, bounds[k], bounds[k+1], uniforms, nil, partial[k])
			return nil
		})
		for k := 0; k < len(partial) && err == nil; k++ {
			floats.Add(sums, partial[k])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all := make(symbolic.Values, len(values)+len(t.sums))
	maps.Copy(all, values)
	for _, v := range t.sums {
		all[v.Name], sums = sums[:v.Size()], sums[v.Size():]
	}
	epilogue := t.epilogues.get()
	defer t.epilogues.put(epilogue)
	var results [][]float64
	for _, result := range epilogue.Run(all) {
		results = append(results, slices.Clone(result))
	}
	return results, nil
}
