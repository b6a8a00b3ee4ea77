package objective

import (
	"fmt"
	"iter"
	"sort"
	"strings"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/symbolic"
)

// A Layout packs parameters into one vector θ: each in turn, row by row.
// Of a symmetric matrix it keeps the lower triangle, so a mirrored pair counts as one,
// and of a hollow one it leaves out the diagonal.
type Layout struct {
	Vars    []*symbolic.Var
	offsets []int
}

// NewLayout returns the layout of the variables.
func NewLayout(vars ...*symbolic.Var) *Layout {
	l := &Layout{Vars: vars, offsets: []int{0}}
	for _, v := range vars {
		size := v.Size()
		if v.Symmetric {
			size = triangle(v.Shape[0] - hollow(v))
		}
		l.offsets = append(l.offsets, l.Size()+size)
	}
	return l
}

// ModelLayout returns the layout of a model's parameters.
func ModelLayout(model *lang.Model) *Layout {
	vars := make([]*symbolic.Var, len(model.Params))
	for k, p := range model.Params {
		vars[k] = p.Var
	}
	return NewLayout(vars...)
}

func triangle(n int) int { return n * (n + 1) / 2 }

// hollow returns the number of diagonals left out of v's triangle.
func hollow(v *symbolic.Var) int {
	if v.Hollow {
		return 1
	}
	return 0
}

// Size returns the length of θ.
func (l *Layout) Size() int { return l.offsets[len(l.offsets)-1] }

// Range returns the part of θ that holds the k-th variable.
func (l *Layout) Range(k int) (from, to int) { return l.offsets[k], l.offsets[k+1] }

// Position returns where θ holds an entry, counted row by row, of the k-th variable.
// A hollow diagonal, whose derivatives are all 0, shares the variable's first position.
func (l *Layout) Position(k, entry int) int {
	if v := l.Vars[k]; v.Symmetric {
		r, c := entry/v.Shape[0], entry%v.Shape[0]
		entry = triangle(max(r, c)-hollow(v)) + min(r, c)
		if v.Hollow && r == c {
			entry = 0
		}
	}
	return l.offsets[k] + entry
}

// Entries yields each entry of the k-th variable that θ holds, with its Position.
func (l *Layout) Entries(k int) iter.Seq2[int, int] {
	return func(yield func(entry, position int) bool) {
		v := l.Vars[k]
		for entry := range v.Size() {
			if (!v.Hollow || entry%(v.Shape[0]+1) != 0) && !yield(entry, l.Position(k, entry)) {
				return
			}
		}
	}
}

// Owner returns the number of the variable that θ[position] belongs to.
func (l *Layout) Owner(position int) int { return sort.SearchInts(l.offsets, position+1) - 1 }

// Label names θ[position] as a model would, such as "K[2, 1]".
func (l *Layout) Label(position int) string {
	k := l.Owner(position)
	v, entry := l.Vars[k], position-l.offsets[k]
	if v.Symmetric {
		r := sort.Search(v.Shape[0], func(r int) bool { return triangle(r+1) > entry })
		entry += (r+hollow(v))*v.Shape[0] - triangle(r)
	}
	return EntryLabel(v.Name, v.Shape, entry)
}

// EntryLabel names an entry, counted row by row, of a value with the given shape.
func EntryLabel(name string, shape []int, entry int) string {
	if len(shape) == 0 {
		return name
	}
	at := make([]string, len(shape))
	for axis := len(at) - 1; axis >= 0; axis-- {
		at[axis], entry = fmt.Sprint(entry%shape[axis]+1), entry/shape[axis]
	}
	return name + "[" + strings.Join(at, ", ") + "]"
}

// Values unpacks θ, with symmetric matrices in full.
func (l *Layout) Values(theta []float64) symbolic.Values {
	values := make(symbolic.Values, len(l.Vars))
	for k, v := range l.Vars {
		entries := make([]float64, v.Size())
		for entry, position := range l.Entries(k) {
			entries[entry] = theta[position]
		}
		values[v.Name] = entries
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
	var packed []symbolic.Tensor
	for k, t := range derivatives {
		if !l.Vars[k].Symmetric {
			packed = append(packed, t)
			continue
		}
		for r := range t.Axes[0].Size {
			row, column := symbolic.Position(r), symbolic.NewIndex(r)
			if r > 0 {
				both := symbolic.Add(t.At(row, column), t.At(column, row))
				packed = append(packed, symbolic.Tensor{Axes: []symbolic.Index{column}, Body: both})
			}
			if !l.Vars[k].Hollow {
				packed = append(packed, symbolic.Scalar(t.At(row, row)))
			}
		}
	}
	return packed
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
	return l.Values(theta)
}

// Directions returns a layout of Input variables shaped like l's, and the map that
// differentiates a formula along them.
func (l *Layout) Directions() (*Layout, func(symbolic.Expr) symbolic.Expr) {
	vars, along := make([]*symbolic.Var, len(l.Vars)), map[string]symbolic.Tensor{}
	for k, v := range l.Vars {
		vars[k] = &symbolic.Var{Name: "d " + v.Name, Shape: v.Shape, Symmetric: v.Symmetric, Hollow: v.Hollow}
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
