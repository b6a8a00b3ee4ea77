package vector

import (
	"cmp"
	"maps"
	"slices"

	"msd/codegen/vector/internal/ir"
)

// plan is a program cut into loops: tasks[s] run, then sweeps[s], then the next tasks. The last tasks have no sweep.
type plan struct {
	sweeps  []ir.Sweep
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
// and each other value in the first stage that uses it. In a stage, one loop computes the values that are
// not swept; then one for each number of turns computes those that are; then the steps run.
type planner struct {
	*Builder
	scratch
	uses    []useRange
	usedIn  map[Value][]int32 // the stages, for a swept value
	column  map[Value]int     // where a later loop finds a value, or its first turn
	spans   map[int]span      // of each group that is needed
	results []span            // of each step that is planned
	writes  []write           // of the values that are not swept
	loops   map[loopKey]*loop
	before  map[int32][]task // by stage
	after   map[int32][]task
}

// useRange holds the first and last stages that use a value.
type useRange struct {
	live        bool
	first, last int32
}

type loopKey struct{ stage, turns int32 }

// A loop lists what one sweep computes, last value first, and what it writes.
type loop struct {
	values []Value
	writes []write
}

// A write is an effect or a store to scratch. A store of a swept value has a column for each turn.
type write struct {
	ir.Instr
	columns []int
}

func (b *Builder) plan() plan {
	p := planner{
		Builder: b,
		uses:    make([]useRange, len(b.nodes)),
		usedIn:  map[Value][]int32{},
		column:  map[Value]int{},
		spans:   map[int]span{},
		results: make([]span, len(b.steps)),
		loops:   map[loopKey]*loop{},
		before:  map[int32][]task{},
		after:   map[int32][]task{},
	}
	for _, effect := range b.effects {
		p.planEffect(effect)
	}
	for i, s := range b.steps {
		if s.kind == sumOuter {
			p.planStep(i)
		}
	}
	for v := Value(len(b.nodes) - 1); v >= 0; v-- {
		switch {
		case p.uses[v].live && b.turns[v] > 1:
			p.planSwept(v)
		case p.uses[v].live:
			p.planValue(v)
		}
	}
	for _, w := range p.writes {
		l := p.loop(p.uses[w.Args[0]].first, 1)
		l.writes = append(l.writes, w)
	}
	return p.assemble()
}

func (p *planner) loop(stage, turns int32) *loop {
	key := loopKey{stage, turns}
	if p.loops[key] == nil {
		p.loops[key] = &loop{}
	}
	return p.loops[key]
}

// planEffect leaves the results of sweeps to tasks, since there may be very many.
func (p *planner) planEffect(effect ir.Instr) {
	v := effect.Args[0]
	if effect.Op != ir.Store && p.is(v, 0) {
		return
	}
	stage := p.depth[v]
	p.use(v, stage)
	if p.turns[v] > 1 {
		l := p.loop(stage, p.turns[v])
		l.writes = append(l.writes, write{Instr: effect})
		return
	}
	kind, ok := map[ir.Op]stepKind{ir.Store: deliver, ir.Sum: total}[effect.Op]
	if !ok || p.nodes[v].Op != ir.Result || p.steps[p.nodes[v].K].kind < fetch {
		p.writes = append(p.writes, write{Instr: effect})
		return
	}
	t, tasks := task{step: step{kind: kind, offset: int(effect.K)}, a: span{p.columnOf(v), 1}}, p.after[stage]
	if last := len(tasks) - 1; last >= 0 && tasks[last].kind == kind && p.nodes[v-1] == p.nodes[v] &&
		tasks[last].offset+tasks[last].a.count == t.offset && tasks[last].a.first+tasks[last].a.count == t.a.first {
		tasks[last].a.count++
		return
	}
	p.after[stage] = append(p.after[stage], t)
}

func (p *planner) use(v Value, stage int32) {
	u := &p.uses[v]
	if !u.live {
		*u = useRange{true, stage, stage}
	}
	u.first, u.last = min(u.first, stage), max(u.last, stage)
	if p.turns[v] > 1 && !slices.Contains(p.usedIn[v], stage) {
		p.usedIn[v] = append(p.usedIn[v], stage)
	}
}

// planValue runs once all the uses of v are known.
func (p *planner) planValue(v Value) {
	in, u := &p.nodes[v], p.uses[v]
	if in.Op == ir.Result {
		p.planStep(int(in.K))
	}
	if in.Op.Arity() == 0 {
		return
	}
	for _, arg := range in.Operands() {
		p.use(arg, u.first)
	}
	if u.last > u.first {
		p.columnOf(v)
	}
	l := p.loop(u.first, 1)
	l.values = append(l.values, v)
}

// planSwept computes v again in each stage that uses it, unless it is costly or is stored anyway.
func (p *planner) planSwept(v Value) {
	in, first, stages := &p.nodes[v], p.uses[v].first, p.usedIn[v]
	if in.Op == ir.Gather {
		entries := p.groups[in.K]
		for _, entry := range entries {
			p.use(entry, first)
		}
		if !p.areUniform(entries) {
			for _, entry := range entries {
				p.columnOf(entry)
			}
		}
		return
	}
	if _, stored := p.column[v]; !stored && len(stages) > 1 && p.work[v] > maxRecomputed {
		p.storeSwept(v, first, p.reserve(int(p.turns[v])))
	}
	if _, stored := p.column[v]; stored {
		stages = []int32{first}
	}
	for _, stage := range stages {
		l := p.loop(stage, p.turns[v])
		l.values = append(l.values, v)
		for _, arg := range in.Operands() {
			p.useInSweep(arg, stage)
		}
	}
}

func (p *planner) useInSweep(v Value, stage int32) {
	p.use(v, stage)
	if p.turns[v] == 1 && p.nodes[v].Op >= ir.Load {
		p.columnOf(v)
	}
}

func (p *planner) areUniform(values []Value) bool {
	return !slices.ContainsFunc(values, func(v Value) bool { return p.nodes[v].Op != ir.Uniform })
}

// columnOf returns the scratch column of a value that is not swept, which it first stores if need be.
func (p *planner) columnOf(v Value) int {
	if in := &p.nodes[v]; in.Op == ir.Result {
		p.planStep(int(in.K))
		return p.results[in.K].first + int(v-p.firstResults[in.K])
	}
	if _, ok := p.column[v]; !ok {
		p.store(v, p.reserve(1).first)
	}
	return p.column[v]
}

func (p *planner) planStep(i int) {
	s := p.steps[i]
	if p.results[i].count > 0 {
		return
	}
	if s.results > 0 {
		p.results[i] = p.reserve(s.results)
	}
	t := task{step: s, out: p.results[i]}
	stage := max(p.deepest(p.groups[s.left]), p.deepest(p.groups[s.right]))
	switch s.kind {
	case fetch:
		p.before[0] = append(p.before[0], t)
	case spread:
		v := p.groups[s.left][0]
		p.use(v, stage)
		p.storeSwept(v, stage, t.out)
	case scatter:
		p.before[stage] = append(p.before[stage], t)
		for _, term := range p.scatters[s.offset] {
			p.useInSweep(term.Value, stage)
			p.writeTurns(ir.AddTo, term, stage, t.out)
		}
	default:
		t.a, t.b = p.place(s.left), p.place(s.right)
		p.after[stage] = append(p.after[stage], t)
	}
}

// place returns the columns that hold a group.
func (p *planner) place(g int) span {
	columns, ok := p.spans[g]
	if ok {
		return columns
	}
	values := p.groups[g]
	if p.areAdjacentResults(values) {
		return span{p.columnOf(values[0]), len(values)}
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

func (p *planner) store(v Value, column int) {
	p.writes = append(p.writes, write{Instr: ir.Instr{Op: ir.Store, Space: ir.Scratch, Args: [4]Value{v}, K: uint64(column)}})
	p.column[v] = column
}

func (p *planner) storeSwept(v Value, stage int32, to span) {
	p.column[v] = to.first
	p.writeTurns(ir.Store, Term{v, sequence(0, to.count)}, stage, to)
}

func (p *planner) writeTurns(op ir.Op, term Term, stage int32, to span) {
	columns := make([]int, len(term.Targets))
	for turn, target := range term.Targets {
		columns[turn] = to.first + target
	}
	l := p.loop(stage, int32(len(columns)))
	l.writes = append(l.writes, write{ir.Instr{Op: op, Space: ir.Scratch, Args: [4]Value{term.Value}}, columns})
}

func sequence(first, count int) []int {
	numbers := make([]int, count)
	for k := range numbers {
		numbers[k] = first + k
	}
	return numbers
}

// assemble puts the loops and tasks in order.
func (p *planner) assemble() plan {
	keys := slices.SortedFunc(maps.Keys(p.loops), func(a, b loopKey) int {
		return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.turns, b.turns))
	})
	var fillers []*filler
	tasks := [][]task{nil}
	positions := make([]placed, len(p.nodes))
	for stage := range slices.Max(p.depth) + 1 {
		tasks[len(fillers)] = append(tasks[len(fillers)], p.before[stage]...)
		for ; len(keys) > 0 && keys[0].stage == stage; keys = keys[1:] {
			fillers, tasks = append(fillers, p.fill(keys[0], positions)), append(tasks, nil)
		}
		tasks[len(fillers)] = append(tasks[len(fillers)], p.after[stage]...)
	}
	return p.compact(fillers, tasks)
}
