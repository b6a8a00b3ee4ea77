// Package symbolic is the expression graph: construction with simplification,
// derivatives, and the exponential-family split.
//
// Formulas are written in index notation. A Node is a tensor, and an Expr is one
// entry of it, named by indices: W.At(k, j). Operations combine entries and
// broadcast by index, so a matrix product is Sum(j, Mul(W.At(k, j), x.At(j))), and
// the graph of a 300-dimensional model is no larger than that of a 3-dimensional one.
//
// A Node refers to its operands' indices only by its own axis numbers. Formulas
// that differ in the names of their indices therefore share one Node, and renaming
// an index costs nothing. The derivative of x[i] by x[j] is Delta(i, j), which Sum
// contracts; that alone turns the trace of a Hessian into a cheap Laplacian.
//
// An index may run through a table, which makes a gather, a shift or a loop over pairs one Node too.
// The adjoint of a gather is a Sum with a Delta that it cannot contract: a Scatter.
//
// Nodes are immutable and safe for concurrent use. Constructors simplify, keeping
// the value wherever the written formula has one.
package symbolic

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// An Op is a kind of Node.
type Op uint8

// The kinds of Node.
const (
	OpConst   Op = iota // Data, row by row
	OpVar               // Var
	OpDelta             // 1 where its two indices agree, else 0
	OpAdd               // Offset + Σ Weights[k] · Args[k]
	OpMul               // Π Args[k] ^ Weights[k]
	OpCall              // Primitive(Args...)
	OpWhere             // Args[1] where Args[0] is not 0, else Args[2]
	OpStack             // Args[k] at position k of the first axis
	OpSum               // Args[0], summed over one bound index
	OpTotal             // Args[0], summed over the rows of the data
	OpInverse           // the inverse of the matrix Args[0], over two bound indices
	OpLogDet            // log |det| of the matrix Args[0], over two bound indices
)

// A Node is a tensor-valued operation. Its fields must not be changed.
type Node struct {
	ID    ID
	Op    Op
	Shape []int // its axes
	Bound []int // the sizes of the indices that it binds

	// Args are indexed by the Node's own axes; see Index.Axis. Expr.Open gives
	// them in a caller's indices.
	Args      []Expr
	Weights   []float64
	Offset    float64
	Data      []float64
	Var       *Var
	Primitive *Primitive

	Vars        []*Var // every variable beneath it, by name
	Varies      bool   // whether it changes from row to row
	Parametric  bool   // whether it depends on a Parameter
	NonNegative bool   // whether it is known to be at least 0 wherever it exists
	Positive    bool   // whether it is also known never to reach 0

	tied        uint64 // the axes along which a Delta makes some term vanish
	mostlyZero  bool
	depth       int      // of the longest path down to a leaf
	diagonals   sync.Map // ID of an index pattern → Expr
	scatter     *Scatter
	scatterOnce sync.Once
}

// An Expr is the entry of a Node at the given indices.
type Expr struct {
	*Node
	At []Index
}

// Key identifies the entry: the Node and the indices.
func (e Expr) Key() ID { return e.ID.indices(e.At) }

// Same reports whether e and f are the same formula in the same indices.
func (e Expr) Same(f Expr) bool { return e.ID == f.ID && slices.Equal(e.At, f.At) }

// Has reports whether e depends on the index i.
func (e Expr) Has(i Index) bool { return !i.Fixed() && find(e.At, i) >= 0 }

// Indices returns the moving indices on which e depends.
func (e Expr) Indices() []Index { return Union(nil, e.At) }

// Uses reports whether v occurs in n.
func (n *Node) Uses(v *Var) bool {
	_, found := slices.BinarySearchFunc(n.Vars, v, byName)
	return found
}

// Calls reports whether n is a call of one of the named primitives.
func (n *Node) Calls(names ...string) bool {
	return n.Op == OpCall && slices.Contains(names, n.Primitive.Name)
}

// Sparse reports whether a Delta makes some of n's terms vanish.
func (n *Node) Sparse() bool { return n.tied != 0 }

// Tied reports whether it does so along the axis.
func (n *Node) Tied(axis int) bool { return n.tied>>axis&1 != 0 }

// Symmetric reports whether n is a symmetric variable, or the inverse of one.
func (n *Node) Symmetric() bool {
	if n.Op == OpInverse {
		a := n.Args[0]
		return a.Op == OpVar && a.Var.Symmetric && a.At[0].Offset == a.At[1].Offset && a.At[0].table == a.At[1].table && a.At[0].id != a.At[1].id
	}
	return n.Op == OpVar && n.Var.Symmetric
}

// Entry returns the general entry of n, indexed as its Args are.
func (n *Node) Entry() Expr { return Expr{n, axes(n.Shape)} }

// Tensor returns all of n.
func (n *Node) Tensor() Tensor { return Build(n.Shape, func(at ...Index) Expr { return Expr{n, at} }) }

// Binders returns the indices by which n's Args refer to what it binds.
func (n *Node) Binders() []Index { return axes(slices.Concat(n.Shape, n.Bound))[len(n.Shape):] }

// Open returns e's operands in e's own indices, and new names for the indices that it binds.
func (e Expr) Open() (args []Expr, bound []Index) {
	bound = NewIndices(e.Bound)
	from, to := axes(slices.Concat(e.Shape, e.Bound)), slices.Concat(e.At, bound)
	args = make([]Expr, len(e.Args))
	for k, arg := range e.Args {
		args[k] = arg.Rename(from, to)
	}
	return args, bound
}

// Operands is Open for a Node that binds no index.
func (e Expr) Operands() []Expr {
	args, _ := e.Open()
	return args
}

// With returns e's operation on other operands; bound is as Open returned it.
func (e Expr) With(args []Expr, bound []Index) Expr {
	switch e.Op {
	case OpAdd:
		return Linear(e.Offset, e.Weights, args)
	case OpMul:
		return product(zip(args, e.Weights))
	case OpCall:
		return e.Primitive.Of(args...)
	case OpWhere:
		return Where(args[0], args[1], args[2])
	case OpStack:
		return Stack(e.At[0], args...)
	case OpSum:
		return Sum(bound[0], args[0])
	case OpTotal:
		return Total(args[0])
	case OpInverse:
		return Inverse(Tensor{bound, args[0]}).At(e.At...)
	case OpLogDet:
		return LogDet(Tensor{bound, args[0]})
	default:
		return e
	}
}

// Rename replaces the indices from by the indices to, all at once.
func (e Expr) Rename(from, to []Index) Expr {
	if len(e.At) == 0 {
		return e
	}
	return e.at(rename(e.At, from, to))
}

// Replace replaces the index i by j.
func (e Expr) Replace(i, j Index) Expr { return e.Rename([]Index{i}, []Index{j}) }

// in turns a result about the general entry of e's Node into one about e.
func (e Expr) in(view Expr) Expr { return e.Rename(axes(view.Shape), view.At) }

// at returns the entry of n at the given indices.
func (n *Node) at(at []Index) Expr {
	e := Expr{n, at}
	switch {
	case n.Op == OpDelta:
		return Delta(at[0], at[1])
	case n.Op == OpConst && len(e.Indices()) == 0:
		return Num(n.Data[flatten(at, n.Shape, nil)])
	case n.Symmetric() && cmp.Or(cmp.Compare(at[0].id, at[1].id), cmp.Compare(at[0].Offset, at[1].Offset)) > 0:
		return Expr{n, []Index{at[1], at[0]}}
	case n.Op == OpStack && at[0].Fixed():
		return n.Args[at[0].Offset].in(e)
	case len(n.Args) > 0 && n.Op != OpInverse && repeats(at) && !n.covered(at):
		return n.diagonal(at)
	}
	return e
}

// covered reports whether indices that run through tables read most of n, as those of a reshaped value do.
// It is then better computed whole, unless it is itself a reshaping that they may undo.
func (n *Node) covered(at []Index) bool {
	whole := 1
	for axis, i := range at {
		if !i.Fixed() {
			whole *= n.Shape[axis]
		}
	}
	return !n.Sparse() && !n.reshapes() && slices.ContainsFunc(at, Index.Gathers) && 2*Elements(sizes(Union(nil, at))) > whole
}

// diagonal rebuilds n with some indices made equal, so that the other entries are never computed.
func (n *Node) diagonal(at []Index) Expr {
	names := Union(nil, at)
	local := axes(sizes(names))
	pattern := Expr{n, rename(at, names, local)}
	found, ok := n.diagonals.Load(pattern.Key())
	if !ok {
		args, bound := pattern.Open()
		if n.Op == OpWhere { // A branch such as 1 / (i - j) is now an infinite number, which no derivative may meet.
			args[0] = args[0].settled()
		}
		found, _ = n.diagonals.LoadOrStore(pattern.Key(), pattern.With(args, bound))
	}
	return found.(Expr).Rename(local, names)
}

// flatten returns the row-major position of at in shape, given the enclosing Node's positions.
func flatten(at []Index, shape, positions []int) int {
	flat := 0
	for k, i := range at {
		flat = flat*shape[k] + i.Value(positions)
	}
	return flat
}

// build completes n from its operands. Its axes are lead, then their other free indices in order.
func (n *Node) build(args []Expr, lead, bound []Index) Expr {
	free := slices.Clone(lead)
	for _, arg := range args {
		free = Union(free, without(arg.At, bound))
	}
	for _, i := range free {
		if ways := wholeGathers(args, i); ways != nil && lead == nil {
			own := make([]Index, len(ways))
			for k, way := range ways {
				own[k] = NewIndex(way.end())
			}
			return n.build(replaceIndices(args, ways, own), nil, bound).Rename(own, ways)
		}
	}
	n.Shape, n.Bound = sizes(free), sizes(bound)
	names := slices.Concat(free, bound)
	local := axes(sizes(names))
	n.Args = make([]Expr, len(args))
	for k, arg := range args {
		n.Args[k] = Expr{arg.Node, rename(arg.At, names, local)}
		n.Vars = mergeVars(n.Vars, arg.Vars)
		n.Varies = n.Varies || arg.Varies && n.Op != OpTotal
		n.Parametric = n.Parametric || arg.Parametric
		n.depth = max(n.depth, arg.depth+1)
		if n.Op == OpAdd || n.Op == OpSum || n.Op == OpMul && n.Weights[k] > 0 {
			for axis, i := range local[:len(free)] {
				if n.Args[k].tiedAt(i) {
					n.tied |= 1 << axis
				}
			}
		}
	}
	if n.Op == OpSum && n.fillsTiedAxes() {
		n.tied = 0
	}
	return Expr{n.seal(), free}
}

// fillsTiedAxes reports whether a Sum has enough terms to leave few zeros, as the adjoint of a gather has.
func (n *Node) fillsTiedAxes() bool {
	entries := 1
	for axis, size := range n.Shape {
		if n.Tied(axis) {
			entries *= size
		}
	}
	return 2*n.Bound[0] >= entries
}

// tiedAt reports whether a Delta on i makes some term of e vanish.
func (e Expr) tiedAt(i Index) bool {
	for axis, j := range e.At {
		if j.id == i.id && e.Tied(axis) {
			return true
		}
	}
	return false
}

func (n *Node) seal() *Node {
	id := ID{}.integer(int(n.Op)).integer(len(n.Shape)).number(n.Offset)
	for _, size := range slices.Concat(n.Shape, n.Bound) {
		id = id.integer(size)
	}
	for _, arg := range n.Args {
		id = id.join(arg.Key())
	}
	for _, numbers := range [][]float64{n.Weights, n.Data} {
		for _, x := range numbers {
			id = id.number(x)
		}
	}
	if n.Var != nil {
		id = id.text(n.Var.Name).integer(int(n.Var.Role))
	}
	if n.Primitive != nil {
		id = id.text(n.Primitive.Name)
	}
	n.ID, n.mostlyZero, n.Positive = id, n.findMostlyZero(), n.findPositive()
	return n
}

func (n *Node) findPositive() bool {
	switch {
	case !n.NonNegative:
		return false
	case n.Op == OpConst:
		return slices.Min(n.Data) > 0
	case n.Op == OpVar: // The bounds of a parameter are open, unlike those of data.
		return n.Parametric
	case n.Op == OpCall:
		return n.Primitive.Log != nil
	case n.Op == OpAdd, n.Op == OpSum:
		return n.Offset > 0 || slices.ContainsFunc(n.Args, func(e Expr) bool { return e.Positive })
	}
	return n.Op == OpMul && !slices.ContainsFunc(n.Args, func(e Expr) bool { return !e.Positive })
}

func byName(a, b *Var) int { return strings.Compare(a.Name, b.Name) }

func mergeVars(a, b []*Var) []*Var {
	if len(a) < len(b) {
		a, b = b, a
	}
	for _, v := range b {
		if k, found := slices.BinarySearchFunc(a, v, byName); !found {
			a = slices.Insert(slices.Clip(a), k, v)
		}
	}
	return a
}

// Position returns which entry, counted row by row, an operand in a Node's Args reads at that Node's positions.
func (e Expr) Position(positions []int) int { return flatten(e.At, e.Shape, positions) }
