// Package explain derives what a fit computes, from the log-density to the objective,
// and writes it for a terminal, for a paper or as JSON.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"msd/internal/validity"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
	"msd/symbolic/format"
)

// A Derivation is the formulas of a fit, with the choices that it would make.
type Derivation struct {
	Model        string   `json:"model"`
	Declarations []string `json:"declarations"` // of the data, covariates, parameters and consts
	Steps        []Step   `json:"steps"`
	Notes        []string `json:"notes"`

	Method   Choice   `json:"method"`
	Solver   Choice   `json:"solver"`            // empty if the method is refused
	Refusal  string   `json:"refusal,omitempty"` // why a fit would be refused
	Warnings []string `json:"warnings"`
}

// A Choice is a method or a solver, with the reason for it.
type Choice struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A Step is one quantity of a Derivation.
type Step struct {
	Name      string     `json:"name"` // such as "score"
	Title     string     `json:"title"`
	Equations []Equation `json:"equations"`
	Remark    string     `json:"remark,omitempty"`
}

// An Equation gives a quantity its formula, and defines the names that it is the first to use.
type Equation struct {
	Left  format.Formula      `json:"left"`
	Right format.Formula      `json:"right"`
	Where []format.Definition `json:"where,omitempty"`
}

// A deriver writes the steps for one elaborated model.
type deriver struct {
	*format.Printer
	model    *lang.Model
	op       stein.Operator
	reserved []string
	steps    []Step

	x, y, score, diffusion, drift, kernel format.Formula // names
}

func derive(model *lang.Model, scope format.Scope, r Request) ([]Step, error) {
	scope.Abridge = true
	op, usesOperator := validity.Operator(model, r.Estimator)
	d := &deriver{Printer: format.NewPrinter(scope), model: model, op: op, reserved: scope.Reserved}
	d.x = named(model.Data.Name)
	d.step("logp", "Log-density, up to a constant", "", d.equation(notation("log p", `\log p`), symbolic.Scalar(withoutConstant(model.LogP))))
	if model.Support != nil {
		d.step("support", "Support", "The density is 0 unless every entry of this is positive.", d.equation(named("support"), *model.Support))
	}
	if !model.Data.Space.Discrete {
		d.derivatives()
	}
	if usesOperator {
		d.diffusionStep(r.Estimator.Name)
	}
	formulas := r.Estimator.Formulas
	switch {
	case formulas.Loss != nil, formulas.Pairs == nil && formulas.Notation != nil:
		d.rowObjective(formulas)
	case formulas.Pairs != nil:
		if err := d.discrepancy(r); err != nil {
			return nil, err
		}
	default:
		d.step("objective", "Objective", r.Estimator.Doc)
	}
	if model.Penalty != nil {
		d.step("penalty", "Penalty, added to the objective", "", d.equation(named("penalty"), symbolic.Scalar(*model.Penalty)))
	}
	d.family()
	return d.steps, nil
}

func withoutConstant(e symbolic.Expr) symbolic.Expr {
	switch {
	case e.Op == symbolic.OpAdd && e.Offset != 0:
		return symbolic.Linear(0, e.Weights, e.Operands())
	case e.Op == symbolic.OpAdd && len(e.Args) == 1:
		return symbolic.Scale(e.Weights[0], withoutConstant(e.Args[0]))
	}
	return e
}

func (d *deriver) step(name, title, remark string, equations ...Equation) {
	d.steps = append(d.steps, Step{name, title, append([]Equation{}, equations...), remark})
}

func named(name string) format.Formula { return format.Formula{Text: name, LaTeX: format.Symbol(name)} }

// notation fills the names into a formula that is written by hand in both notations.
func notation(text, latex string, names ...format.Formula) format.Formula {
	var texts, latexes []any
	for _, name := range names {
		texts, latexes = append(texts, name.Text), append(latexes, "{"+name.LaTeX+"}")
	}
	return format.Formula{Text: fmt.Sprintf(text, texts...), LaTeX: fmt.Sprintf(latex, latexes...)}
}

// fresh returns the first of the names that the model does not use.
func (d *deriver) fresh(names ...string) format.Formula {
	k := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(d.reserved, name) })
	return named(d.Fresh(names[max(k, 0)]))
}

// squeeze drops the axes of one entry, which a scalar observation has.
func squeeze(t symbolic.Tensor) symbolic.Tensor {
	for _, i := range t.Axes {
		if i.Size == 1 {
			t.Body = t.Body.Replace(i, symbolic.Position(0))
		}
	}
	t.Axes = slices.DeleteFunc(slices.Clone(t.Axes), func(i symbolic.Index) bool { return i.Size == 1 })
	return t
}

func (d *deriver) equation(left format.Formula, value symbolic.Tensor) Equation {
	printed := d.Print(squeeze(value))
	return Equation{left, printed.Formula, printed.Where}
}

// definition is equation for a quantity that later formulas may call by its name.
func (d *deriver) definition(name format.Formula, value symbolic.Tensor) Equation {
	printed := d.Define(name.Text, squeeze(value))
	return Equation{name, printed.Formula, printed.Where}
}

func (d *deriver) derivatives() {
	d.score = d.fresh("s", "ψ", "score")
	score := d.definition(d.score, d.op.Score)
	score.Left = notation("%s = ∇ log p", `%s = \nabla \log p`, d.score)
	d.step("score", "Score", "", score)
	laplacian := symbolic.Divergence(d.op.Score, d.op.X)
	d.step("laplacian", "Laplacian", "", d.equation(notation("Δ log p", `\Delta \log p`), laplacian))
}

func (d *deriver) diffusionStep(method string) {
	d.diffusion = d.fresh("m", "M", "diffusion")
	var remarks []string
	switch {
	case !d.op.FromFile && d.model.Diffusion != nil:
		remarks = append(remarks, "The method "+method+" leaves out the model's diffusion, and takes the domain's own.")
	case !d.op.FromFile:
		remarks = append(remarks, "This is the domain's own diffusion.")
	case d.model.Data.Space.Adapt != nil:
		remarks = append(remarks, "This is the model's diffusion, made tangent to the domain.")
	}
	if !d.model.Taper.Is(1) {
		remarks = append(remarks, "It is multiplied by a factor that falls to 0 on the boundary of the support.")
	}
	if rank := d.op.Diffusion.Rank(); d.op.X.Size() > 1 && rank < 2 {
		remarks = append(remarks, []string{"It multiplies the identity matrix.", "It is the diagonal of a matrix."}[rank])
	}
	d.step("diffusion", "Diffusion and its divergence", strings.Join(remarks, " "),
		d.definition(d.diffusion, d.op.Diffusion),
		d.equation(notation("∇·%s", `\nabla \cdot %s`, d.diffusion), symbolic.Divergence(d.op.Matrix(), d.op.X)))
}

// rowObjective writes an objective that is a mean over rows.
func (d *deriver) rowObjective(formulas objective.Formulas) {
	loss := d.fresh("F", "loss")
	mean := notation("mean of %s(%s) over the rows", `\frac{1}{n} \sum_{i=1}^{n} %s(%s_i)`, loss, d.x)
	equations, remark := d.objective(mean, loss, formulas)
	if formulas.Loss != nil {
		equations = append(equations, d.equation(loss, symbolic.Scalar(formulas.Loss(d.model))))
	}
	d.step("objective", "Objective", remark, equations...)
}

// objective says that the objective is a mean of some term, and what that is in the estimator's own notation.
func (d *deriver) objective(mean, term format.Formula, formulas objective.Formulas) (equations []Equation, remark string) {
	equations = []Equation{{Left: named("objective"), Right: mean}}
	if formulas.Notation == nil {
		return equations, ""
	}
	var texts, latexes []string
	for symbol, name := range map[string]format.Formula{"$x": d.x, "$y": d.y, "$s": d.score, "$m": d.diffusion, "$b": d.drift, "$K": d.kernel} {
		texts = append(texts, symbol, name.Text)
		latexes = append(latexes, symbol, "{"+name.LaTeX+"}")
	}
	n := formulas.Notation(d.model)
	written := format.Formula{Text: strings.NewReplacer(texts...).Replace(n.Text), LaTeX: strings.NewReplacer(latexes...).Replace(n.LaTeX)}
	return append(equations, Equation{Left: term, Right: written}), n.Remark
}
