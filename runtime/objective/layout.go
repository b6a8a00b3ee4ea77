package objective

import (
	"iter"
	"sort"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/symbolic"
)

// A Layout packs parameters into one vector θ: each in turn, row by row.
// Of a symmetric matrix it keeps the lower triangle, so a mirrored pair counts as one.
// It leaves out the entries that are Unread.
type Layout struct {
	Vars    []*symbolic.Var
	Names   lang.Names // of the entries, if the layout is a model's
	offsets []int
	before  [][]int // for a variable with Unread entries, how many of its packed entries θ holds before each
	skew    []int   // the variables whose upper triangles are minus their lower ones
}

// NewLayout returns the layout of the variables.
func NewLayout(vars ...*symbolic.Var) *Layout {
	l := &Layout{Vars: vars, offsets: []int{0}, before: make([][]int, len(vars))}
	for k, v := range vars {
		size := v.Size()
		if v.Symmetric {
			size = triangle(v.Shape[0])
		}
		if v.Unread != nil {
			l.before[k] = countRead(v, size)
			size = l.before[k][size]
		}
		l.offsets = append(l.offsets, l.Size()+size)
	}
	return l
}

// countRead returns, for each n up to size, how many of the first n packed entries of v are read.
func countRead(v *symbolic.Var, size int) []int {
	counts := make([]int, size+1)
	for entry, unread := range v.Unread {
		if !unread {
			counts[packed(v, entry)+1] = 1
		}
	}
	for n := range size {
		counts[n+1] += counts[n]
	}
	return counts
}

// packed returns the place of an entry among those of v, of which mirrored ones share one.
func packed(v *symbolic.Var, entry int) int {
	if !v.Symmetric {
		return entry
	}
	r, c := entry/v.Shape[0], entry%v.Shape[0]
	return triangle(max(r, c)) + min(r, c)
}

func isRead(v *symbolic.Var, entry int) bool { return v.Unread == nil || !v.Unread[entry] }

// ModelLayout returns the layout of a model's parameters.
func ModelLayout(model *lang.Model) *Layout {
	vars := make([]*symbolic.Var, len(model.Params))
	for k, p := range model.Params {
		vars[k] = p.Var
	}
	l := NewLayout(vars...)
	l.Names = model.Names
	for k, p := range model.Params {
		if p.Type.Skew {
			l.skew = append(l.skew, k)
		}
	}
	return l
}

func triangle(n int) int { return n * (n + 1) / 2 }

// Size returns the length of θ.
func (l *Layout) Size() int { return l.offsets[len(l.offsets)-1] }

// Range returns the part of θ that holds the k-th variable.
func (l *Layout) Range(k int) (from, to int) { return l.offsets[k], l.offsets[k+1] }

// Position returns where θ holds an entry, counted row by row, of the k-th variable.
// An Unread entry, whose derivatives are all 0, shares the variable's first position.
func (l *Layout) Position(k, entry int) int {
	v := l.Vars[k]
	switch {
	case v.Unread == nil:
		return l.offsets[k] + packed(v, entry)
	case v.Unread[entry]:
		return l.offsets[k]
	}
	return l.offsets[k] + l.before[k][packed(v, entry)]
}

// Entries yields each entry of the k-th variable that θ holds, with its Position.
func (l *Layout) Entries(k int) iter.Seq2[int, int] {
	return func(yield func(entry, position int) bool) {
		v := l.Vars[k]
		for entry := range v.Size() {
			if isRead(v, entry) && !yield(entry, l.Position(k, entry)) {
				return
			}
		}
	}
}

// Owner returns the number of the variable that θ[position] belongs to.
func (l *Layout) Owner(position int) int { return sort.SearchInts(l.offsets, position+1) - 1 }

// Label names θ[position] for the user, such as "K[height, age]".
func (l *Layout) Label(position int) string { return l.LabelBy(l.Names, position) }

// LabelBy is Label with other names. With none it names θ[position] as a model would, such as "K[2, 1]".
func (l *Layout) LabelBy(names lang.Names, position int) string {
	k := l.Owner(position)
	v, entry := l.Vars[k], position-l.offsets[k]
	if v.Unread != nil {
		entry = sort.SearchInts(l.before[k], entry+1) - 1
	}
	if v.Symmetric {
		r := sort.Search(v.Shape[0], func(r int) bool { return triangle(r+1) > entry })
		entry += r*v.Shape[0] - triangle(r)
	}
	return names.Label(v.Name, v.Shape, entry)
}

// Values unpacks θ, with symmetric and skew matrices in full.
func (l *Layout) Values(theta []float64) symbolic.Values {
	values := l.Changes(theta)
	for _, v := range l.Vars {
		for entry, unread := range v.Unread {
			if unread && v.Fixed != 0 {
				values[v.Name][entry] = v.Fixed
			}
		}
	}
	return values
}

// Changes unpacks a step in θ, a gradient or an error. Unlike Values, it is 0 at the Unread entries.
func (l *Layout) Changes(step []float64) symbolic.Values {
	values := make(symbolic.Values, len(l.Vars))
	for k, v := range l.Vars {
		entries := make([]float64, v.Size())
		for entry, position := range l.Entries(k) {
			entries[entry] = step[position]
		}
		values[v.Name] = entries
	}
	for _, k := range l.skew {
		entries, d := values[l.Vars[k].Name], l.Vars[k].Shape[0]
		for r := range d {
			for c := range r {
				entries[c*d+r] = 0 - entries[r*d+c] // which keeps the sign off a zero
			}
		}
	}
	return values
}

// Pack is the inverse of Values.
func (l *Layout) Pack(values symbolic.Values) []float64 {
	theta := make([]float64, l.Size())
	for k, v := range l.Vars {
		entries := values[v.Name]
		for entry, position := range l.Entries(k) {
			theta[position] = entries[entry]
		}
	}
	return theta
}

// Fold packs derivatives by each variable into gradient, adding those of mirrored entries.
func (l *Layout) Fold(gradient []float64, derivatives [][]float64) {
	clear(gradient)
	for k := range l.Vars {
		for entry, position := range l.Entries(k) {
			gradient[position] += derivatives[k][entry]
		}
	}
}

// Packed turns derivatives by each variable into scalars and vectors whose entries, in order, follow θ.
func (l *Layout) Packed(derivatives []symbolic.Tensor) []symbolic.Tensor {
	var parts []symbolic.Tensor
	for k, t := range derivatives {
		v := l.Vars[k]
		if !v.Symmetric && v.Unread == nil {
			parts = append(parts, t)
			continue
		}
		last, first := len(v.Shape)-1, 0
		for leading := range symbolic.Positions(v.Shape[:last]) {
			var row []symbolic.Index
			for _, position := range leading {
				row = append(row, symbolic.Position(position))
			}
			length, entry := v.Shape[last], func(column symbolic.Index) symbolic.Expr { return t.At(append(row, column)...) }
			if v.Symmetric {
				length = leading[0]
				entry = func(column symbolic.Index) symbolic.Expr {
					return symbolic.Add(t.At(row[0], column), t.At(column, row[0]))
				}
			}
			parts = append(parts, readRuns(v, first, length, entry)...)
			if v.Symmetric && isRead(v, first+length) {
				parts = append(parts, symbolic.Scalar(t.At(row[0], row[0])))
			}
			first += v.Shape[last]
		}
	}
	return parts
}

// readRuns returns a vector for each run of entries that are read, among so many of v's from the first.
func readRuns(v *symbolic.Var, first, length int, entry func(column symbolic.Index) symbolic.Expr) (runs []symbolic.Tensor) {
	from := 0
	for to := range length + 1 {
		if to < length && isRead(v, first+to) {
			continue
		}
		if to > from {
			column := symbolic.NewIndex(to - from)
			runs = append(runs, symbolic.Tensor{Axes: []symbolic.Index{column}, Body: entry(column.Shift(from))})
		}
		from = to + 1
	}
	return runs
}

// Jacobian returns tensors whose entries, in order, are the derivatives by θ of each entry of the vector t in turn.
func (l *Layout) Jacobian(t symbolic.Tensor) []symbolic.Tensor {
	var rows []symbolic.Tensor
	whole := make([]symbolic.Tensor, len(l.Vars))
	for k, v := range l.Vars {
		whole[k] = symbolic.Jacobian(t, v)
	}
	for entry := range t.Size() {
		row := make([]symbolic.Tensor, len(whole))
		for k, j := range whole {
			row[k] = symbolic.Tensor{Axes: j.Axes[1:], Body: j.Body.Replace(j.Axes[0], symbolic.Position(entry))}
		}
		rows = append(rows, l.Packed(row)...)
	}
	return rows
}

// Unit unpacks the θ that is 1 at the given position and 0 elsewhere.
func (l *Layout) Unit(position int) symbolic.Values {
	theta := make([]float64, l.Size())
	theta[position] = 1
	return l.Changes(theta)
}

// Directions returns a layout of Input variables shaped like l's, and the map that
// differentiates a formula along them.
func (l *Layout) Directions() (*Layout, func(symbolic.Expr) symbolic.Expr) {
	vars, along := make([]*symbolic.Var, len(l.Vars)), map[string]symbolic.Tensor{}
	for k, v := range l.Vars {
		vars[k] = &symbolic.Var{Name: "d " + v.Name, Shape: v.Shape, Symmetric: v.Symmetric, Unread: v.Unread}
		along[v.Name] = vars[k].Tensor()
	}
	return NewLayout(vars...), symbolic.Tangent(along)
}

// Symmetrise returns the mean of a square matrix and its transpose.
func Symmetrise(a mat.Matrix) *mat.SymDense {
	n, _ := a.Dims()
	s := mat.NewSymDense(n, nil)
	for r := range n {
		for c := range r + 1 {
			s.SetSym(r, c, (a.At(r, c)+a.At(c, r))/2)
		}
	}
	return s
}
