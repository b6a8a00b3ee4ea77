package format

import (
	"maps"
	"slices"

	"msd/symbolic"
)

// whole returns e as a value with exactly the given axes.
func (p *Printer) whole(e expr, axes []index) phrase {
	if len(axes) == 0 || slices.ContainsFunc(axes, e.Has) {
		return p.value(e, axes)
	}
	if e.Is(0) {
		return p.filled("zeros", axes...)
	}
	c, factors := p.factors(e)
	return p.scaled(c, append(p.powers(factors, nil), powered{p.filled("ones", axes...), 1}))
}

func (p *Printer) filled(name string, axes ...index) phrase {
	sizes := make([]phrase, len(axes))
	for k, i := range axes {
		sizes[k] = p.extent(i.Size)
	}
	return filled(name, sizes)
}

// value returns e as a value with the given axes, or as a number if it depends on none of them.
// Its other indices belong to enclosing loops.
func (p *Printer) value(e expr, axes []index) phrase {
	switch {
	case !slices.ContainsFunc(axes, e.Has):
		axes = nil
	case len(axes) > 2:
		return p.comprehension(e, axes, p.whole)
	case len(axes) == 2 && !e.Has(axes[1]):
		return outer(p.value(e, axes[:1]), p.filled("ones", axes[1]))
	case len(axes) == 2 && !e.Has(axes[0]):
		return outer(p.filled("ones", axes[0]), p.value(e, axes[1:]))
	}
	switch {
	case !p.isShared(e):
		return p.operation(e, axes)
	case len(e.Shape) <= 2:
		return p.pick(symbol(p.sharedName(e.Node), len(e.Shape)), e, axes)
	case len(axes) > 0:
		return p.comprehension(e, axes, p.whole)
	}
	positions := make([]phrase, len(e.At))
	for k, i := range e.At {
		positions[k] = p.position(i)
	}
	return indexedCall(p.sharedName(e.Node), positions)
}

func (p *Printer) isShared(e expr) bool {
	_, ok := p.shared[e.ID]
	return ok
}

// comprehension loops over the first axis.
func (p *Printer) comprehension(e expr, axes []index, item func(expr, []index) phrase) phrase {
	i := p.bind(axes[0])
	defer delete(p.indices, axes[0])
	x, inside := loop(item(e, axes[1:]), i, p.extent(axes[0].Size)), maps.Clone(p.indices)
	whole := x
	x.entry = func(at []string) phrase {
		if len(at[0]) > 1 { // not a bare index
			return whole.at(at)
		}
		outside := p.indices
		defer func() { p.indices = outside }()
		p.indices, inside[axes[0]] = inside, at[0]
		return item(e, axes[1:]).at(at[1:])
	}
	return x
}

// operation writes out e's own operation. e depends on each of the axes.
func (p *Printer) operation(e expr, axes []index) phrase {
	switch e.Op {
	case symbolic.OpConst:
		if x, ok := e.Number(); ok {
			return p.scaled(x, nil)
		}
		return p.pick(p.table(e.Data, e.Shape), e, axes)
	case symbolic.OpVar:
		return p.pick(p.variable(e.Var), e, axes)
	case symbolic.OpDelta:
		return p.delta(e, axes)
	case symbolic.OpAdd:
		return p.sum(e, axes)
	case symbolic.OpMul:
		return p.product(1, operandsOf(e), axes)
	case symbolic.OpSum:
		return p.contraction(e, axes)
	case symbolic.OpStack:
		return p.stack(e, axes)
	case symbolic.OpWhere:
		return p.choice(e, axes)
	case symbolic.OpCall:
		return p.call(e, axes)
	case symbolic.OpTotal:
		return lift(rowTotal, p.value(e.Operands()[0], axes))
	}
	args, bound := e.Open()
	if e.Op == symbolic.OpLogDet {
		return logDet(p.whole(args[0], bound))
	}
	return p.pick(inverse(p.whole(args[0], bound)), e, axes)
}

// pick returns the entries that e reads of its Node, whose value is given.
func (p *Printer) pick(all phrase, e expr, axes []index) phrase {
	at := slices.Clone(e.At)
	reversed := len(axes) == 2 && at[0].Base() == axes[1]
	if e.Op == symbolic.OpDelta || e.Symmetric() {
		if reversed || !slices.Contains(axes, at[1].Base()) && slices.Contains(axes, at[0].Base()) {
			at[0], at[1], reversed = at[1], at[0], false
		}
	}
	subscripts, rank := make([]phrase, len(at)), 0
	for k, i := range at {
		switch {
		case !slices.Contains(axes, i.Base()):
			subscripts[k] = p.position(i)
			continue
		case i.Gathers():
			subscripts[k] = p.positions(i)
		case i.Size == e.Shape[k]:
			subscripts[k] = every
		default:
			subscripts[k] = span(p.count(i.Offset+1), p.extent(i.Offset+i.Size))
		}
		rank++
	}
	switch part := subscript(all, subscripts, rank); {
	case rank > len(axes):
		return diagonal(part)
	case reversed:
		return transpose(part)
	default:
		return part
	}
}

// position returns an index that is fixed or belongs to a loop, counted from 1.
func (p *Printer) position(i index) phrase {
	if i.Fixed() {
		return p.count(i.Offset + 1)
	}
	turn := symbol(p.indices[i.Base()], 0)
	if i.Gathers() {
		return subscript(p.positions(i), []phrase{turn}, 0)
	}
	return shifted(turn, i.Offset)
}

// positions returns the vector through which an index runs, counted from 1.
func (p *Printer) positions(i index) phrase {
	numbers := make([]float64, i.Size)
	for turn := range numbers {
		numbers[turn] = float64(i.Turn(turn) + 1)
	}
	return p.table(numbers, []int{i.Size})
}

func (p *Printer) delta(e expr, axes []index) phrase {
	if len(axes) == 0 {
		return kronecker(p.position(e.At[0]), p.position(e.At[1]))
	}
	return p.pick(identity(p.extent(e.Shape[0])), e, axes)
}

func (p *Printer) values(es []expr, axes []index) []phrase {
	phrases := make([]phrase, len(es))
	for k, e := range es {
		phrases[k] = p.value(e, axes)
	}
	return phrases
}

var relations = map[string][2]string{"less": {"<", ">"}, "lessEq": {"<=", ">="}, "equal": {"==", "=="}}

func (p *Printer) call(e expr, axes []index) phrase {
	operands := e.Operands()
	args := p.values(operands, axes)
	if relation, ok := relations[e.Primitive.Name]; ok {
		if stage(operands[0]) < stage(operands[1]) {
			return lift(comparison(relation[1]), args[1], args[0])
		}
		return lift(comparison(relation[0]), args...)
	}
	if e.Primitive == raised {
		return lift(power, args...)
	}
	return lift(application(e.Primitive), args...)
}

func (p *Printer) choice(e expr, axes []index) phrase {
	name, operands := symbolic.Extremes(e)
	if name == "" {
		return lift(cases, p.values(e.Operands(), axes)...)
	}
	var args []phrase
	for len(operands) > 0 {
		length := symbolic.RunLength(operands)
		if length > 1 && len(axes) == 0 {
			run, i := symbolic.Roll(operands[:length])
			args = append(args, p.reduction(name, p.whole(run, []index{i}), i))
		} else {
			args = append(args, p.values(operands[:length], axes)...)
		}
		operands = operands[length:]
	}
	if len(args) == 1 {
		return args[0]
	}
	return lift(application(&symbolic.Primitive{Name: name}), args...)
}

// reduction applies sum, prod, max or min to all entries of a value with the given axes.
func (p *Printer) reduction(name string, body phrase, axes ...index) phrase {
	ends := make([]phrase, len(axes))
	for k, i := range axes {
		ends[k] = p.extent(i.Size)
	}
	return reduction(name, body, p.freeIndices(len(axes)), ends)
}

// within names indices for the time of a walk, so that those of sums inside it differ.
func (p *Printer) within(axes []index, walk func() phrase) phrase {
	for _, i := range axes {
		p.bind(i)
		defer delete(p.indices, i)
	}
	return walk()
}
