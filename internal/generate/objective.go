package generate

import (
	"errors"
	"strings"

	"msd/codegen/gosource"
	"msd/runtime/objective"
	"msd/symbolic"
)

const gradientComment = `// It also returns the gradient. In that of a symmetric matrix, each entry of a
// mirrored pair holds the derivative as both move together.
`

// gradient returns the results that set the gradient to that of e.
func (g *generator) gradient(e symbolic.Expr) (results []gosource.Result) {
	vars := g.Layout.Vars
	for k, slope := range symbolic.Gradient(e, vars...) {
		if vars[k].Symmetric {
			one := slope
			slope = symbolic.Build(slope.Shape(), func(at ...symbolic.Index) symbolic.Expr {
				return symbolic.Where(symbolic.Delta(at[0], at[1]), one.At(at[0], at[1]), symbolic.Add(one.At(at[0], at[1]), one.At(at[1], at[0])))
			})
		}
		results = append(results, gosource.Result{Target: "gradient." + g.fields[vars[k].Name], Value: slope})
	}
	return results
}

func (g *generator) penalty() (value symbolic.Expr, words string) {
	if g.Model.Penalty == nil {
		return symbolic.Num(0), ""
	}
	return *g.Model.Penalty, ", plus the penalty"
}

func (g *generator) rowObjective(formulas objective.Formulas) {
	count := &symbolic.Var{Name: "count of rows", NonNegative: true}
	operands := g.operands("rows[n]")
	operands[count.Name] = "float64(len(rows))"
	penalty, plus := g.penalty()
	value := symbolic.Add(symbolic.Div(symbolic.Total(formulas.Loss(g.Model)), count.At()), penalty)
	results := append([]gosource.Result{{Target: "value", Value: symbolic.Scalar(value)}}, g.gradient(value)...)
	term := "the method's loss"
	if formulas.Notation != nil {
		term = gosource.Plain(strings.ReplaceAll(formulas.Notation(g.Model).Text, "$", "")) + ", for the score s\n// and the diffusion m"
	}
	g.Printf("// Objective returns the mean over the rows of %s%s.\n//\n%s", term, plus, gradientComment)
	g.Printf("func Objective(p *Params, rows []Row) (value float64, gradient Params) {\n%sreturn value, gradient\n}\n\n", g.Statements(operands, true, results...))
}

// featureField names the field of a feature: "given z" is givenZ.
func (g *generator) featureField(f objective.Feature) string {
	field, variable, _ := strings.Cut(f.Name, " ")
	return field + g.fields[variable]
}

// scaleFields names the fields of Scales.
func scaleFields(scales []objective.Scale) (fields []string) {
	taken := gosource.Namespace{}
	for _, s := range scales {
		fields = append(fields, taken.Exported(s.Name))
	}
	return fields
}

// declareScales declares the type Scales, and returns the argument of Objective that it needs, if there was no data.
func (g *generator) declareScales(scales []objective.Scale) (argument string) {
	if len(scales) == 0 {
		return ""
	}
	fields := scaleFields(scales)
	g.Printf("// Scales are the lengths that a fit measures in the data.\ntype Scales struct {\n")
	for k, s := range scales {
		g.Printf("%s %s // %s\n", fields[k], gosource.ArrayType(s.Var.Shape), gosource.Plain(s.Doc))
	}
	g.Printf("}\n\n")
	if g.Sample.N == 0 {
		return ", scales Scales"
	}
	g.Printf("// scales were measured in the data that the model was compiled with.\nvar scales = Scales{\n")
	for k, s := range scales {
		g.Printf("%s: %s,\n", fields[k], gosource.Literal(s.Var.Shape, s.Values))
	}
	g.Printf("}\n\n")
	return ""
}

// pairObjective writes the sum over pairs as a function of each row's features. Its
// gradient is then one more pass over the rows, with the sum's derivatives by the features.
func (g *generator) pairObjective(formulas objective.Formulas) error {
	if g.Statistic == objective.Incomplete {
		return errors.New("the statistic incomplete cannot be written as Go: use u or v")
	}
	k0, err := formulas.Pairs(g.Problem)
	if err != nil {
		return err
	}
	features, scales := k0.Features, k0.Scales
	argument := g.declareScales(scales)

	pairs, pairLoop := "pairs of different rows", `weight := 2 / (count * (count - 1))
for i := range rows {
for j := range i {
value += addPair(weight, &own[i], &own[j], &slopes[i], &slopes[j]SCALES)
}
}`
	if g.Statistic == objective.V {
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
	g.Printf(`// Objective returns the mean of the Stein kernel over %s%s.
//
%sfunc Objective(p *Params, rows []Row%s) (value float64, gradient Params) {
own, slopes, count := featuresOf(p, rows), make([]features, len(rows)), float64(len(rows))
%s
%s}

`, pairs, plus, gradientComment, argument, strings.ReplaceAll(pairLoop, "SCALES", passed), g.pullBack(features, penalty))
	g.declareFeatures(features)
	g.addPair(features, scales, k0.Value, received)
	return nil
}

// pullBack returns the statements that turn the derivatives by the features into those by the parameters.
func (g *generator) pullBack(features []objective.Feature, penalty symbolic.Expr) string {
	operands := g.operands("rows[n]")
	var terms []symbolic.Expr
	for _, f := range features {
		slope := &symbolic.Var{Name: "slope by " + f.Name, Shape: f.Value.Shape(), Role: symbolic.Row}
		operands[slope.Name] = "slopes[n]." + g.featureField(f)
		terms = append(terms, symbolic.Dot(f.Value, slope.Tensor()))
	}
	results := append(g.gradient(symbolic.Add(symbolic.Total(symbolic.Add(terms...)), penalty)), gosource.Result{Target: "value", Value: symbolic.Scalar(penalty), Adds: true})
	return "\n// The chain rule, from the features to the parameters.\n" + g.Statements(operands, true, results...) + "return value, gradient\n"
}

func (g *generator) declareFeatures(features []objective.Feature) {
	var results []gosource.Result
	g.Printf("// features are what the Stein kernel reads of a row.\ntype features struct {\n")
	for _, f := range features {
		g.Printf("%s %s // %s\n", g.featureField(f), gosource.ArrayType(f.Value.Shape()), gosource.Plain(f.Doc))
		results = append(results, gosource.Result{Target: "own[n]." + g.featureField(f), Value: f.Value})
	}
	g.Printf("}\n\nfunc featuresOf(p *Params, rows []Row) []features {\nown := make([]features, len(rows))\n%sreturn own\n}\n\n",
		g.Statements(g.operands("rows[n]"), true, results...))
}

func (g *generator) addPair(features []objective.Feature, scales []objective.Scale, k0 symbolic.Expr, scalesArgument string) {
	weight := &symbolic.Var{Name: "weight of a pair"}
	operands := map[string]string{weight.Name: "weight"}
	for k, field := range scaleFields(scales) {
		operands[scales[k].Var.Name] = "scales." + field
	}
	var moving []*symbolic.Var
	var results []gosource.Result
	for _, f := range features {
		for k, side := range []string{"x", "y"} {
			operands[f.Sides[k].Name] = side + "." + g.featureField(f)
			if f.Value.Body.Parametric {
				moving = append(moving, f.Sides[k])
				results = append(results, gosource.Result{Target: "d" + side + "." + g.featureField(f), Adds: true})
			}
		}
	}
	weighted := func(e symbolic.Expr) symbolic.Expr { return symbolic.Mul(weight.At(), e) }
	for k, slope := range symbolic.Gradient(k0, moving...) {
		results[k].Value = slope.Map(weighted)
	}
	g.Printf(`// addPair returns the weighted Stein kernel of two rows, and adds its derivatives by their features to dx and dy.
func addPair(weight float64, x, y, dx, dy *features%s) float64 {
%s}

`, scalesArgument, g.Statements(operands, false, append(results, gosource.Result{Value: symbolic.Scalar(weighted(k0))})...))
}
