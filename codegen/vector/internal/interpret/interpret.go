// Package interpret runs loops in portable Go, one instruction over a strip of rows at a time.
// It shares no arithmetic with the machine-code back ends, so it is also their reference.
package interpret

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/codegen/vector/internal/ir"
)

// strip is the number of rows in a slot of the workspace.
const strip = 256

// Program is a sequence of loops ready to be interpreted.
type Program struct {
	sweeps []ir.Sweep
	loops  [][]instr
	slots  int
	stride int
}

// instr is an instruction whose arguments, like its result, are slots of the workspace.
type instr struct {
	ir.Instr
	result ir.Value
}

// Compile prepares loops whose scratch columns are stride numbers apart.
func Compile(sweeps []ir.Sweep, stride int) *Program {
	p := &Program{sweeps: sweeps, stride: stride, slots: 1}
	for _, sweep := range sweeps {
		p.loops = append(p.loops, p.assignSlots(sweep.Loop))
	}
	return p
}

// assignSlots gives each value a slot, which is free again after the value's last use.
func (p *Program) assignSlots(loop ir.Loop) []instr {
	uses := make([]int32, len(loop))
	for i := range loop {
		for _, v := range loop[i].Operands() {
			uses[v]++
		}
	}
	code := make([]instr, len(loop))
	var free []ir.Value
	slots := 0
	for i := range loop {
		code[i].Instr = loop[i]
		for j, v := range loop[i].Operands() {
			code[i].Args[j] = code[v].result
			if uses[v]--; uses[v] == 0 {
				free = append(free, code[v].result)
			}
		}
		if loop[i].Op.IsEffect() {
			continue
		}
		if len(free) == 0 {
			free = append(free, ir.Value(slots))
			slots++
		}
		code[i].result, free = free[len(free)-1], free[:len(free)-1]
	}
	p.slots = max(p.slots, slots)
	return code
}

// NewWorkspace returns the memory that one goroutine needs to run p.
func (p *Program) NewWorkspace() []float64 { return make([]float64, p.slots*strip) }

// Run runs one of the loops over a block.
func (p *Program) Run(loop int, block *ir.Block, workspace []float64) {
	for turn := range p.sweeps[loop].Turns {
		p.runTurn(loop, turn, block, workspace)
	}
}

func (p *Program) runTurn(loop, turn int, block *ir.Block, workspace []float64) {
	for from := block.From; from < block.To; from += strip {
		n := min(strip, block.To-from)
		slot := func(v ir.Value) []float64 { return workspace[int(v)*strip:][:n] }
		for i := range p.loops[loop] {
			in := p.loops[loop][i]
			if in.Table != 0 {
				in.K += uint64(p.sweeps[loop].Tables[in.Table-1].Positions[turn])
			}
			out, a := slot(in.result), slot(in.Args[0])
			switch in.Op {
			case ir.Const:
				fill(out, math.Float64frombits(in.K))
			case ir.Uniform:
				fill(out, block.Uniforms[in.K])
			case ir.Load:
				copy(out, p.column(&in, block, from))
			case ir.Store:
				copy(p.column(&in, block, from), a)
			case ir.AddTo:
				floats.Add(p.column(&in, block, from)[:n], a)
			case ir.Sum:
				block.Sums[in.K] += sum(a)
			default:
				Apply(in.Op, out, a, slot(in.Args[1]), slot(in.Args[2]), slot(in.Args[3]))
			}
		}
	}
}

// column returns the column that in reads or writes, from the given row on.
func (p *Program) column(in *instr, block *ir.Block, row int) []float64 {
	switch in.Space {
	case ir.Inputs:
		return block.Inputs[in.K][row:]
	case ir.Outputs:
		return block.Outputs[in.K][row:]
	default:
		return block.Scratch[int(in.K)*p.stride+row-block.From:]
	}
}

func fill(out []float64, x float64) {
	out[0] = x
	for n := 1; n < len(out); n *= 2 {
		copy(out[n:], out[:n])
	}
}

// sum adds in an order that, unlike that of floats.Sum, does not depend on the address of a.
func sum(a []float64) float64 {
	var even, odd float64
	for ; len(a) >= 2; a = a[2:] {
		even += a[0]
		odd += a[1]
	}
	if len(a) == 1 {
		even += a[0]
	}
	return even + odd
}
