package lang

// An axis of a parameter takes the names of the columns that logp pairs it with. In index notation that is plain to see:
// dot(b, z) is Σᵢ b[i] z[i], where one index runs along both. So each index of each node is traced to the axes that it runs along,
// operands first, and axes that share an index have met. Equal lengths alone mean nothing.
//
// An axis takes its names from the variable that it meets, or else from a parameter that it meets, as mu does in K @ mu.
// One that logp never runs along whole, as when a loop is written out, takes those of a variable declared with the same named size.

import (
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// maxTracks bounds the work on an index that runs along many shifted copies, as in a convolution. Those have no one name anyway.
const maxTracks = 16

// An axis belongs to a variable or a declared parameter.
type axis struct {
	of           string
	number, size int
}

// A track is the position on an axis in each turn of an index.
type track struct {
	axis
	positions []int
}

func (t track) equal(u track) bool { return t.axis == u.axis && t.follows(u) }

// follows reports whether two tracks keep step on axes of one length.
func (t track) follows(u track) bool {
	return t.size == u.size && slices.Equal(t.positions, u.positions)
}

// An axisNamer finds the names along the axes of one model.
type axisNamer struct {
	model  *Model
	tracks map[*symbolic.Node][][]track // for each of a node's axes, and then each index that it binds
	names  map[axis][]string
}

// nameAxes sets the model's Names. It returns nil if no column has a name.
func (e *elaborator) nameAxes(m *Model) *axisNamer {
	a := &axisNamer{model: m, tracks: map[*symbolic.Node][][]track{}, names: map[axis][]string{}}
	variables := Names{}
	for _, v := range e.variables {
		names := completed(e.inputs.ColumnNames[v.Name])
		if len(v.Declared) == 1 && len(names) == v.Size() {
			a.names[axis{v.Name, 0, v.Size()}], variables[v.Name] = names, [][]string{names}
		}
	}
	if len(a.names) == 0 || m.LogP.Node == nil || m.Data.Var == nil {
		return nil
	}
	m.Names = variables
	meetings := a.trace(m.LogP)
	a.nameByVariables(meetings)
	a.nameByParameters(meetings)
	for _, d := range e.all(syntax.Param) {
		for number, x := range d.Type.Axes() {
			p, declared := e.params[d]
			if declared && a.names[a.axisOf(p, number)] == nil && !runsWhole(meetings, a.axisOf(p, number)) {
				a.names[a.axisOf(p, number)] = e.namesOfSize(m, x)
			}
		}
	}
	a.nameByParameters(meetings)
	for _, p := range m.Declared {
		axes := make([][]string, len(p.Shape))
		for number := range axes {
			axes[number] = completed(a.names[a.axisOf(p, number)])
		}
		m.Names.set(p.Name, axes)
	}
	for _, report := range m.Reports {
		m.Names.set(report.Name, a.along(report.Value))
	}
	return a
}

// axisOf returns one of a parameter's axes. The rows and columns of a symmetric or triangular matrix count as one.
func (a *axisNamer) axisOf(p Param, number int) axis {
	last := len(p.Shape) - 1
	square := len(p.Items()[0].Shape) == 2 && p.Shape[last] == p.Shape[last-1]
	if number == last && square && (p.Type.Symmetric || p.Type.Omitted != nil) {
		number--
	}
	return axis{p.Name, number, p.Shape[number]}
}

// namesOfSize returns the names of the columns of the first variable whose size is the name x.
func (e *elaborator) namesOfSize(m *Model, x syntax.Expr) []string {
	size, isName := x.(*syntax.Name)
	for _, d := range e.all(syntax.Data, syntax.Given) {
		if isName && d.axesOf(size.Text) != nil && m.Names[d.Name.Text] != nil {
			return e.inputs.ColumnNames[d.Name.Text]
		}
	}
	return nil
}

// trace finds the tracks at and beneath a formula. It returns those of each new index, which have met.
func (a *axisNamer) trace(x symbolic.Expr) (meetings [][]track) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return len(n.Vars) > 0 && a.tracks[n] == nil }, x) {
		indices := make([][]track, len(n.Shape)+len(n.Bound))
		if n.Op == symbolic.OpVar {
			a.start(n.Var, indices)
		}
		for _, arg := range n.Args {
			for k, i := range arg.At {
				if !i.Fixed() && a.tracks[arg.Node] != nil {
					indices[i.Axis()] = merged(indices[i.Axis()], through(a.tracks[arg.Node][k], i))
				}
			}
		}
		for _, arg := range n.Args {
			if arg.Op == symbolic.OpDelta && isPlain(arg.At[0]) && isPlain(arg.At[1]) && arg.At[0].Size == arg.At[1].Size {
				both := merged(indices[arg.At[0].Axis()], indices[arg.At[1].Axis()])
				indices[arg.At[0].Axis()], indices[arg.At[1].Axis()] = both, both
			}
		}
		if n.Op == symbolic.OpInverse { // Its rows are the columns of its operand.
			indices[0], indices[1] = indices[len(n.Shape)+1], indices[len(n.Shape)]
		}
		a.tracks[n] = indices
		if n.Op != symbolic.OpVar {
			meetings = append(meetings, indices...)
		}
	}
	return meetings
}

func isPlain(i symbolic.Index) bool { return !i.Fixed() && i == i.Base() }

// start gives each index of a variable, a parameter or an item its own axis.
func (a *axisNamer) start(v *symbolic.Var, indices [][]track) {
	name, _, _ := ItemOf(v.Name)
	declared := slices.IndexFunc(a.model.Declared, func(p Param) bool { return p.Name == name })
	for k, size := range v.Shape {
		own := axis{name, k, size}
		if declared >= 0 {
			p := a.model.Declared[declared]
			own = a.axisOf(p, len(p.Shape)-len(v.Shape)+k)
		}
		indices[k] = []track{{own, symbolic.NewIndex(size).Turns()}}
	}
}

// through returns the tracks of an operand's axis, in the turns of the index that reads it.
func through(tracks []track, i symbolic.Index) (moved []track) {
	for _, t := range tracks {
		if isPlain(i) {
			moved = append(moved, track{t.axis, t.positions[:i.Size]})
			continue
		}
		positions := i.Turns()
		for turn, at := range positions {
			positions[turn] = t.positions[at]
		}
		moved = append(moved, track{t.axis, positions})
	}
	return moved
}

func merged(tracks, more []track) []track {
	for _, t := range more {
		if len(tracks) < maxTracks && !slices.ContainsFunc(tracks, t.equal) {
			tracks = append(slices.Clip(tracks), t)
		}
	}
	return tracks
}

func runsWhole(meetings [][]track, own axis) bool {
	whole := track{own, symbolic.NewIndex(own.size).Turns()}
	return slices.ContainsFunc(meetings, func(tracks []track) bool { return slices.ContainsFunc(tracks, whole.equal) })
}

// nameByVariables names the axes that meet a variable. One that keeps step with the data takes its names, whatever else it meets.
// Otherwise each position takes the name that it meets, as in dot(b[2..k + 1], z), unless some position meets two.
func (a *axisNamer) nameByVariables(meetings [][]track) {
	inStep, met, ambiguous := map[axis]axis{}, map[axis][]string{}, map[axis]bool{}
	for _, tracks := range meetings {
		for _, column := range tracks {
			for _, t := range tracks {
				switch {
				case a.names[column.axis] == nil || a.isVariable(t.of):
				case t.follows(column) && column.of == a.model.Data.Name:
					inStep[t.axis] = column.axis
				case !ambiguous[t.axis]:
					if met[t.axis] == nil {
						met[t.axis] = make([]string, t.size)
					}
					ambiguous[t.axis] = !copyNames(met[t.axis], t, a.names[column.axis], column)
				}
			}
		}
	}
	for own, names := range met {
		if !ambiguous[own] {
			a.names[own] = names
		}
	}
	for own, column := range inStep {
		a.names[own] = a.names[column]
	}
}

// copyNames gives each position of one track the name at the other's. It reports false as soon as one has another name already.
func copyNames(names []string, to track, columns []string, from track) bool {
	for turn, position := range to.positions {
		name := columns[from.positions[turn]]
		if names[position] != "" && names[position] != name {
			return false
		}
		names[position] = name
	}
	return true
}

func (a *axisNamer) isVariable(name string) bool {
	return name == a.model.Data.Name || slices.ContainsFunc(a.model.Given, func(v Variable) bool { return v.Name == name })
}

// nameByParameters passes names between the axes of parameters that keep step, unless a variable is there to settle them.
func (a *axisNamer) nameByParameters(meetings [][]track) {
	for changed := true; changed; {
		changed = false
		for _, tracks := range meetings {
			if slices.ContainsFunc(tracks, func(t track) bool { return a.isVariable(t.of) }) {
				continue
			}
			for _, from := range tracks {
				for _, to := range tracks {
					if a.names[from.axis] != nil && a.names[to.axis] == nil && to.follows(from) {
						a.names[to.axis], changed = a.names[from.axis], true
					}
				}
			}
		}
	}
}

// along returns the names along each axis of a value, where all the named axes that it runs along agree.
func (a *axisNamer) along(t symbolic.Tensor) [][]string {
	a.trace(t.Body)
	axes := make([][]string, t.Rank())
	for number, own := range t.Axes {
		var tracks []track
		for k, i := range t.Body.At {
			if i.Base() == own.Base() && a.tracks[t.Body.Node] != nil {
				tracks = merged(tracks, through(a.tracks[t.Body.Node][k], i))
			}
		}
		var candidates [][]string
		for _, t := range tracks {
			if a.names[t.axis] == nil {
				continue
			}
			names := make([]string, len(t.positions))
			for turn, position := range t.positions {
				names[turn] = a.names[t.axis][position]
			}
			candidates = append(candidates, names)
		}
		axes[number] = completed(agreed(candidates))
	}
	return axes
}

// agreed returns the list that all the candidates are, or else nil.
func agreed(candidates [][]string) []string {
	candidates = slices.CompactFunc(candidates, slices.Equal)
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}
