package native

import (
	"cmp"
	"slices"

	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/ir"
)

// minPool is the number of registers that one instruction can need: four arguments and a result.
const minPool = 5

func isInvariant(in *ir.Instr) bool {
	return in.Op == ir.Uniform || in.Op == ir.Load && in.Space == ir.Fixed
}

func isAccumulator(in *ir.Instr) bool { return in.Op == ir.Load && in.Space == ir.Accumulator }

// pressure returns the largest number of computed values that are live at once.
func pressure(body ir.Loop) int {
	live := make([]bool, len(body))
	count, most := 0, 1
	for v := len(body) - 1; v >= 0; v-- {
		if live[v] {
			count--
		}
		for _, arg := range body[v].Operands() {
			if !live[arg] && body[arg].Op.Arity() > 0 {
				live[arg] = true
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

// chooseCopies returns how many vectors of rows the main loop interleaves. More copies hide more latency
// and share more loads, which is worth many spills, so long as those stay in the first-level cache.
func chooseCopies(body ir.Loop, pressure, registers int) int {
	short := len(body) <= 100
	switch {
	case len(body) > 50_000:
		return 1
	case pressure > 4*registers:
		return 2
	case short && slices.ContainsFunc(body, func(in ir.Instr) bool { return in.Op == ir.Sqrt }):
		return 2 // a run of square roots would hold up everything behind it
	case short && 5*pressure <= registers:
		return maxCopies
	}
	return 4
}

// Processors follow only so many streams by themselves; a loop that reads more columns prefetches them.
const (
	maxStreams       = 32
	prefetchDistance = 256 // bytes
	cacheLine        = 64
)

func isColumn(in *ir.Instr) bool { return in.Op == ir.Load && in.Space <= ir.Scratch }

func readsManyColumns(body ir.Loop) bool {
	columns := 0
	for v := range body {
		if isColumn(&body[v]) {
			columns++
		}
	}
	return columns > maxStreams
}

// pin reserves up to count registers, from 0 upwards, for the accumulators and then the most used invariants.
// It returns those values, in the order of their registers.
func pin(body ir.Loop, count int) []value {
	benefit := make([]int, len(body))
	var pinned []value
	for v := range body {
		in := &body[v]
		if isAccumulator(in) {
			benefit[v] = len(body)
		}
		if isAccumulator(in) || isInvariant(in) && in.Table == 0 {
			pinned = append(pinned, value(v))
		}
		for _, arg := range in.Operands() {
			benefit[arg]++
		}
	}
	slices.SortStableFunc(pinned, func(a, b value) int { return cmp.Compare(benefit[b], benefit[a]) })
	return pinned[:max(0, min(count, len(pinned)))]
}

// unroll interleaves copies of body, one instruction at a time, for consecutive vectors of rows.
// The copies share invariants, and pass each accumulator from one to the next.
// If partial, there is one copy, whose lanes beyond the last row leave the accumulators unchanged.
func (e *emitter) unroll(body ir.Loop, pinned []value, copies int, partial bool) []instr {
	code := slices.Grow(e.buffer[:0], copies*len(body))
	first := make([]value, len(body)) // the first copy of each value
	pins := map[value]asm.Vec{}
	for vec, v := range pinned {
		pins[v] = asm.Vec(vec)
	}
	prefetch := !partial && readsManyColumns(body)
	for v := range body {
		in := instr{Instr: body[v], vec: noVec}
		first[v] = value(len(code))
		switch {
		case isInvariant(&in.Instr) || isAccumulator(&in.Instr):
			if vec, ok := pins[value(v)]; ok {
				in.vec, in.pinned = vec, true
			}
			code = append(code, in)
		case in.Op == ir.Store && in.Space == ir.Accumulator:
			code = storeAccumulator(code, in, first[in.Args[0]], copies, partial)
		default:
			for c := range value(copies) {
				for j, arg := range body[v].Operands() {
					switch source := &body[arg]; {
					case isAccumulator(source) && c > 0:
						in.Args[j] = value(len(code) - 1)
					case isAccumulator(source) || isInvariant(source):
						in.Args[j] = first[arg]
					default:
						in.Args[j] = first[arg] + c
					}
				}
				in.offset = int32(c) * e.vectorSize()
				in.prefetch = prefetch && isColumn(&in.Instr) && in.offset%cacheLine == 0
				code = append(code, in)
			}
		}
	}
	e.buffer = code
	return code
}

// storeAccumulator completes a chain of additions, which starts at the given position and ends the code so far.
func storeAccumulator(code []instr, store instr, chain value, copies int, partial bool) []instr {
	var accumulator value
	for _, arg := range code[chain].Operands() {
		if isAccumulator(&code[arg].Instr) {
			accumulator = arg
		}
	}
	if partial {
		code = append(code, instr{Instr: ir.Instr{Op: ir.Merge, Args: [4]value{chain, accumulator}}, vec: noVec})
	}
	if !code[accumulator].pinned {
		store.Args[0] = value(len(code) - 1)
		return append(code, store)
	}
	for i := len(code) - copies; i < len(code); i++ {
		code[i].vec, code[i].pinned = code[accumulator].vec, true
	}
	return code
}
