package vector

import (
	"cmp"
	"slices"

	"msd/codegen/vector/internal/ir"
)

// A filler writes out one loop of a plan.
type filler struct {
	*planner
	code      ir.Loop
	key       loopKey
	positions []placed // by value
	turning   []access
}

// placed is where a value stands in the last loop that used it.
type placed struct {
	filler *filler
	at     Value
}

// An access is an instruction whose scratch column, or uniform, changes from turn to turn.
type access struct {
	at        Value
	positions []int
}

// fill copies the loop's values in the order they were built, each followed by its writes.
func (p *planner) fill(key loopKey, positions []placed) *filler {
	f, l := &filler{planner: p, key: key, positions: positions}, p.loops[key]
	slices.SortStableFunc(l.writes, func(a, b write) int { return cmp.Compare(a.Args[0], b.Args[0]) })
	writes := l.writes
	writeUpTo := func(v Value) {
		for ; len(writes) > 0 && writes[0].Args[0] <= v; writes = writes[1:] {
			f.emit(writes[0].Instr, writes[0].columns)
		}
	}
	for _, v := range slices.Backward(l.values) {
		writeUpTo(v - 1)
		positions[v] = placed{f, f.emit(p.nodes[v], nil)}
	}
	writeUpTo(Value(len(p.nodes)))
	return f
}

func (f *filler) emit(in ir.Instr, positions []int) Value {
	for i, arg := range in.Operands() {
		if f.positions[arg].filler != f {
			f.positions[arg] = placed{f, f.emit(f.load(arg))}
		}
		in.Args[i] = f.positions[arg].at
	}
	f.code = append(f.code, in)
	at := Value(len(f.code) - 1)
	if positions != nil {
		f.turning = append(f.turning, access{at, positions})
	}
	return at
}

// load returns the instruction that reads a value which the loop does not compute, and where it does so in each turn.
func (f *filler) load(v Value) (ir.Instr, []int) {
	in, load := f.nodes[v], ir.Instr{Op: ir.Load, Space: ir.Scratch}
	switch {
	case in.Op == ir.Gather:
		entries := f.groups[in.K]
		position := f.columnOf
		if f.areUniform(entries) {
			load, position = ir.Instr{Op: ir.Uniform}, func(v Value) int { return int(f.nodes[v].K) }
		}
		positions := make([]int, len(entries))
		for turn, entry := range entries {
			positions[turn] = position(entry)
		}
		return load, positions
	case in.Op < ir.Load || in.Op == ir.Load && f.key.turns == 1:
		return in, nil
	case f.turns[v] > 1:
		return load, sequence(f.column[v], int(f.turns[v]))
	}
	load.K = uint64(f.columnOf(v))
	return load, nil
}

// sweep returns the loop with a table for each access. Those that move in step share one.
func (f *filler) sweep() ir.Sweep {
	s := ir.Sweep{Loop: f.code, Turns: int(f.key.turns)}
	for _, a := range f.turning {
		in, lowest := &s.Loop[a.at], slices.Min(a.positions)
		in.K = uint64(lowest)
		if lowest == slices.Max(a.positions) && len(s.Tables) > 0 { // The first table counts the turns.
			continue
		}
		for turn := range a.positions {
			a.positions[turn] -= lowest
		}
		table := ir.Table{Uniform: in.Op == ir.Uniform, Positions: a.positions}
		k := slices.IndexFunc(s.Tables, func(t ir.Table) bool {
			return t.Uniform == table.Uniform && slices.Equal(t.Positions, table.Positions)
		})
		if k < 0 {
			k, s.Tables = len(s.Tables), append(s.Tables, table)
		}
		in.Table = uint32(k + 1)
	}
	return s
}
