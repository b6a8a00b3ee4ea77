package lang

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang/syntax"
	"msd/symbolic"
)

var paramKinds = []string{
	string(Real), string(Positive), string(Interval), string(Angle), string(Symmetric), string(SPD), string(Sphere), string(Simplex),
}

func isSymmetric(k string) bool { return k == Symmetric || k == SPD }

func checkParamSizes(t *syntax.Type) error {
	kind := ParamKind(t.Name.Text)
	switch {
	case (isSymmetric(kind) || kind == Sphere || kind == Simplex) && len(t.Sizes) != 1:
		return t.Name.Errorf("%s takes one size, as in %[1]s[3]", kind)
	case len(t.Sizes) > 2:
		return t.Sizes[2].At().Errorf("a parameter is a number, a vector or a matrix: give two sizes at most")
	}
	return nil
}

func (e *elaborator) param(d *definition) (symbolic.Tensor, error) {
	shape, err := e.shape(d)
	if err != nil {
		return none, err
	}
	args, err := e.typeArgs(d)
	if err != nil {
		return none, err
	}
	kind := d.Type.Name.Text
	t := Type{
		Kind: kind, Name: kind, Low: math.Inf(-1), High: math.Inf(1),
		Entrywise: kind != SPD && kind != Sphere && kind != Simplex,
		Unitless:  kind != Real && kind != Symmetric,
		Compact:   kind == Angle || kind == Sphere,
		Convex:    kind != Angle && kind != Sphere && kind != Simplex,
	}
	if kind == Simplex {
		t.Low, t.High = 0, 1
	}
	switch t.Kind {
	case Positive:
		t.Low = 0
	case Interval:
		t.Name = fmt.Sprintf("interval(%v, %v)", args[0], args[1])
		if t.Low, t.High = args[0], args[1]; t.Low >= t.High {
			return none, d.Type.Name.Errorf("interval(%v, %v) is empty: the lower end comes first", t.Low, t.High)
		}
	case Symmetric, SPD:
		shape = []int{shape[0], shape[0]}
	case Sphere, Simplex:
		if shape[0] < 2 {
			return none, d.Type.Sizes[0].At().Errorf("%s[1] leaves nothing to estimate: give it at least 2 entries, or use a const", t.Kind)
		}
	}
	v := &symbolic.Var{
		Name: d.Name.Text, Shape: shape, Role: symbolic.Parameter, Symmetric: isSymmetric(t.Kind),
		NonNegative: t.Kind == Positive || t.Kind == Simplex || t.Kind == Interval && t.Low >= 0,
	}
	if err := checkSize(d.Name.Span, v.Tensor()); err != nil {
		return none, err
	}
	e.params[d] = Param{Var: v, Type: t, Span: d.Name.Span}
	return v.Tensor(), e.spend(d.Name.Span, v.Size()/entriesPerOperation)
}

// started returns a parameter with its starting value.
func (e *elaborator) started(d *definition) (Param, error) {
	defer e.noteIn(e.startReads)()
	p := e.params[d]
	x, subject := e.valueOf(d), "the start of "+p.Name
	if x == nil {
		p.Start = p.firstGuess()
		return p, nil
	}
	t, values, err := e.fixed(x, e.main, subject)
	switch {
	case errors.Is(err, ErrNoData):
		p.Start, p.StartNeedsData = p.firstGuess(), true
		return p, nil
	case err != nil:
		return p, err
	case t.Rank() == 0 && p.Type.Kind == Simplex && values[0] > 0:
		values = p.firstGuess()
	case t.Rank() == 0:
		values = p.filled(values[0])
	case !slices.Equal(t.Shape(), p.Shape) && (t.Size() > 1 || p.Size() > 1):
		return p, x.At().Errorf("%s is %s, but %s is %s", subject, Describe(t.Shape()), p.Name, Describe(p.Shape))
	}
	if err := p.Admit(values); err != nil {
		return p, x.At().Errorf("%s %w", subject, err)
	}
	p.Start, p.HasStart = values, true
	return p, nil
}

// filled returns x in every entry, or on the diagonal of a symmetric matrix.
func (p Param) filled(x float64) []float64 {
	values, step := make([]float64, p.Size()), 1
	if p.Symmetric {
		step = p.Shape[0] + 1
	}
	for k := 0; k < len(values); k += step {
		values[k] = x
	}
	return values
}

func (p Param) firstGuess() []float64 {
	switch p.Type.Kind {
	case Positive, Symmetric, SPD:
		return p.filled(1)
	case Interval:
		return p.filled(p.Type.Low/2 + p.Type.High/2)
	case Sphere:
		return p.filled(1 / math.Sqrt(float64(p.Size())))
	case Simplex:
		return p.filled(1 / float64(p.Size()))
	}
	return p.filled(0)
}

// Admit says why values, one for each entry, lie outside the parameter's type, in
// words that follow its name ("must be positive, ..."). Otherwise it removes their
// rounding in place: a point of a sphere or a simplex is scaled, and a matrix made symmetric.
func (p Param) Admit(values []float64) error {
	low, high, want := math.Inf(-1), math.Inf(1), "finite"
	switch p.Type.Kind {
	case Positive, Simplex:
		low, want = 0, "positive"
	case Interval:
		low, high = p.Type.Low, p.Type.High
		want = fmt.Sprintf("strictly between %v and %v", low, high)
	}
	if k := slices.IndexFunc(values, func(x float64) bool { return !(low < x && x < high) }); k >= 0 {
		return fmt.Errorf("must be %s, not %v", want, values[k])
	}
	switch p.Type.Kind {
	case Sphere:
		length := floats.Norm(values, 2)
		if length == 0 {
			return errors.New("must be a direction, not all zeros")
		}
		floats.Scale(1/length, values)
	case Simplex:
		sum := floats.Sum(values)
		if math.Abs(sum-1) > 0.02 {
			return fmt.Errorf("must sum to 1, not %v", sum)
		}
		floats.Scale(1/sum, values)
	case Symmetric, SPD:
		return p.admitMatrix(values)
	}
	return nil
}

func (p Param) admitMatrix(values []float64) error {
	d := p.Shape[0]
	for i := range d {
		for j := range i {
			a, b := values[i*d+j], values[j*d+i]
			if math.Abs(a-b) > 1e-8*(math.Abs(a)+math.Sqrt(math.Abs(values[i*d+i]*values[j*d+j]))) {
				return fmt.Errorf("must be symmetric, but entry [%d, %d] is %v and entry [%[2]d, %[1]d] is %[4]v", i+1, j+1, a, b)
			}
			values[i*d+j] = b
		}
	}
	if p.Type.Kind == SPD && !new(mat.Cholesky).Factorize(mat.NewSymDense(d, values)) {
		return errors.New("must be positive definite: try a larger diagonal")
	}
	return nil
}
