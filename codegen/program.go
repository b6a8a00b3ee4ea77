package codegen

import (
	"context"
	"slices"
	"sync"

	"msd/codegen/vector"
	"msd/symbolic"
)

// Rows holds N rows of each Row variable, as one column for each of its entries.
type Rows struct {
	N       int
	Columns map[string][][]float64
}

// A Source yields rows in batches, which may be more than fit in memory together.
type Source interface {
	Batches(ctx context.Context, yield func(Rows) error) error
}

// Batches yields r itself.
func (r Rows) Batches(_ context.Context, yield func(Rows) error) error { return yield(r) }

// Row returns the values of the variables in one row.
func (r Rows) Row(row int) symbolic.Values {
	values := make(symbolic.Values, len(r.Columns))
	for name, columns := range r.Columns {
		for _, column := range columns {
			values[name] = append(values[name], column[row])
		}
	}
	return values
}

// Slice returns rows from, ..., to-1, without copying.
func (r Rows) Slice(from, to int) Rows {
	return r.transform(to-from, func(column []float64) []float64 { return column[from:to] })
}

// Pick returns a copy of the listed rows.
func (r Rows) Pick(rows []int) Rows {
	return r.transform(len(rows), func(column []float64) []float64 {
		picked := make([]float64, len(rows))
		for k, row := range rows {
			picked[k] = column[row]
		}
		return picked
	})
}

func (r Rows) transform(n int, f func([]float64) []float64) Rows {
	result := Rows{n, make(map[string][][]float64, len(r.Columns))}
	for name, columns := range r.Columns {
		for _, column := range columns {
			result.Columns[name] = append(result.Columns[name], f(column))
		}
	}
	return result
}

// uniforms lays out the hoisted tensors, one after another.
type uniforms struct {
	tensors []symbolic.Tensor
	offsets map[symbolic.ID]int
	size    int
}

func (u *uniforms) place(t symbolic.Tensor) int {
	key := t.Entry().Key()
	offset, ok := u.offsets[key]
	if !ok {
		offset = u.size
		u.offsets[key], u.size, u.tensors = offset, u.size+t.Size(), append(u.tensors, t)
	}
	return offset
}

// A program is a compiled row loop, with the hoisted work that comes before it.
type program struct {
	backend   vector.Backend
	kernel    *vector.Kernel
	vars      []*symbolic.Var // their columns are the kernel's inputs, in order
	cost      int             // roughly, the operations in one row
	runners   pool[*runner]
	prologues pool[*symbolic.Evaluator]
}

// maxStraight is the most instructions that are quicker without loops, since they stay in the processor's cache of decoded ones.
const maxStraight = 1500

// compile builds the program that emit writes for the outputs.
func compile(outputs []symbolic.Tensor, emit func(b *vector.Builder, s *Scalarizer)) (*program, error) {
	if err := Check(1, outputs...); err != nil {
		return nil, err
	}
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	p, b := &program{backend: backend}, vector.NewBuilder()
	instructions, _ := Cost(outputs...)
	loops := instructions > maxStraight
	first, width := map[string]int{}, 0
	s := NewScalarizer(b, func(v *symbolic.Var, entry int) vector.Value {
		if _, ok := first[v.Name]; !ok {
			first[v.Name], width, p.vars = width, width+v.Size(), append(p.vars, v)
		}
		if loops && v.Size() >= minSwept {
			return b.Columns(first[v.Name], v.Size()) + vector.Value(entry)
		}
		return b.Column(first[v.Name] + entry)
	})
	hoisted := &uniforms{offsets: map[symbolic.ID]int{}}
	s.uniforms, s.loops = hoisted, loops
	if emit(b, s); s.Err() != nil {
		return nil, s.Err()
	}
	if p.kernel, err = b.Compile(backend); err != nil {
		return nil, err
	}
	p.cost = 1 + s.work + hoisted.size
	p.runners.fresh = func() *runner { return &runner{Runner: p.kernel.NewRunner()} }
	p.prologues.fresh = func() *symbolic.Evaluator { return NewEvaluator(hoisted.tensors...) }
	return p, nil
}

// uniforms does the hoisted work.
func (p *program) uniforms(values symbolic.Values) []float64 {
	prologue := p.prologues.get()
	defer p.prologues.put(prologue)
	return slices.Concat(prologue.Run(values)...)
}

// run runs the loop over rows from, ..., to-1, whose results start at position 0 of outputs.
func (p *program) run(rows Rows, from, to int, uniforms []float64, outputs [][]float64, sums []float64) {
	r := p.runners.get()
	for _, v := range p.vars {
		for _, column := range rows.Columns[v.Name] {
			r.inputs = append(r.inputs, column[from:to])
		}
	}
	r.Run(0, to-from, r.inputs, uniforms, outputs, sums)
	clear(r.inputs) // so that the rows can be freed
	r.inputs = r.inputs[:0]
	p.runners.put(r)
}

type runner struct {
	*vector.Runner
	inputs [][]float64
}

// Chunks cuts n rows, each of about cost operations, into at most limit ranges that are
// worth a core each. Chunk k is bounds[k] to bounds[k+1]. The cuts ignore the number of cores.
func Chunks(n, cost, limit int) (bounds []int) {
	const worthwhile, lanes = 1 << 20, 32
	chunks := max(1, min(limit, n*cost/worthwhile))
	size := max(1, (n+chunks*lanes-1)/(chunks*lanes)) * lanes
	for from := 0; from < n; from += size {
		bounds = append(bounds, from)
	}
	return append(bounds, n)
}

// A pool reuses scratch objects across calls and goroutines.
type pool[T any] struct {
	fresh func() T
	mutex sync.Mutex
	idle  []T
}

func (p *pool[T]) get() T {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return p.fresh()
	}
	item := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return item
}

func (p *pool[T]) put(item T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, item)
}
