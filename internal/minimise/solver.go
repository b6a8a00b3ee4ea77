package minimise

import (
	"fmt"
	"slices"

	"msd/diag"
	"msd/internal/descend"
	"msd/internal/penalty"
	"msd/internal/sparse"
	"msd/lang"
	"msd/runtime/objective"
)

// The solvers other than an Optimizer.
const (
	ClosedForm        = "closed-form"
	CoordinateDescent = "coordinate-descent"
	ProximalNewton    = "proximal-newton"
)

// Solver takes up a penalty, and returns the name of the solver for it, or why there is none.
func (m *Minimiser) Solver(pen penalty.Penalty) (string, error) {
	if !pen.Smooth.Same(m.formula) {
		m.formula, m.smooth, m.quadratic = pen.Smooth, penalty.Add(m.Objective, m.Layout, &pen.Smooth), nil
		m.secants = sparse.Secants{}
	}
	_, linear := m.smooth.(objective.Linear)
	if !pen.Empty() {
		return m.kinkSolver(linear)
	}
	convex := !slices.ContainsFunc(m.Model.Params, func(p lang.Param) bool { return !p.Type.Convex })
	if linear && convex && !m.Named {
		return ClosedForm, m.checkOptimizer()
	}
	return m.Optimizer.Name, m.checkOptimizer()
}

func (m *Minimiser) checkOptimizer() error {
	switch {
	case m.Optimizer.Minimise == nil && m.Optimizer.Approach == nil:
		return fmt.Errorf("the optimiser %q can do nothing: set its Minimise or its Approach", m.Optimizer.Name)
	case m.Optimizer.Approach == nil && (m.Batch != 0 || m.Rate != 0):
		return diag.Errorf("the optimiser %s uses all rows and chooses its own steps: for minibatches use %v or sgd", m.Optimizer.Name, diag.Set("optimizer", "natural"))
	case m.Batch == 1 && m.Objective.Traits().Pairs:
		return descend.ErrNoPairs
	}
	return nil
}

func (m *Minimiser) kinkSolver(linear bool) (string, error) {
	const remedy = "or smooth the penalty, with sqrt(a^2 + 1e-6) for abs(a)"
	span := m.Model.Spans["penalty"]
	curved := slices.IndexFunc(m.Model.Params, func(p lang.Param) bool { return !p.Type.Convex && !p.Type.Entrywise })
	switch {
	case m.Named || m.Batch != 0 || m.Rate != 0:
		return "", diag.Errorf("a penalty with abs or norm has its own solver, which finds exact zeros: leave out %v, %v and %v",
			diag.Option("optimizer"), diag.Option("batch"), diag.Option("step"))
	case curved >= 0:
		p := m.Model.Params[curved]
		return "", span.Errorf("abs and norm cannot be minimised beside %s, which lies on a %s: declare it as real and normalise it in logp, %s", p.Name, p.Type.Name, remedy)
	case len(m.Rough) > 0:
		return "", span.Errorf("abs and norm cannot be minimised where the objective is a staircase, as it is in %s: use a smooth logp, %s", m.Rough[0], remedy)
	case linear:
		return CoordinateDescent, nil
	}
	return ProximalNewton, nil
}

// Explain returns the solver that Run would use, and the reason for it.
func Explain(task Task) (solver, reason string, err error) {
	if task.Optimizer.Train != nil {
		return task.Optimizer.Name, task.Optimizer.Doc, nil
	}
	pen, err := penalty.NewSplitter(task.Problem).Split(task.Model)
	if err == nil {
		solver, err = New(task).Solver(pen)
	}
	_, onePass := task.Objective.(objective.OnePass)
	switch {
	case solver == CoordinateDescent:
		reason = "The objective is a quadratic plus a penalty with kinks, at which coordinate descent gives exact zeros."
	case solver == ProximalNewton:
		reason = "The penalty has kinks, so each step minimises a quadratic model of the rest plus the penalty, which gives exact zeros."
	case solver == ClosedForm:
		reason = "The score is linear in the parameters and the diffusion is free of them, so the objective is a quadratic, and one linear system gives its minimum."
	case onePass:
		reason = task.Optimizer.Doc + "\nOne pass over the data gives a quadratic in the natural parameters, and the search needs no other."
	case task.Objective.Traits().Damping != nil:
		reason = task.Optimizer.Doc + "\nThe diffusion depends on the parameters, so each step passes over the data."
	default:
		reason = task.Optimizer.Doc + "\nThe objective is not reduced to a quadratic, so each step passes over the data."
	}
	return solver, reason, err
}
