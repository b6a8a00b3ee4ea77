package vector

import (
	"cmp"
	"slices"

	"msd/codegen/vector/internal/ir"
)

// plan is a program cut into stages: loops[s] runs, then tasks[s], then the next stage.
type plan struct {
	loops   []ir.Loop
	tasks   [][]task
	columns int // of scratch
}

// task is a step with its arguments and results placed in scratch.
type task struct {
	step
	a, b, out span
}

// span is a run of scratch columns.
type span struct{ first, count int }

// planner drops dead code and puts each effect and step in the earliest stage it can run in,
// and each other value in the first stage that uses it.
type planner struct {
	*Builder
	plan
	uses    []useRange
	column  map[Value]int // where a later stage finds a value
	spans   map[int]span  // of each group that is needed
	planned []bool        // of each step
	writes  []ir.Instr    // effects, and stores to scratch
}

// useRange holds the first and last stages that use a value.
type useRange struct {
	live        bool
	first, last int32
}

func (b *Builder) plan() plan {
	stages := slices.Max(b.depth) + 1
	p := planner{
		Builder: b,
		plan:    plan{loops: make([]ir.Loop, stages), tasks: make([][]task, stages)},
		uses:    make([]useRange, len(b.nodes)),
		column:  map[Value]int{},
		spans:   map[int]span{},
		planned: make([]bool, len(b.steps)),
	}
	for _, effect := range b.effects {
		if v := effect.Args[0]; effect.Op == ir.Store || !b.is(v, 0) {
			p.use(v, b.depth[v])
			p.writes = append(p.writes, effect)
		}
	}
	for i, s := range b.steps {
		if s.kind == sumOuter {
			p.planStep(i)
		}
	}
	for v := Value(len(b.nodes) - 1); v >= 0; v-- {
		if p.uses[v].live {
			p.planValue(v)
		}
	}
	p.fillLoops()
	return p.plan
}

func (p *planner) use(v Value, stage int32) {
	u := &p.uses[v]
	if !u.live {
		*u = useRange{true, stage, stage}
	}
	u.first, u.last = min(u.first, stage), max(u.last, stage)
}

// planValue runs once all the uses of v are known.
func (p *planner) planValue(v Value) {
	in, u := &p.nodes[v], p.uses[v]
	if in.Op == ir.Result {
		p.planStep(int(in.K))
	}
	for _, arg := range in.Operands() {
		p.use(arg, u.first)
	}
	if _, stored := p.column[v]; !stored && u.last > u.first && in.Op.Arity() > 0 {
		p.store(v, p.reserve(1).first)
	}
}

func (p *planner) planStep(i int) {
	if p.planned[i] {
		return
	}
	p.planned[i] = true
	s := p.steps[i]
	t := task{step: s, out: p.reserve(s.results)}
	for r := range s.results {
		p.column[p.stepIndex[s]+Value(r)] = t.out.first + r
	}
	t.a, t.b = p.place(s.left), p.place(s.right)
	stage := max(p.deepest(p.groups[s.left]), p.deepest(p.groups[s.right]))
	p.tasks[stage] = append(p.tasks[stage], t)
}

// place returns the columns that hold a group.
func (p *planner) place(g int) span {
	columns, ok := p.spans[g]
	if ok {
		return columns
	}
	values := p.groups[g]
	if p.areAdjacentResults(values) {
		p.planStep(int(p.nodes[values[0]].K))
		return span{p.column[values[0]], len(values)}
	}
	columns = p.reserve(len(values))
	p.spans[g] = columns
	stage := p.deepest(values)
	for i, v := range values {
		p.use(v, stage)
		p.store(v, columns.first+i)
	}
	return columns
}

func (p *planner) areAdjacentResults(values []Value) bool {
	for i, v := range values {
		if v != values[0]+Value(i) || p.nodes[v].Op != ir.Result || p.nodes[v] != p.nodes[values[0]] {
			return false
		}
	}
	return true
}

func (p *planner) reserve(count int) span {
	p.columns += count
	return span{p.columns - count, count}
}

func (p *planner) store(v Value, column int) {
	p.writes = append(p.writes, ir.Instr{Op: ir.Store, Space: ir.Scratch, Args: [4]Value{v}, K: uint64(column)})
	if p.nodes[v].Op.Arity() > 0 {
		p.column[v] = column
	}
}

// fillLoops copies the live values to their stages, in the order they were built, each followed by its writes.
func (p *planner) fillLoops() {
	slices.SortStableFunc(p.writes, func(a, b ir.Instr) int { return cmp.Compare(a.Args[0], b.Args[0]) })
	position := make([]Value, len(p.nodes)) // in the loop that computes the value
	fetched := map[[2]int32]Value{}         // by stage and value
	emit := func(stage int32, in ir.Instr) Value {
		p.loops[stage] = append(p.loops[stage], in)
		return Value(len(p.loops[stage]) - 1)
	}
	local := func(stage int32, v Value) Value {
		in := p.nodes[v]
		if in.Op.Arity() > 0 && p.uses[v].first == stage {
			return position[v]
		}
		key := [2]int32{stage, int32(v)}
		at, ok := fetched[key]
		if !ok {
			if column, ok := p.column[v]; ok {
				in = ir.Instr{Op: ir.Load, Space: ir.Scratch, K: uint64(column)}
			}
			at = emit(stage, in)
			fetched[key] = at
		}
		return at
	}
	emitLocal := func(stage int32, in ir.Instr) Value {
		for i, arg := range in.Operands() {
			in.Args[i] = local(stage, arg)
		}
		return emit(stage, in)
	}
	writes := p.writes
	for v, u := range p.uses {
		if u.live && p.nodes[v].Op.Arity() > 0 {
			position[v] = emitLocal(u.first, p.nodes[v])
		}
		for ; len(writes) > 0 && writes[0].Args[0] == Value(v); writes = writes[1:] {
			emitLocal(u.first, writes[0])
		}
	}
}
