// Package pairs sums a symmetric bilinear form over pairs of rows.
//
// A Form is φᵢᵀ G(uᵢ, uⱼ) φⱼ, with a point u and features φ in each row. A Plan applies the
// linear map ψᵢ = Σⱼ G(uᵢ, uⱼ) φⱼ, over j ≠ i, from which a sum over pairs and all its
// derivatives follow. It cuts the rows into segments and lists the pairs of segments to
// visit: all of them, a few, or in one and two dimensions those of a tree, in which
// Chebyshev nodes stand for crowded boxes. One compiled loop serves every plan.
//
// Features travel as a vector.Matrix with one row for each feature and one column for each row of data.
package pairs

import (
	"slices"
	"sync"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/symbolic"
)

// Sides names one quantity in the two rows of a pair.
type Sides struct{ Left, Right *symbolic.Var }

// NewSides returns two Row variables of the given shape.
func NewSides(name string, shape []int) Sides {
	return Sides{
		Left:  &symbolic.Var{Name: "left " + name, Shape: shape, Role: symbolic.Row},
		Right: &symbolic.Var{Name: "right " + name, Shape: shape, Role: symbolic.Row},
	}
}

// A Form is a formula that is linear in the features of each side, and that keeps its value
// when the sides are exchanged. It compiles each loop on first use, and is safe for concurrent use.
type Form struct {
	value    symbolic.Expr
	features []Sides
	slots    map[string]slot

	points  int // the entries of a point, which are the first columns of a Plan's
	width   int // the entries of the features
	skipped int // how many of the first features are taken to be 0

	cost                     func() float64
	pair, self, diag, fields func() (*program, error)
}

// A slot places a variable's first entry among the points and then the features.
type slot struct {
	first int
	right bool
}

// NewForm returns the form with the given value.
func NewForm(value symbolic.Expr, point, features []Sides) *Form {
	f := Form{value: value, features: features, slots: map[string]slot{}, points: size(point), width: size(features)}
	first := 0
	for _, s := range slices.Concat(point, features) {
		f.slots[s.Left.Name], f.slots[s.Right.Name] = slot{first, false}, slot{first, true}
		first += s.Left.Size()
	}
	return f.Without(0)
}

// NewKernels returns the form whose G is diagonal, with one feature for each scalar kernel.
func NewKernels(point []Sides, kernels ...symbolic.Expr) *Form {
	a, terms := NewSides("coefficient", []int{len(kernels)}), make([]symbolic.Expr, len(kernels))
	for k, kernel := range kernels {
		terms[k] = symbolic.Mul(a.Left.At(symbolic.Position(k)), a.Right.At(symbolic.Position(k)), kernel)
	}
	return NewForm(symbolic.Add(terms...), point, []Sides{a})
}

// Without returns a cheaper form, for inputs whose first k features are 0.
func (f Form) Without(k int) *Form {
	f.skipped = k
	f.cost = sync.OnceValue(func() float64 {
		instructions, products := codegen.Cost(symbolic.Scalar(f.value))
		return float64(instructions + products)
	})
	f.pair, f.self, f.diag, f.fields = f.lazy(f.emitPair), f.lazy(f.emitSelf), f.lazy(f.emitDiag), f.lazy(f.emitFields)
	return &f
}

// Width returns the number of features.
func (f *Form) Width() int { return f.width }

func size(list []Sides) (entries int) {
	for _, s := range list {
		entries += s.Left.Size()
	}
	return entries
}

// A program is a compiled loop whose lanes are right rows. The left row is in its uniforms.
type program struct {
	backend vector.Backend
	results
	runners sync.Pool
}

// results describes the columns that a program writes. Results that are equal may share one.
type results struct {
	outputs  int
	outputOf []int // by result, if some may share
}

func newProgram(b *vector.Builder, r results) (*program, error) {
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	kernel, err := b.Compile(backend)
	if err != nil {
		return nil, err
	}
	p := &program{backend: backend, results: r}
	p.runners.New = func() any { return kernel.NewRunner() }
	return p, nil
}

func (p *program) take() *vector.Runner { return p.runners.Get().(*vector.Runner) }

func (p *program) release(r *vector.Runner) { p.runners.Put(r) }

func (f *Form) lazy(emit func(b *vector.Builder) (results, error)) func() (*program, error) {
	return sync.OnceValues(func() (*program, error) {
		b := vector.NewBuilder()
		r, err := emit(b)
		if err != nil {
			return nil, err
		}
		return newProgram(b, r)
	})
}

// scalarizer reads the k-th entry of the left row from left(k), and that of the right row from right(k).
func (f *Form) scalarizer(b *vector.Builder, left, right func(k int) vector.Value) *codegen.Scalarizer {
	return codegen.NewScalarizer(b, func(v *symbolic.Var, entry int) vector.Value {
		at := f.slots[v.Name]
		switch k := at.first + entry; {
		case k >= f.points && k < f.points+f.skipped:
			return b.Const(0)
		case at.right:
			return right(k)
		default:
			return left(k)
		}
	})
}

// slopes returns the derivatives of the value by the features of one side: G φ for the other side's φ.
func (f *Form) slopes(s *codegen.Scalarizer, right bool) (values []vector.Value) {
	vars := make([]*symbolic.Var, len(f.features))
	for k, feature := range f.features {
		vars[k] = feature.Left
		if right {
			vars[k] = feature.Right
		}
	}
	for _, t := range symbolic.Gradient(f.value, vars...) {
		values = append(values, s.Entries(t)...)
	}
	return values
}

// emitPair sums Gᵢⱼ φⱼ for the left row, and adds Gⱼᵢ φᵢ to each right row.
func (f *Form) emitPair(b *vector.Builder) (results, error) {
	s := f.scalarizer(b, b.Uniform, b.Column)
	for k, value := range f.slopes(s, false) {
		b.Sum(k, value)
	}
	for k, value := range f.slopes(s, true) {
		b.AddTo(k, value)
	}
	return results{outputs: f.width}, s.Err()
}

// emitSelf adds Gⱼⱼ φⱼ, times the one uniform, to each row.
func (f *Form) emitSelf(b *vector.Builder) (results, error) {
	s := f.scalarizer(b, b.Column, b.Column)
	for k, value := range f.slopes(s, false) {
		b.AddTo(k, b.Mul(b.Uniform(0), value))
	}
	return results{outputs: f.width}, s.Err()
}

// emitDiag stores the diagonal entries of the matrix Gᵢⱼ.
func (f *Form) emitDiag(b *vector.Builder) (results, error) {
	var stored []vector.Value
	var outputOf []int
	for feature := range f.width {
		unit := func(point func(int) vector.Value) func(int) vector.Value {
			return func(k int) vector.Value {
				switch {
				case k < f.points:
					return point(k)
				case k == f.points+feature:
					return b.Const(1)
				}
				return b.Const(0)
			}
		}
		s := f.scalarizer(b, unit(b.Uniform), unit(b.Column))
		value := s.Entries(symbolic.Scalar(f.value))[0]
		if !slices.Contains(stored, value) {
			b.Store(len(stored), value)
			stored = append(stored, value)
		}
		outputOf = append(outputOf, slices.Index(stored, value))
		if err := s.Err(); err != nil {
			return results{}, err
		}
	}
	return results{len(stored), outputOf}, nil
}

// emitFields stores the entries of Gᵢⱼ φⱼ that belong to the first of the feature
// variables, and sums them with the weights in the column after the features.
func (f *Form) emitFields(b *vector.Builder) (results, error) {
	s := f.scalarizer(b, b.Uniform, b.Column)
	values := s.Entries(symbolic.Gradient(f.value, f.features[0].Left)[0])
	for k, value := range values {
		b.Store(k, value)
		b.Sum(k, b.Mul(value, b.Column(f.points+f.width)))
	}
	return results{outputs: len(values)}, s.Err()
}
