package gosource

import (
	"errors"
	"strings"

	"msd/internal/dksd"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

const gradientComment = `// It also returns the gradient. In that of a symmetric matrix, each entry of a
// mirrored pair holds the derivative as both move together.
`

// gradient returns the results that set the gradient to that of e.
func (g *generator) gradient(e expr) (results []result) {
	vars := g.Problem.Layout.Vars
	for k, slope := range symbolic.Gradient(e, vars...) {
		if vars[k].Symmetric {
			one := slope
			slope = symbolic.Build(slope.Shape(), func(at ...index) expr {
				return symbolic.Where(symbolic.Delta(at[0], at[1]), one.At(at[0], at[1]), symbolic.Add(one.At(at[0], at[1]), one.At(at[1], at[0])))
			})
		}
		results = append(results, result{target: "gradient." + g.fields[vars[k].Name], value: slope})
	}
	return results
}

func (g *generator) penalty() (value expr, words string) {
	if g.model.Penalty == nil {
		return symbolic.Num(0), ""
	}
	return *g.model.Penalty, ", plus the penalty"
}

func (g *generator) matchingObjective() {
	count := &symbolic.Var{Name: "count of rows", NonNegative: true}
	operands := g.operands("rows[n]")
	operands[count.Name] = "float64(len(rows))"
	penalty, plus := g.penalty()
	value := symbolic.Add(symbolic.Div(symbolic.Total(g.op.Loss()), count.At()), penalty)
	results := append([]result{{target: "value", value: symbolic.Scalar(value)}}, g.gradient(value)...)
	g.printf("// Objective returns the mean over the rows of ‖mᵀs‖² + 2 ∇·(m mᵀs), for the score s\n// and the diffusion m%s.\n//\n%s", plus, gradientComment)
	g.printf("func Objective(p *Params, rows []Row) (value float64, gradient Params) {\n%sreturn value, gradient\n}\n\n", g.statements(operands, true, results...))
}

// A feature is something that the Stein kernel reads of each row.
type feature struct {
	field, comment string
	value          tensor
	sides          [2]*symbolic.Var // in the two rows of a pair
	slope          *symbolic.Var    // the derivative of the objective by it
}

func newFeature(field, comment string, value tensor) feature {
	variable := func(role string) *symbolic.Var {
		return &symbolic.Var{Name: role + " " + field, Shape: value.Shape(), Role: symbolic.Row}
	}
	return feature{field, comment, value, [2]*symbolic.Var{variable("left"), variable("right")}, variable("slope by")}
}

// steinKernel returns the features of a row, and k⁰ in those of two rows.
func (g *generator) steinKernel(kernel lang.Kernel) ([]feature, expr) {
	x, d := g.op.X, g.op.X.Size()
	point := newFeature("u", "the point that the kernel sees", x.Tensor())
	directions := newFeature("m", "the diffusion", g.op.Diffusion)
	if embed := g.model.Data.Space.Embed; embed != nil {
		point.value = embed(point.value)
		jacobian := symbolic.Jacobian(point.value.Vector(), x)
		if jacobian.Rank() == 1 {
			jacobian.Axes = append(jacobian.Axes, symbolic.NewIndex(1))
		}
		directions = newFeature("m", "the diffusion, times ∂u/∂x", symbolic.MatMul(jacobian, g.op.Matrix()))
	}
	point.sides = [2]*symbolic.Var{kernel.U, kernel.V}
	drift := newFeature("b", "mᵀs + ∇·m, for the score s", g.op.Drift())
	features := []feature{point, drift}
	sides := [2]dksd.Side{{Drift: drift.sides[0]}, {Drift: drift.sides[1]}}
	for k := range sides {
		sides[k].Directions = directions.sides[k].Tensor().Matrix(d)
		if len(directions.value.Body.Vars) == 0 {
			sides[k].Directions = directions.value.Matrix(d)
		}
	}
	if len(directions.value.Body.Vars) > 0 {
		features = append(features, directions)
	}
	return features, dksd.Formula(kernel, sides[0], sides[1])
}

// A scale is a field of Scales.
type scale struct {
	*symbolic.Var
	field, comment string
	values         []float64 // in the data
}

// scales returns the kernel's default scales and then the covariates', and imq(z, z′) with the features that it needs.
func (g *generator) scales(kernel lang.Kernel) (scales []scale, covariates []feature, similarity expr) {
	taken := namespace{}
	for k, v := range kernel.ScaleVars {
		scales = append(scales, scale{v, taken.exported(v.Name), "of the kernel: the median distance between its points", kernel.Scales[k : k+1]})
	}
	var measured symbolic.Values
	if g.Problem.Sample.N > 0 {
		measured = dksd.CovariateScales(g.Problem)
	}
	distance := symbolic.Num(1)
	for _, z := range g.model.Given {
		length := &symbolic.Var{Name: "scale of " + z.Name, Shape: z.Shape}
		scales = append(scales, scale{length, taken.exported(z.Name), "of a covariate: its sd, times the median distance between standardised rows", measured[z.Name]})
		f := newFeature("given"+g.fields[z.Name], "a covariate", z.Tensor())
		gap := symbolic.Zip(func(e ...expr) expr { return symbolic.Div(symbolic.Sub(e[0], e[1]), e[2]) }, f.sides[0].Tensor(), f.sides[1].Tensor(), length.Tensor())
		covariates, distance = append(covariates, f), symbolic.Add(distance, symbolic.Dot(gap, gap))
	}
	return scales, covariates, symbolic.Pow(distance, -0.5)
}

// declareScales declares the type Scales, and returns the argument of Objective that it needs, if there was no data.
func (g *generator) declareScales(scales []scale) (argument string) {
	if len(scales) == 0 {
		return ""
	}
	g.printf("// Scales are the lengths that a fit measures in the data.\ntype Scales struct {\n")
	for _, s := range scales {
		g.printf("%s %s // %s\n", s.field, arrayType(s.Shape), s.comment)
	}
	if g.printf("}\n\n"); g.Problem.Sample.N == 0 {
		return ", scales Scales"
	}
	g.printf("// scales were measured in the data that the model was compiled with.\nvar scales = Scales{\n")
	for _, s := range scales {
		g.printf("%s: %s,\n", s.field, literal(s.Shape, s.values))
	}
	g.printf("}\n\n")
	return ""
}

// kernelObjective writes the sum over pairs as a function of each row's features. Its
// gradient is then one more pass over the rows, with the sum's derivatives by the features.
func (g *generator) kernelObjective() {
	kernel, err := g.model.Kernel()
	if err != nil {
		g.fail(err)
		return
	}
	if g.Problem.Statistic == objective.Incomplete {
		g.fail(errors.New("the statistic incomplete cannot be written as Go: use u or v"))
	}
	features, k0 := g.steinKernel(kernel)
	scales, covariates, similarity := g.scales(kernel)
	features = append(features, covariates...)
	argument := g.declareScales(scales)

	pairs, pairLoop := "pairs of different rows", `weight := 2 / (count * (count - 1))
for i := range rows {
for j := range i {
value += addPair(weight, &own[i], &own[j], &slopes[i], &slopes[j]SCALES)
}
}`
	if g.Problem.Statistic == objective.V {
		pairs, pairLoop = "all pairs of rows", `weight := 1 / (count * count)
for i := range rows {
for j := range i {
value += addPair(2*weight, &own[i], &own[j], &slopes[i], &slopes[j]SCALES)
}
value += addPair(weight, &own[i], &own[i], &slopes[i], &slopes[i]SCALES)
}`
	}
	passed, received := "", ""
	if len(scales) > 0 {
		passed, received = ", &scales", ", scales *Scales"
	}
	penalty, plus := g.penalty()
	g.printf(`// Objective returns the mean of the Stein kernel over %s%s.
//
%sfunc Objective(p *Params, rows []Row%s) (value float64, gradient Params) {
own, slopes, count := featuresOf(p, rows), make([]features, len(rows)), float64(len(rows))
%s
%s}

`, pairs, plus, gradientComment, argument, strings.ReplaceAll(pairLoop, "SCALES", passed), g.pullBack(features, penalty))
	g.declareFeatures(features)
	g.addPair(features, scales, symbolic.Mul(similarity, k0), received)
}

// pullBack returns the statements that turn the derivatives by the features into those by the parameters.
func (g *generator) pullBack(features []feature, penalty expr) string {
	operands := g.operands("rows[n]")
	var terms []expr
	for _, f := range features {
		operands[f.slope.Name], terms = "slopes[n]."+f.field, append(terms, symbolic.Dot(f.value, f.slope.Tensor()))
	}
	results := append(g.gradient(symbolic.Add(symbolic.Total(symbolic.Add(terms...)), penalty)), result{"value", symbolic.Scalar(penalty), true})
	return "\n// The chain rule, from the features to the parameters.\n" + g.statements(operands, true, results...) + "return value, gradient\n"
}

func (g *generator) declareFeatures(features []feature) {
	var results []result
	g.printf("// features are what the Stein kernel reads of a row.\ntype features struct {\n")
	for _, f := range features {
		g.printf("%s %s // %s\n", f.field, arrayType(f.value.Shape()), f.comment)
		results = append(results, result{target: "own[n]." + f.field, value: f.value})
	}
	g.printf("}\n\nfunc featuresOf(p *Params, rows []Row) []features {\nown := make([]features, len(rows))\n%sreturn own\n}\n\n",
		g.statements(g.operands("rows[n]"), true, results...))
}

func (g *generator) addPair(features []feature, scales []scale, k0 expr, scalesArgument string) {
	weight := &symbolic.Var{Name: "weight of a pair"}
	operands := map[string]string{weight.Name: "weight"}
	for _, s := range scales {
		operands[s.Name] = "scales." + s.field
	}
	var moving []*symbolic.Var
	var results []result
	for _, f := range features {
		for k, side := range []string{"x", "y"} {
			if operands[f.sides[k].Name] = side + "." + f.field; f.value.Body.Parametric {
				moving, results = append(moving, f.sides[k]), append(results, result{target: "d" + side + "." + f.field, adds: true})
			}
		}
	}
	weighted := func(e expr) expr { return symbolic.Mul(weight.At(), e) }
	for k, slope := range symbolic.Gradient(k0, moving...) {
		results[k].value = slope.Map(weighted)
	}
	g.printf(`// addPair returns the weighted Stein kernel of two rows, and adds its derivatives by their features to dx and dy.
func addPair(weight float64, x, y, dx, dy *features%s) float64 {
%s}

`, scalesArgument, g.statements(operands, false, append(results, result{value: symbolic.Scalar(weighted(k0))})...))
}
