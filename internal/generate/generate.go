// Package generate writes a model and its objective as a Go package, from the formulas that the estimator declares.
package generate

import (
	"fmt"
	"slices"
	"strings"

	"msd/codegen/gosource"
	"msd/diag"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Request says what to write.
type Request struct {
	Package    string
	Statements []string // the model's text, for the package's comment

	// Problem's model is elaborated with NameScales. If its Sample has no rows,
	// the scales that data would give become an argument of the objective.
	Problem    *objective.Problem
	Estimator  objective.Estimator
	Registered []objective.Estimator // for a refusal to offer
}

// Source returns the package as one gofmt-clean file.
func Source(r Request) ([]byte, error) {
	file, err := gosource.NewFile(r.Package)
	if err != nil {
		return nil, err
	}
	if !hasFormulas(r.Estimator) {
		return nil, r.refusal()
	}
	g := newGenerator(file, r.Problem)
	g.types()
	g.density()
	if r.Estimator.Formulas.Loss != nil {
		g.rowObjective(r.Estimator.Formulas)
	} else if err := g.pairObjective(r.Estimator.Formulas); err != nil {
		return nil, err
	}
	return file.Source("computes this model, and its objective under the method "+r.Estimator.Name+":", r.Statements)
}

func hasFormulas(est objective.Estimator) bool {
	return est.Formulas.Loss != nil || est.Formulas.Pairs != nil
}

func (r Request) refusal() error {
	var names []string
	for _, est := range r.Registered {
		if hasFormulas(est) {
			names = append(names, est.Name)
		}
	}
	return diag.Errorf("the method %s cannot be written as Go: choose %s with %v", r.Estimator.Name, diag.List("or", names), diag.Option("method"))
}

// A generator writes the declarations for one problem.
type generator struct {
	*gosource.File
	*objective.Problem
	fields map[string]string // the field of Params or Row that holds each variable
}

func newGenerator(file *gosource.File, p *objective.Problem) *generator {
	g := &generator{file, p, map[string]string{}}
	inParams, inRow := gosource.Namespace{}, gosource.Namespace{}
	for _, param := range p.Model.Declared {
		g.fields[param.Name] = inParams.Exported(param.Name)
	}
	for _, v := range p.Layout.Vars {
		if array, place, ok := lang.ItemOf(v.Name); ok {
			g.fields[v.Name] = fmt.Sprintf("%s[%d]", g.fields[array], place)
		}
	}
	for _, v := range g.observed() {
		g.fields[v.Name] = inRow.Exported(v.Name)
	}
	for _, named := range slices.Concat(p.Model.Consts, p.Model.Lets) {
		file.Name(named.Name, named.Value)
	}
	return g
}

// observed returns the data variable and then the covariates.
func (g *generator) observed() []*symbolic.Var {
	vars := []*symbolic.Var{g.Model.Data.Var}
	for _, z := range g.Model.Given {
		vars = append(vars, z.Var)
	}
	return vars
}

// operands maps the parameters to the fields of p, and the observed variables to those of row.
func (g *generator) operands(row string) map[string]string {
	operands := map[string]string{}
	for _, v := range g.Layout.Vars {
		operands[v.Name] = "p." + g.fields[v.Name]
	}
	for _, v := range g.observed() {
		operands[v.Name] = row + "." + g.fields[v.Name]
	}
	return operands
}

// field declares the field of a variable. Its tag lets encoding/json read the estimate of a saved fit.
func (g *generator) field(v *symbolic.Var, kind string) {
	g.Printf("%s %s `json:%q` // %s\n", g.fields[v.Name], gosource.ArrayType(v.Shape), strings.ReplaceAll(v.Name, "`", "_"), gosource.Plain(kind))
}

func (g *generator) types() {
	g.Printf("// Params holds the parameters. A symmetric matrix is stored in full.\ntype Params struct {\n")
	for _, p := range g.Model.Declared {
		g.field(p.Var, p.Type.Name)
	}
	g.Printf("}\n\n// A Row is one observation. It is not checked against its domain.\ntype Row struct {\n")
	g.field(g.Model.Data.Var, g.Model.Data.Space.Name)
	for _, z := range g.Model.Given {
		g.field(z.Var, "given, "+z.Space.Name)
	}
	g.Printf("}\n\n// Start returns the starting values.\nfunc Start() Params {\nreturn Params{\n")
	for _, p := range g.Model.Declared {
		g.Printf("%s: %s,\n", g.fields[p.Name], gosource.Literal(p.Shape, p.Start))
	}
	g.Printf("}\n}\n\n")
}

func (g *generator) density() {
	x, logp := g.Model.Data.Var, g.Model.LogP
	g.rowFunction("LogDensity returns log p, up to a constant.", symbolic.Scalar(g.Model.LogDensity()))
	g.rowFunction("Score returns the gradient of log p by the observation.", symbolic.Gradient(logp, x)[0])
	g.rowFunction("Laplacian returns the sum of the second derivatives of log p by each coordinate.", symbolic.Scalar(symbolic.Laplacian(logp, x)))
}

// rowFunction declares the function of one row that is named by the first word of its comment.
func (g *generator) rowFunction(comment string, value symbolic.Tensor) {
	name, _, _ := strings.Cut(comment, " ")
	g.Printf("// %s\nfunc %s(p *Params, row *Row) ", comment, name)
	if value.Rank() == 0 {
		g.Printf("float64 {\n%s}\n\n", g.Statements(g.operands("row"), false, gosource.Result{Value: value}))
		return
	}
	g.Printf("(result %s) {\n%sreturn result\n}\n\n", gosource.ArrayType(value.Shape()), g.Statements(g.operands("row"), false, gosource.Result{Target: "result", Value: value}))
}
