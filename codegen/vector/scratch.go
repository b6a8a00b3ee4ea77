package vector

import "msd/codegen/vector/internal/ir"

// scratch hands out columns, each time new ones. Once the plan is complete, compact moves
// spans that are never in use together to one place, so that they stay in the cache.
type scratch struct {
	reserved []span
	owner    []int32 // by column: its place in reserved
}

func (s *scratch) reserve(count int) span {
	columns := span{len(s.owner), count}
	for range count {
		s.owner = append(s.owner, int32(len(s.reserved)))
	}
	s.reserved = append(s.reserved, columns)
	return columns
}

// compact returns the plan of the loops and tasks, with their columns moved.
func (s *scratch) compact(loops []*filler, tasks [][]task) plan {
	lastUse := make([]int, len(s.reserved))
	eachColumn(loops, tasks, func(time, column int) int {
		lastUse[s.owner[column]] = time
		return column
	})
	p := plan{tasks: tasks}
	first := make([]int, len(s.reserved)) // plus 1, once placed
	free, ending := map[int][]int{}, map[int][]int32{}
	now := 0
	eachColumn(loops, tasks, func(time, column int) int {
		for ; now < time; now++ {
			for _, k := range ending[now] {
				free[s.reserved[k].count] = append(free[s.reserved[k].count], first[k])
			}
		}
		k := s.owner[column]
		if first[k] == 0 {
			count := s.reserved[k].count
			if idle := free[count]; len(idle) > 0 {
				first[k], free[count] = idle[len(idle)-1], idle[:len(idle)-1]
			} else {
				first[k], p.columns = p.columns+1, p.columns+count
			}
			ending[lastUse[k]] = append(ending[lastUse[k]], k)
		}
		return first[k] - 1 + column - s.reserved[k].first
	})
	for _, f := range loops {
		p.sweeps = append(p.sweeps, f.sweep())
	}
	return p
}

// eachColumn replaces each scratch column that a plan names. Time counts its tasks and loops.
func eachColumn(loops []*filler, tasks [][]task, replace func(time, column int) int) {
	time := 0
	for s := range tasks {
		for k := range tasks[s] {
			t := &tasks[s][k]
			for _, columns := range []*span{&t.a, &t.b, &t.out} {
				if columns.count > 0 {
					columns.first = replace(time, columns.first)
				}
			}
			time++
		}
		if s < len(loops) {
			loops[s].eachColumn(func(column int) int { return replace(time, column) })
			time++
		}
	}
}

func (f *filler) eachColumn(replace func(column int) int) {
	turning := f.turning
	for at := range f.code {
		in := &f.code[at]
		var positions []int
		if len(turning) > 0 && turning[0].at == Value(at) {
			positions, turning = turning[0].positions, turning[1:]
		}
		switch {
		case in.Space != ir.Scratch:
		case positions == nil:
			in.K = uint64(replace(int(in.K)))
		default:
			for turn, column := range positions {
				positions[turn] = replace(column)
			}
		}
	}
}
