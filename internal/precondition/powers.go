package precondition

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"msd/runtime/objective"
	"msd/symbolic"
)

// centredPowers returns the change that writes a polynomial in a covariate z as one in z - c, or nil if there is none.
// Gram-Schmidt cannot do that, since the high powers of a year have lost the digits that tell them apart before it sees them.
func centredPowers(p *objective.Problem) *Change {
	const apart = 1 // a distance from 0, in spreads, that makes each power cancel more than tenfold
	rows := p.Sample.Subsample(fewRows, 0)
	for _, z := range p.Model.Given {
		for j, column := range rows.Columns[z.Name] {
			median, distance := offset(column)
			if distance <= apart {
				continue
			}
			c := centring{p, z.At(indices(z.Shape)[j]...), median}.change()
			if c != nil {
				return c
			}
		}
	}
	return nil
}

// A centring replaces a feature h zⁿ by h (z - centre)ⁿ, if all the h zᵐ below it are the features of free parameters.
type centring struct {
	*objective.Problem
	z      symbolic.Expr
	centre float64
}

// change returns that of the first predictor with a square or more to centre, or nil.
func (c centring) change() *Change {
	const rounding = 1e-14 // by which two predictors' recipes may differ
	for _, predictor := range predictors(c.Model.LogP) {
		if predictor.Rank() > 0 || !predictor.Body.Uses(c.z.Var) {
			continue
		}
		_, t, degree := c.apply(featuresOf(c.Layout, predictor.Body))
		if degree < 2 {
			continue
		}
		return newChange(c.Problem, t, 1, func(old []symbolic.Expr) []symbolic.Expr {
			centred, own, _ := c.apply(old)
			if mat.EqualApprox(own, t, rounding) {
				return centred
			}
			return combine(t, old)
		})
	}
	return nil
}

// apply returns the new features and the highest degree that it centred. Column k of t combines the old ones into the new k-th.
func (c centring) apply(features []symbolic.Expr) (centred []symbolic.Expr, t *mat.Dense, highest int) {
	type power struct {
		factor symbolic.ID
		degree int
	}
	monomials, places := make([]monomial, len(features)), map[power]int{}
	written := map[symbolic.ID]symbolic.Expr{}
	for k, g := range features {
		monomials[k] = asMonomial(writtenOut(g, written), c.z)
		if isFree(c.Model, c.Model.Params[c.Layout.Owner(k)]) && monomials[k].coefficient != 0 {
			places[power{monomials[k].factor.Key(), monomials[k].degree}] = k
		}
	}
	t = mat.NewDense(len(features), len(features), nil)
	for k, g := range monomials {
		recipe, complete := make([]float64, len(features)), g.degree > 0
		for m := 0; m < g.degree && complete; m++ {
			var j int
			j, complete = places[power{g.factor.Key(), m}]
			recipe[j] = float64(combin.Binomial(g.degree, m)) * math.Pow(-c.centre, float64(g.degree-m)) * g.coefficient / monomials[j].coefficient
		}
		centred = append(centred, features[k])
		if complete {
			t.SetCol(k, recipe)
			centred[k] = symbolic.Mul(symbolic.Num(g.coefficient), g.factor, symbolic.Pow(symbolic.Sub(c.z, symbolic.Num(c.centre)), float64(g.degree)))
			highest = max(highest, g.degree)
		}
		t.Set(k, k, 1)
	}
	return centred, t, highest
}

// maxDegree is far above that of any polynomial that is fitted, and its binomial coefficients are exact.
const maxDegree = 30

// A monomial is coefficient · factor · z^degree.
type monomial struct {
	coefficient float64
	factor      symbolic.Expr
	degree      int
}

// asMonomial leaves a power of z in the factor, unless it is a natural number.
func asMonomial(e, z symbolic.Expr) monomial {
	number, rest := e.Partition(func(base symbolic.Expr) bool { return len(base.Vars) == 0 })
	coefficient := symbolic.Evaluate(symbolic.Scalar(number), nil)[0]
	power, factor := rest.Partition(z.Same)
	for degree := 1; degree <= maxDegree && !power.Is(1); degree++ {
		if power.Same(symbolic.Pow(z, float64(degree))) {
			return monomial{coefficient, factor, degree}
		}
	}
	return monomial{coefficient, rest, 0}
}

// writtenOut simplifies the sums and products in one entry of a tensor, whose formula is shared with all the others.
func writtenOut(e symbolic.Expr, done map[symbolic.ID]symbolic.Expr) symbolic.Expr {
	result, ok := done[e.Key()]
	if ok {
		return result
	}
	switch {
	case len(e.Vars) == 0:
		result = symbolic.Num(symbolic.Evaluate(symbolic.Scalar(e), nil)[0])
	case e.Op == symbolic.OpStack:
		result = writtenOut(e.Operands()[e.At[0].Value(nil)], done)
	case e.Op == symbolic.OpAdd:
		result = symbolic.Num(e.Offset)
		for k, term := range e.Operands() {
			result = symbolic.Add(result, symbolic.Scale(e.Weights[k], writtenOut(term, done)))
		}
	case e.Op == symbolic.OpSum && e.Binders()[0].Size <= maxDegree:
		term, bound := e.Open()
		result = symbolic.Num(0)
		for k := range bound[0].Size {
			result = symbolic.Add(result, writtenOut(term[0].Replace(bound[0], symbolic.Position(k)), done))
		}
	case e.Op == symbolic.OpMul:
		result = symbolic.Num(1)
		for k, factor := range e.Operands() {
			result = symbolic.Mul(result, symbolic.Pow(writtenOut(factor, done), e.Weights[k]))
		}
	default:
		result = e
	}
	done[e.Key()] = result
	return result
}
