package validity

import (
	"fmt"
	"math"
	"slices"

	"msd/internal/float"
	"msd/symbolic"
)

// A face is the part of the boundary where one coordinate is at one end.
type face struct {
	coordinate int
	end        float64
	name       string
}

// A boundary holds the term that integration by parts leaves on the faces of the domain:
// p times a normal component, of m mᵀs for score matching and of m for a kernel method.
type boundary struct {
	*operator
	faces []face   // those where the term is not known to vanish
	terms *formula // logp, and the normal component for each coordinate
}

const (
	// vanishingPower is the least power of the distance from a face that is told from 0.
	vanishingPower = 0.005
	// minFaces are looked at whatever they cost.
	minFaces = 4
)

// A power is the slope between two distances from a face, in lengths.
// The second pair serves formulas that round to log(0) at the first.
var faceDistances = [][2]float64{{1e-30, 1e-45}, {1e-7, 1e-11}}

// faceUlps are the least distances from a face other than 0, at which they still have digits.
var faceUlps = [2]float64{65536, 64}

func (c *Checker) boundary() *boundary { return c.operator().boundary(c.method.usesKernel()) }

func (r *operator) boundary(kernel bool) *boundary {
	if r.boundaries[kernel] != nil {
		return r.boundaries[kernel]
	}
	b, data := &boundary{operator: r, faces: r.allFaces()}, r.model.Data
	r.boundaries[kernel] = b
	if len(b.faces) == 0 {
		return b
	}
	m := r.op().Matrix()
	if !m.Body.Parametric && r.smoothOnBoundary() { // p and s stay finite, so it is enough that m vanishes
		sizes, g := newFormula(data.Var, symbolic.Scalar(symbolic.Num(0)), rowSizes(m, m)), r.domain()
		b.faces = slices.DeleteFunc(b.sampled(sizes, thoroughBudget), func(f face) bool {
			_, power := g.approach(sizes, r.guesses[0], g.testPoints[0], f)
			return power > vanishingPower && g.support == nil // a support may hide the face from this point alone
		})
	}
	if len(b.faces) == 0 {
		return b
	}
	normal := r.op().Flux()
	if kernel {
		normal = rowSizes(symbolic.MatMul(m, r.kernelAtOnePoint().Matrix(data.Size())), m)
	}
	b.terms = newFormula(data.Var, symbolic.Scalar(r.model.LogP), normal)
	return b
}

func (c *shared) allFaces() (faces []face) {
	data := c.model.Data
	for side := range 2 {
		for k := range data.Size() {
			low, high := data.Space.Bounds(k)
			end := [...]float64{low, high}[side]
			if float.Finite(end) {
				faces = append(faces, face{k, end, fmt.Sprintf("%s = %v", entryName(data.Var, k), end)})
			}
		}
	}
	return faces
}

func (c *shared) smoothOnBoundary() bool {
	return len(newRanges(c.model, false).breaksOf(c.model.Data.Var, c.model.LogP)) == 0
}

// rowSizes returns the square roots of the diagonal of a bᵀ.
func rowSizes(a, b symbolic.Tensor) symbolic.Tensor {
	return symbolic.Build(a.Shape()[:1], func(at ...symbolic.Index) symbolic.Expr {
		j := symbolic.NewIndex(at[0].Size)
		return symbolic.Sqrt(symbolic.Abs(symbolic.Sum(j, symbolic.Mul(a.At(at[0], j), b.At(at[0], j)))))
	})
}

// sampled returns as many of the faces as f can be evaluated on within the budget.
func (b *boundary) sampled(f *formula, budget int) []face {
	var faces []face
	for _, k := range spaced(len(b.faces), affordable(budget, 2*f.cost, minFaces, len(b.faces))) {
		faces = append(faces, b.faces[k])
	}
	return faces
}

// approach returns the powers of the distance from the face at which p and the normal component go,
// for a formula of those two.
func (g *domain) approach(f *formula, at *guess, b *testPoint, to face) (ofDensity, ofNormal float64) {
	k := to.coordinate
	inwards, length := math.Copysign(1, b.x[k]-to.end), min(g.units[k], math.Abs(b.x[k]-to.end))
	pairs := faceDistances
	if g.space.Chart != nil { // the projection onto the space leaves rounding errors in m
		pairs = pairs[1:]
	}
	for _, distances := range pairs {
		var logDistance, logp, logNormal [2]float64
		var x []float64
		for i, least := range faceUlps {
			x = slices.Clone(b.x)
			x[k] = to.end + inwards*max(distances[i]*length, least*epsilon*math.Abs(to.end))
			x = g.retract(x)
			out := f.run(at, b, x)
			logDistance[i], logp[i], logNormal[i] = math.Log(math.Abs(x[k]-to.end)), out[0][0], math.Log(math.Abs(out[1][k]))
		}
		if !g.supports(at, b, x) {
			return math.Inf(1), math.Inf(1)
		}
		run := logDistance[1] - logDistance[0]
		ofDensity, ofNormal = (logp[1]-logp[0])/run, (logNormal[1]-logNormal[0])/run
		if math.IsInf(logNormal[1], -1) {
			ofNormal = math.Inf(1)
		}
		if float.Finite(ofDensity) && !math.IsNaN(ofNormal) && !math.IsInf(ofNormal, -1) {
			break
		}
	}
	return ofDensity, ofNormal
}

// power returns the least power of the distance at which the term goes to the face, over the
// test points, and that of its normal component there. It is NaN if the model does not exist there.
func (b *boundary) power(at *guess, to face) (ofTerm, ofNormal float64) {
	g, count := b.domain(), 1
	if len(b.model.Given) > 0 || g.x.Size() > 1 {
		count = affordable(thoroughBudget, 2*len(b.faces)*b.terms.cost, 1, len(g.testPoints))
	}
	ofTerm = math.NaN()
	for _, point := range g.testPoints[:count] {
		ofDensity, normal := g.approach(b.terms, at, point, to)
		if math.IsNaN(ofTerm) || ofDensity+normal < ofTerm {
			ofTerm, ofNormal = ofDensity+normal, normal
		}
	}
	return ofTerm, ofNormal
}

// alwaysNonzero returns a face on which the term vanishes at no guess.
func (b *boundary) alwaysNonzero() *face {
	if len(b.faces) == 0 {
		return nil
	}
	open, judged := b.sampled(b.terms, thoroughBudget), false
	for _, g := range b.guesses {
		open = slices.DeleteFunc(open, func(f face) bool {
			power, _ := b.power(g, f)
			judged = judged || !math.IsNaN(power)
			return power > vanishingPower
		})
	}
	if len(open) == 0 || !judged {
		return nil
	}
	return &open[0]
}

func (c *Checker) checkBoundary() error {
	if !c.method.integratesByParts() {
		return nil
	}
	b := c.boundary()
	if f := b.alwaysNonzero(); f != nil {
		return c.refuseFace(*f, "whatever the parameters")
	}
	return nil
}

func (c *Checker) checkBoundaryAt(at *guess) error {
	if !c.method.integratesByParts() {
		return nil
	}
	b := c.boundary()
	if len(b.faces) == 0 {
		return nil
	}
	for _, f := range b.sampled(b.terms, searchBudget/2) {
		ofTerm, ofNormal := b.power(at, f)
		if ofTerm <= vanishingPower {
			return c.refuseFace(f, "at the estimate")
		}
		if crowded(c.distancesFromFace(f), ofTerm, ofNormal) {
			return c.refuseFace(f, "for data that lie as close to it as these")
		}
	}
	return nil
}

// The numbers of rows for Hill's estimate.
const enoughForHill, tooFewForHill = 4096, 50

func (c *Checker) distancesFromFace(to face) (distances []float64) {
	const onFace = 1e-12 // units, within which a row says nothing of the power
	for _, row := range spaced(c.sample.N, enoughForHill) {
		distance := math.Abs(c.sample.Columns[c.model.Data.Name][to.coordinate][row] - to.end)
		if distance > onFace*c.domain().units[to.coordinate] {
			distances = append(distances, distance)
		}
	}
	return distances
}

// crowded reports whether the rows lie too close to a place for a term to vanish there, though it does in the fitted model.
// The term is p times a factor, and each goes as the given power of the distance.
//
// A term that does not vanish can bias the estimate to where it seems to. If the share of the rows within δ goes like δ^α,
// it vanishes for α > 1 - ofFactor. The bias leaves the fitted α just above that, so such a fit does not get the benefit
// of the doubt. The data's α is Hill's estimate from the nearest rows.
func crowded(distances []float64, ofTerm, ofFactor float64) bool {
	const standardErrors, justAbove = 3.0, 0.2
	needed, doubt := 1-ofFactor, standardErrors
	if needed <= vanishingPower || len(distances) < tooFewForHill {
		return false
	}
	if ofTerm < justAbove*needed && math.Abs(ofTerm-ofFactor) > vanishingPower {
		doubt = 0
	}
	slices.Sort(distances)
	count, sum := math.Floor(2*math.Sqrt(float64(len(distances)))), 0.0
	for _, distance := range distances[:int(count)] {
		sum += math.Log(distances[int(count)] / distance)
	}
	return count/sum*(1+doubt/math.Sqrt(count)) < needed
}

func (c *Checker) refuseFace(f face, when string) error {
	span, term := c.model.Spans["logp"], "p m mᵀs"
	remedy := "write a diffusion that falls to 0 faster there and use " + c.anyOf(method.takesDiffusion) + ", or choose a logp that can be normalised there"
	if c.operator().useDiffusion {
		span = c.model.Spans["diffusion"]
		remedy = "write a diffusion that falls to 0 faster there, or remove it to use that of the domain " + c.model.Data.Space.Name
	}
	if c.method.usesKernel() {
		term = "p m"
	}
	return span.Errorf("the boundary term %s does not vanish at %s %s, so %s would be biased: %s", term, f.name, when, c.method.name, remedy)
}
