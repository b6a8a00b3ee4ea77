// Package native compiles loops and matrix tiles to machine code, for any target.
//
// A loop is lowered to the target's operations (lower.go, functions.go), rid of the work that is the same
// for all rows, unrolled (unroll.go), and given registers as it is emitted (allocate.go, emit.go).
package native

import (
	"math"
	"unsafe"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/execute"
	"msd/codegen/vector/internal/ir"
)

const (
	maxLanes  = 8
	maxCopies = 8

	// WidestStep is the most rows that one pass of a loop can take.
	WidestStep = maxCopies * maxLanes
)

// Program is a sequence of loops in machine code.
type Program struct {
	code      *execute.Code
	entries   []int   // of each loop, or -1 if it is empty
	tables    [][]int // of each loop: turn by turn, the entry of each table in bytes
	workspace []float64
}

// loopArgs is what the code of a loop is called with. Rows are counted in bytes.
type loopArgs struct {
	from, to                  int
	inputs, outputs           *[]float64
	uniforms, sums, workspace *float64
	scratch                   uintptr // where row 0 of the first column would be
	mask                      uintptr
	turns, turnsEnd           uintptr // in the loop's tables
}

// Compile translates loops over blocks of so many rows, whose scratch columns are stride numbers apart.
func Compile(sweeps []ir.Sweep, rows, stride int, target *asm.Target) (*Program, error) {
	e := emitter{Assembler: target.NewAssembler(), target: target, layout: newLayout(target.Lanes), blockRows: rows, stride: stride}
	p := &Program{}
	for _, sweep := range sweeps {
		p.tables = append(p.tables, interleave(sweep, stride))
		if len(sweep.Loop) == 0 {
			p.entries = append(p.entries, -1)
			continue
		}
		p.entries = append(p.entries, len(e.Code()))
		e.sweep(sweep)
	}
	e.Return() // so that there is always some code to load
	p.workspace = e.layout.initial
	var err error
	p.code, err = execute.Load(e.Code())
	return p, err
}

func interleave(sweep ir.Sweep, stride int) []int {
	width := len(sweep.Tables)
	bytes := make([]int, sweep.Turns*width)
	for k, table := range sweep.Tables {
		unit := 8 * stride
		if table.Uniform {
			unit = 8
		}
		for turn, position := range table.Positions {
			bytes[turn*width+k] = unit * position
		}
	}
	return bytes
}

// NewWorkspace returns the memory that one goroutine needs to run p.
func (p *Program) NewWorkspace() []float64 {
	workspace := ir.Aligned(len(p.workspace))
	copy(workspace, p.workspace)
	return workspace
}

// Run runs one of the loops over a block, whose slices it trusts to be long enough.
func (p *Program) Run(loop int, block *ir.Block, workspace []float64) {
	if p.entries[loop] < 0 {
		return
	}
	args := loopArgs{
		from: 8 * block.From, to: 8 * block.To,
		inputs: unsafe.SliceData(block.Inputs), outputs: unsafe.SliceData(block.Outputs),
		uniforms: unsafe.SliceData(block.Uniforms), sums: unsafe.SliceData(block.Sums), workspace: &workspace[0],
		scratch: uintptr(unsafe.Pointer(unsafe.SliceData(block.Scratch))) - uintptr(8*block.From),
		mask:    maskFor(block.To),
		turns:   uintptr(unsafe.Pointer(unsafe.SliceData(p.tables[loop]))),
	}
	args.turnsEnd = args.turns + uintptr(8*len(p.tables[loop]))
	p.code.Call(p.entries[loop], unsafe.Pointer(&args))
}

const on = math.MaxUint64

// masks is enough set lanes for the rows that an unrolled loop can leave over, then a vector of clear ones.
var masks = [WidestStep + maxLanes]uint64{
	on, on, on, on, on, on, on, on, on, on, on, on, on, on, on, on,
	on, on, on, on, on, on, on, on, on, on, on, on, on, on, on, on,
	on, on, on, on, on, on, on, on, on, on, on, on, on, on, on, on,
	on, on, on, on, on, on, on, on, on, on, on, on, on, on, on, on,
}

// maskFor returns the address of an imagined column that is set before row n and clear from there on.
// Only the rows near n exist.
func maskFor(n int) uintptr {
	return uintptr(unsafe.Pointer(&masks[WidestStep])) - uintptr(8*n)
}

// layout hands out the slots of the workspace, one vector each. Slot 0 is never used.
type layout struct {
	lanes     int
	initial   []float64
	constants map[[maxLanes]uint64]int
}

func newLayout(lanes int) *layout {
	return &layout{lanes: lanes, initial: make([]float64, lanes), constants: map[[maxLanes]uint64]int{}}
}

func (l *layout) reserve() int {
	l.initial = append(l.initial, make([]float64, l.lanes)...)
	return len(l.initial)/l.lanes - 1
}

func (l *layout) constant(lanes [maxLanes]float64) int {
	var key [maxLanes]uint64
	for i, x := range lanes {
		key[i] = math.Float64bits(x)
	}
	slot, ok := l.constants[key]
	if !ok {
		slot = l.reserve()
		l.constants[key] = slot
		copy(l.initial[slot*l.lanes:], lanes[:])
	}
	return slot
}
