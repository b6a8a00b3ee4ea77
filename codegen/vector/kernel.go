package vector

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen/vector/internal/interpret"
	"msd/codegen/vector/internal/ir"
	"msd/codegen/vector/internal/native"
)

// maxNumbers keeps every offset in machine code within 32 bits.
const maxNumbers = 1 << 27

// Kernel is a compiled program. Goroutines may share it, each with its own Runner.
type Kernel struct {
	backend Backend
	code    program
	tasks   [][]task
	needs   needs
	rows    int // in a block
	stride  int // between scratch columns
	columns int // of scratch
}

// program is the loops of a plan, compiled for a back end.
type program interface {
	NewWorkspace() []float64
	Run(loop int, block *ir.Block, workspace []float64)
}

// needs is what a program reads and writes of the arguments of Run.
type needs struct {
	inputs, outputs []int
	uniforms, sums  int
}

// Compile translates the program for a back end. The Builder can still be used afterwards.
func (b *Builder) Compile(backend Backend) (*Kernel, error) {
	if !backend.usable() {
		return nil, fmt.Errorf("the %v back end cannot run on this machine", backend)
	}
	p := b.plan()
	k := &Kernel{backend: backend, tasks: p.tasks, needs: p.needs(), rows: p.blockRows(), columns: p.columns}
	k.stride = k.rows | 8 // an odd number of cache lines, so that columns do not compete for cache sets
	if backend == Portable {
		k.code = interpret.Compile(p.sweeps, k.stride)
		return k, nil
	}
	if max(k.needs.uniforms, k.needs.sums, k.columns*k.stride) > maxNumbers {
		return nil, fmt.Errorf("the program needs more than %d uniforms, sums or intermediate numbers", maxNumbers)
	}
	var err error
	if k.code, err = native.Compile(p.sweeps, k.rows, k.stride, targets[backend]); err != nil {
		return nil, fmt.Errorf("%w; set MSD_BACKEND=portable to do without", err)
	}
	return k, nil
}

// blockRows returns how many rows go through the stages at a time: few enough that scratch stays
// in the cache and that machine code, which the Go scheduler cannot interrupt, soon returns.
func (p *plan) blockRows() int {
	const (
		cached  = 1 << 15 // numbers in half of a second-level cache
		most    = 1 << 20
		forTile = 128 // rows that repay the loads of a matrix product
		line    = 8
	)
	instructions, swept, products := 1, false, false
	for _, s := range p.sweeps {
		instructions, swept = instructions+s.Turns*len(s.Loop), swept || s.Turns > 1
	}
	for _, t := range slices.Concat(p.tasks...) {
		products = products || t.kind == matVec || t.kind == sumOuter
	}
	switch {
	case p.columns == 0:
		return multiple(min(most/instructions, 4096), native.WidestStep)
	case swept && p.columns > most/native.WidestStep:
		return line << bits.Len(uint(min(most/p.columns/(2*line), 3)))
	case swept && !products:
		return multiple(min(cached/p.columns, 256), 4*line)
	}
	return multiple(min(max(cached/p.columns, forTile), most/p.columns, 256), native.WidestStep)
}

// multiple rounds n down to a multiple of unit, but not to 0.
func multiple(n, unit int) int { return max(n/unit, 1) * unit }

func (p *plan) needs() needs {
	var n needs
	for _, s := range p.sweeps {
		for _, in := range s.Loop {
			switch k := int(in.K); {
			case in.Op == ir.Uniform && in.Table != 0:
				n.uniforms = max(n.uniforms, k+slices.Max(s.Tables[in.Table-1].Positions)+1)
			case in.Op == ir.Uniform:
				n.uniforms = max(n.uniforms, k+1)
			case in.Op == ir.Sum:
				n.sums = max(n.sums, k+1)
			case in.Op == ir.Load && in.Space == ir.Inputs:
				n.inputs = append(n.inputs, k)
			case in.Space == ir.Outputs:
				n.outputs = append(n.outputs, k)
			}
		}
	}
	for _, t := range slices.Concat(p.tasks...) {
		switch t.kind {
		case matVec:
			n.uniforms = max(n.uniforms, t.offset+t.out.count*t.a.count)
		case sumOuter:
			n.sums = max(n.sums, t.offset+t.a.count*t.b.count)
		case total:
			n.sums = max(n.sums, t.offset+t.a.count)
		case fetch:
			n.inputs = append(n.inputs, sequence(t.offset, t.out.count)...)
		case deliver:
			n.outputs = append(n.outputs, sequence(t.offset, t.a.count)...)
		}
	}
	return n
}

// Aligned returns n zeros that start a 64-byte cache line, as the fastest columns and matrices do.
func Aligned(n int) []float64 { return ir.Aligned(n) }

// Runner holds the memory in which one goroutine runs a Kernel.
type Runner struct {
	kernel    *Kernel
	block     ir.Block
	workspace []float64
	args      []float64
	memo      memo
}

// NewRunner returns a Runner for k.
func (k *Kernel) NewRunner() *Runner {
	return &Runner{
		kernel:    k,
		block:     ir.Block{Scratch: ir.Aligned(k.columns * k.stride)},
		workspace: k.code.NewWorkspace(),
	}
}

// Run runs the program for rows from to to-1 and touches no other row. Columns that the program
// does not use may be nil; outputs must not overlap inputs or each other. It panics if a slice is too short.
// Any range will do, but loops are fastest when row from of each column starts a 64-byte cache line.
func (r *Runner) Run(from, to int, inputs [][]float64, uniforms []float64, outputs [][]float64, sums []float64) {
	if from >= to {
		return
	}
	k := r.kernel
	if from < 0 || len(uniforms) < k.needs.uniforms || len(sums) < k.needs.sums {
		panic(fmt.Sprintf("vector: Run from row %d with %d uniforms and %d sums; the program needs %d and %d",
			from, len(uniforms), len(sums), k.needs.uniforms, k.needs.sums))
	}
	checkColumns("input", inputs, k.needs.inputs, to)
	checkColumns("output", outputs, k.needs.outputs, to)
	block := &r.block
	block.Inputs, block.Outputs, block.Uniforms, block.Sums = inputs, outputs, uniforms, sums
	for ; from < to; from += k.rows {
		block.From, block.To = from, min(from+k.rows, to)
		for loop, tasks := range k.tasks {
			for i := range tasks {
				r.runTask(&tasks[i])
			}
			if loop+1 < len(k.tasks) {
				k.code.Run(loop, block, r.workspace)
			}
		}
	}
}

func checkColumns(kind string, columns [][]float64, used []int, rows int) {
	for _, k := range used {
		if uint(k) >= uint(len(columns)) || len(columns[k]) < rows {
			panic(fmt.Sprintf("vector: %s column %d is missing or has fewer than %d rows", kind, k, rows))
		}
	}
}

func (r *Runner) runTask(t *task) {
	a, b, out := r.scratch(t.a), r.scratch(t.b), r.scratch(t.out)
	switch t.kind {
	case call:
		r.call(t.f, out, a)
	case fetch:
		for k, column := range r.block.Inputs[t.offset:][:out.Rows] {
			copy(out.Row(k), column[r.block.From:])
		}
	case scatter:
		clear(out.Data[:out.Rows*out.Stride])
	case deliver:
		for k, column := range r.block.Outputs[t.offset:][:a.Rows] {
			copy(column[r.block.From:], a.Row(k))
		}
	case total:
		for k := range a.Rows {
			r.block.Sums[t.offset+k] += floats.Sum(a.Row(k))
		}
	case matVec:
		r.kernel.backend.Mul(out, Matrix{r.block.Uniforms[t.offset:], out.Rows, a.Rows, a.Rows}, a)
	case sumOuter:
		r.kernel.backend.MulAddNT(Matrix{r.block.Sums[t.offset:], a.Rows, b.Rows, b.Rows}, a, b)
	}
}

// scratch returns a matrix with one row for each of the columns.
func (r *Runner) scratch(columns span) Matrix {
	stride := r.kernel.stride
	return Matrix{r.block.Scratch[columns.first*stride:], columns.count, r.block.To - r.block.From, stride}
}

// call takes all the turns of the first argument, then those of the second, and so on.
func (r *Runner) call(f *Func, out, args Matrix) {
	arity, limit := args.Rows/out.Rows, f.identityBelow
	r.args = slices.Grow(r.args[:0], arity)[:arity]
	for first := 0; first < out.Rows*out.Stride; first += out.Stride {
		results := out.Data[first:][:out.Cols]
		for row, x := range args.Data[first:][:len(results)] {
			if math.Abs(x) < limit {
				results[row] = x
				continue
			}
			for i := range r.args {
				r.args[i] = args.Data[i*out.Rows*args.Stride+first+row]
			}
			results[row] = r.memo.eval(f, r.args)
		}
	}
}
