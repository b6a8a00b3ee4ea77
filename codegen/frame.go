package codegen

import (
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// A frame says which axes of a shape are swept: they stay a loop, and one vector.Value stands for all their positions.
// The other axes are written out.
type frame struct {
	shape []int
	swept []int // the slowest first
}

const (
	// minSwept is the shortest axis that is worth a loop.
	minSwept = 16
	// maxWrittenOut is the most positions of shorter axes that are not.
	maxWrittenOut = 200
)

// newFrame sweeps those of the axes that are worth it, in the order given.
func newFrame(shape, axes []int) frame {
	short := 1
	for _, axis := range axes {
		if shape[axis] < minSwept {
			short *= shape[axis]
		}
	}
	return frame{shape, slices.DeleteFunc(axes, func(axis int) bool {
		return shape[axis] == 1 || shape[axis] < minSwept && short <= maxWrittenOut
	})}
}

// frameOf leaves unswept the axes along which n's formula changes or is mostly 0.
func frameOf(n *symbolic.Node) frame {
	var axes []int
	for axis := range n.Shape {
		listed, mostlyZero := n.Op == symbolic.OpStack && axis == 0, n.MostlyZero() && n.Tied(axis)
		if !listed && !mostlyZero {
			axes = append(axes, axis)
		}
	}
	return newFrame(n.Shape, axes)
}

// frameAround returns a frame for loops that read e. It follows e's own order, so that e need not be stored.
func frameAround(loops []int, e symbolic.Expr) frame {
	var axes []int
	for _, i := range e.Indices() {
		axes = append(axes, i.Axis())
	}
	for axis := range loops {
		if !slices.Contains(axes, axis) {
			axes = append(axes, axis)
		}
	}
	return newFrame(loops, axes)
}

func (f frame) turns() int {
	turns := 1
	for _, axis := range f.swept {
		turns *= f.shape[axis]
	}
	return turns
}

// turn returns the turn in which a sweep is at the position.
func (f frame) turn(at []int) int {
	turn := 0
	for _, axis := range f.swept {
		turn = turn*f.shape[axis] + at[axis]
	}
	return turn
}

// writtenOut returns the shape with one position on each swept axis.
func (f frame) writtenOut() []int {
	shape := slices.Clone(f.shape)
	for _, axis := range f.swept {
		shape[axis] = 1
	}
	return shape
}

// inEachTurn returns what f gives as the swept axes of a position run.
func inEachTurn[T any](f frame, at []int, value func(at []int) T) []T {
	at = slices.Clone(at)
	for _, axis := range f.swept {
		at[axis] = 0
	}
	values := make([]T, f.turns())
	for turn := range values {
		values[turn] = value(at)
		for _, axis := range slices.Backward(f.swept) {
			at[axis]++
			if at[axis] < f.shape[axis] {
				break
			}
			at[axis] = 0
		}
	}
	return values
}

// sweeps reports whether an index of an operand follows a swept axis.
func (f frame) sweeps(i symbolic.Index) bool { return slices.Contains(f.swept, i.Axis()) }

// matches reports whether a sweep of f reads an operand, at the given indices, in the order in which own computes it.
func (f frame) matches(own frame, at []symbolic.Index) bool {
	if len(own.swept) != len(f.swept) {
		return false
	}
	for axis, i := range at {
		k := slices.Index(own.swept, axis)
		if k < 0 && f.sweeps(i) || k >= 0 && (i != i.Base() || i.Axis() != f.swept[k] || i.Size != own.shape[axis]) {
			return false
		}
	}
	return true
}

// entries gives the value of a tensor at a position. It ignores the position on swept axes.
type entries func(at []int) vector.Value

// A tensor is a Node as the program has it.
type tensor struct {
	frame
	value entries
	// stored, if set, gives the entries to be gathered in place of value's.
	stored entries
}

// operand returns the entries of e in the frame of the Node whose axes index it.
func (s *Scalarizer) operand(e symbolic.Expr, reader frame) entries {
	t, ok := s.nodes[e.ID]
	if !ok {
		t = s.node(e.Node)
		s.nodes[e.ID] = t
	}
	return s.read(t, e.At, reader)
}

// read returns the entries of t at the indices, which follow the reader's axes.
func (s *Scalarizer) read(t tensor, indices []symbolic.Index, reader frame) entries {
	own := make([]int, len(indices))
	locate := func(at []int) []int {
		for k, i := range indices {
			own[k] = i.Value(at)
		}
		return own
	}
	entry := func(at []int) vector.Value { return s.b.Entry(t.value(locate(at)), t.turn(own)) }
	switch {
	case reader.matches(t.frame, indices):
		return func(at []int) vector.Value { return t.value(locate(at)) }
	case !slices.ContainsFunc(indices, reader.sweeps):
		return entry
	case t.stored != nil:
		entry = func(at []int) vector.Value { return t.stored(locate(at)) }
	}
	return func(at []int) vector.Value {
		if !s.spend(reader.turns() / turnsPerStep) {
			return s.b.Const(0)
		}
		return s.b.Gather(inEachTurn(reader, at, entry))
	}
}

func (s *Scalarizer) operands(args []symbolic.Expr, reader frame) []entries {
	list := make([]entries, len(args))
	for k, arg := range args {
		list[k] = s.operand(arg, reader)
	}
	return list
}
