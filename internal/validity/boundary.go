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
	*regime
	faces []face   // those where the term is not known to vanish
	terms *formula // logp, and the normal component for each coordinate
}

// vanishes is the least power of the distance from a face that is told from 0.
const vanishes = 0.005

func (c *Checker) boundary() *boundary { return c.operator().boundary(c.method.usesKernel()) }

func (r *regime) boundary(kernel bool) *boundary {
	if r.boundaries[kernel] != nil {
		return r.boundaries[kernel]
	}
	b, data := &boundary{regime: r, faces: r.allFaces()}, r.model.Data
	r.boundaries[kernel] = b
	if len(b.faces) == 0 {
		return b
	}
	m := r.op().Matrix()
	if !m.Body.Parametric && r.smoothOnBoundary() { // p and s stay finite, so it is enough that m vanishes
		sizes, g := newFormula(data.Var, symbolic.Scalar(symbolic.Num(0)), rowSizes(m, m)), r.ground()
		b.faces = slices.DeleteFunc(b.sampled(sizes, thoroughBudget), func(f face) bool {
			_, power := g.approach(sizes, r.guesses[0], g.bases[0], f)
			return power > vanishes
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

func (c *subject) allFaces() (faces []face) {
	data := c.model.Data
	for _, end := range []float64{data.Space.Low, data.Space.High} {
		for k := 0; k < data.Size() && float.Finite(end); k++ {
			faces = append(faces, face{k, end, fmt.Sprintf("%s = %v", entryName(data.Var, k), end)})
		}
	}
	return faces
}

func (c *subject) smoothOnBoundary() bool {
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
	for _, k := range spaced(len(b.faces), fits(budget, 2*f.cost, 4, len(b.faces))) {
		faces = append(faces, b.faces[k])
	}
	return faces
}

// approach returns the powers of the distance from the face at which p and the normal component go,
// for a formula of those two.
func (g *ground) approach(f *formula, at *guess, b *base, to face) (ofDensity, ofNormal float64) {
	k := to.coordinate
	inwards, length := math.Copysign(1, b.x[k]-to.end), min(g.units[k], math.Abs(b.x[k]-to.end))
	ladders := [][2]float64{{1e-30, 1e-45}, {1e-7, 1e-11}} // the second is for formulas that round to log(0) on the first
	if g.space.Chart != nil {                              // the projection onto the space leaves rounding errors in m
		ladders = ladders[1:]
	}
	for _, ladder := range ladders {
		var logDistance, logp, logNormal [2]float64
		for rung, least := range [2]float64{65536, 64} {
			x := slices.Clone(b.x)
			x[k] = to.end + inwards*max(ladder[rung]*length, least*epsilon*math.Abs(to.end))
			x = g.retract(x)
			out := f.run(at, b, x)
			logDistance[rung], logp[rung], logNormal[rung] = math.Log(math.Abs(x[k]-to.end)), out[0][0], math.Log(math.Abs(out[1][k]))
		}
		run := logDistance[1] - logDistance[0]
		if ofDensity, ofNormal = (logp[1]-logp[0])/run, (logNormal[1]-logNormal[0])/run; math.IsInf(logNormal[1], -1) {
			ofNormal = math.Inf(1)
		}
		if float.Finite(ofDensity) && !math.IsNaN(ofNormal) && !math.IsInf(ofNormal, -1) {
			break
		}
	}
	return ofDensity, ofNormal
}

// power returns the least power of the distance at which the term goes to the face, over the
// bases, and that of its normal component there. It is NaN if the model does not exist there.
func (b *boundary) power(at *guess, to face) (ofTerm, ofNormal float64) {
	g, count := b.ground(), 1
	if len(b.model.Given) > 0 || g.x.Size() > 1 {
		count = fits(thoroughBudget, 2*len(b.faces)*b.terms.cost, 1, len(g.bases))
	}
	ofTerm = math.NaN()
	for _, base := range g.bases[:count] {
		if ofDensity, normal := g.approach(b.terms, at, base, to); math.IsNaN(ofTerm) || ofDensity+normal < ofTerm {
			ofTerm, ofNormal = ofDensity+normal, normal
		}
	}
	return ofTerm, ofNormal
}

// certainLeak returns a face on which the term vanishes at no guess.
func (b *boundary) certainLeak() *face {
	if len(b.faces) == 0 {
		return nil
	}
	open, judged := b.sampled(b.terms, thoroughBudget), false
	for _, g := range b.guesses {
		open = slices.DeleteFunc(open, func(f face) bool {
			power, _ := b.power(g, f)
			judged = judged || !math.IsNaN(power)
			return power > vanishes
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
	if leak := b.certainLeak(); leak != nil {
		return c.refuseLeak(*leak, "whatever the parameters")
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
		if ofTerm <= vanishes {
			return c.refuseLeak(f, "at the estimate")
		}
		// A term that does not vanish can bias the estimate to where it seems to, so ask the data too.
		// With a density like distance^(α-1), it vanishes if α > 1 - ofNormal. The bias leaves
		// the fitted α just above that, so such a fit does not get the benefit of the doubt.
		needed, doubt := 1-ofNormal, 3.0
		if ofTerm < 0.2*needed && math.Abs(ofTerm-ofNormal) > vanishes {
			doubt = 0
		}
		if needed > vanishes && c.crowding(f, doubt) < needed {
			return c.refuseLeak(f, "for data that lie as close to it as these")
		}
	}
	return nil
}

// crowding returns an upper bound on α, where the share of the data within δ of the face goes like δ^α.
// It is Hill's estimate from the nearest rows, plus doubt standard errors.
func (c *Checker) crowding(to face, doubt float64) float64 {
	sample := c.sample
	var distances []float64
	for _, row := range spaced(sample.N, 4096) {
		if distance := math.Abs(sample.Columns[c.model.Data.Name][to.coordinate][row] - to.end); distance > 1e-12*c.ground().units[to.coordinate] {
			distances = append(distances, distance)
		}
	}
	if len(distances) < 50 {
		return math.Inf(1)
	}
	slices.Sort(distances)
	count, sum := math.Floor(2*math.Sqrt(float64(len(distances)))), 0.0
	for _, distance := range distances[:int(count)] {
		sum += math.Log(distances[int(count)] / distance)
	}
	return count / sum * (1 + doubt/math.Sqrt(count))
}

func (c *Checker) refuseLeak(f face, when string) error {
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
