package vector

import (
	"slices"

	"msd/codegen/vector/internal/ir"
)

// A swept Value stands for many numbers in each row, one for each turn of a loop. Gather makes one, arithmetic on
// values of as many turns makes more, and Entry and Scatter lead back to single numbers. The formula is compiled once, whatever the turns.

// Gather returns the swept value that is entries[turn].
func (b *Builder) Gather(entries []Value) Value {
	first := entries[0]
	if !slices.ContainsFunc(entries, func(v Value) bool { return v != first }) {
		return first
	}
	if b.areAdjacentResults(entries) {
		if s := b.steps[b.nodes[first].K]; s.kind == spread && s.results == len(entries) {
			return b.groups[s.left][0]
		}
	}
	in := ir.Instr{Op: ir.Gather, K: index(b.group(entries))}
	v, ok := b.known[in]
	if !ok {
		v = b.append(in, b.deepest(entries), len(entries))
		b.known[in] = v
	}
	return v
}

// Entry returns v in one turn. A value that is not swept is the same in all.
func (b *Builder) Entry(v Value, turn int) Value {
	switch in := b.nodes[v]; {
	case b.turns[v] == 1:
		return v
	case in.Op == ir.Gather:
		return b.groups[in.K][turn]
	}
	first, ok := b.spreads[v]
	if !ok {
		g := b.group([]Value{v})
		first = b.step(step{kind: spread, results: int(b.turns[v]), left: g, right: g})
		b.spreads[v] = first
	}
	return first + Value(turn)
}

// A Term of a Scatter adds its Value, in each turn, to the result at Targets[turn].
type Term struct {
	Value   Value
	Targets []int
}

// Scatter returns the sums of the terms, for each target below size.
func (b *Builder) Scatter(size int, terms []Term) []Value {
	var swept, single []Term
	var values []Value
	for _, term := range terms {
		if len(term.Targets) == 1 {
			single = append(single, term)
		} else if term.Value != zero {
			swept = b.join(swept, term)
		}
	}
	for _, term := range swept {
		values = append(values, term.Value)
	}
	sums := make([]Value, size)
	if collide(size, swept) {
		g := b.group(values)
		first := b.step(step{kind: scatter, offset: len(b.scatters), results: size, left: g, right: g})
		b.scatters = append(b.scatters, swept)
		for k := range sums {
			sums[k] = first + Value(k)
		}
	} else {
		for _, term := range swept {
			for turn, target := range term.Targets {
				sums[target] = b.Entry(term.Value, turn)
			}
		}
	}
	for _, term := range single {
		sums[term.Targets[0]] = b.Add(sums[term.Targets[0]], term.Value)
	}
	return sums
}

// join adds a term to a list: to one of the last with the same targets, since an addition in registers is quicker than one to memory.
func (b *Builder) join(terms []Term, term Term) []Term {
	const recent = 32
	for k := max(0, len(terms)-recent); k < len(terms); k++ {
		if slices.Equal(terms[k].Targets, term.Targets) {
			terms[k].Value = b.Add(terms[k].Value, term.Value)
			return terms
		}
	}
	return append(terms, term)
}

// collide reports whether any target is named twice.
func collide(size int, terms []Term) bool {
	taken := make([]bool, size)
	for _, term := range terms {
		for _, target := range term.Targets {
			if taken[target] {
				return true
			}
			taken[target] = true
		}
	}
	return false
}

// SumTurns adds v, for every row and each of so many turns, to sums[k]. Nothing else may add to that.
func (b *Builder) SumTurns(k int, v Value, turns int) {
	b.Sum(k, b.Mul(v, b.Const(float64(turns/int(b.turns[v])))))
}

// Columns returns the first of count consecutive values, which are Column(first) and those after it.
// They are copied as a block, which takes no instructions.
func (b *Builder) Columns(first, count int) Value {
	g := b.group(nil)
	return b.step(step{kind: fetch, offset: first, results: count, left: g, right: g})
}

func (b *Builder) areAdjacentResults(values []Value) bool {
	for i, v := range values {
		if v != values[0]+Value(i) || b.nodes[v].Op != ir.Result || b.nodes[v] != b.nodes[values[0]] {
			return false
		}
	}
	return true
}

// mostTurns returns the turns of a formula in the values.
func (b *Builder) mostTurns(values []Value) int {
	most := int32(1)
	for _, v := range values {
		most = max(most, b.turns[v])
	}
	return int(most)
}
