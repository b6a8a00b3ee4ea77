package explain

import (
	"fmt"
	"strings"

	"msd/runtime/objective"
	"msd/symbolic"
)

// discrepancy writes the steps of a kernel method.
func (d *deriver) discrepancy(r Request) error {
	kernel, err := d.model.Kernel()
	if err != nil {
		return err
	}
	for _, v := range append([]*symbolic.Var{kernel.U, kernel.V}, kernel.ScaleVars...) {
		d.Fresh(v.Name)
		d.reserved = append(d.reserved, v.Name)
	}
	b, K, u, v := d.fresh("b", "a", "drift"), d.fresh("K", "k", "kernel"), named(kernel.U.Name), named(kernel.V.Name)
	drift := d.equation(b, d.op.Drift())
	drift.Left = notation("%[1]s = %[2]sᵀ%[3]s + ∇·%[2]s", `%[1]s = %[2]s^{\top} %[3]s + \nabla \cdot %[2]s`, b, d.diffusion, d.score)
	d.step("drift", "Drift", "", drift)

	var remarks []string
	for k, scale := range kernel.ScaleVars {
		if r.Inputs.Columns == nil {
			remarks = append(remarks, "A fit sets "+scale.Name+" to the median distance between the points.")
		} else {
			remarks = append(remarks, fmt.Sprintf("Here %s is %.6g, the median distance between the points.", scale.Name, kernel.Scales[k]))
		}
	}
	equations := []Equation{d.definition(K, kernel.Value)}
	if embed := d.model.Data.Space.Embed; embed != nil {
		equations = append(equations, d.equation(notation("%s(%s)", "%s(%s)", u, d.x), embed(d.op.X.Tensor())))
	}
	if kernel.Value.Rank() == 0 {
		byU := symbolic.Jacobian(kernel.Value, kernel.U)
		equations = append(equations,
			d.equation(notation("∂%s/∂%s", `\partial %s / \partial %s`, K, u), byU),
			d.equation(notation("∂%s/∂%s", `\partial %s / \partial %s`, K, v), symbolic.Jacobian(kernel.Value, kernel.V)),
			d.equation(notation("∂²%s/∂%s∂%s", `\partial^{2} %s / \partial %s\,\partial %s`, K, u, v), symbolic.Jacobian(byU, kernel.V)))
	} else if kernel.U.Size() == d.op.X.Size() {
		byU := symbolic.Divergence(kernel.Value, kernel.U)
		equations = append(equations,
			d.equation(notation("∇%[2]s·%[1]s", `\nabla_%[2]s \cdot %[1]s`, K, u), byU),
			d.equation(notation("∇%[2]s·%[1]sᵀ", `\nabla_%[2]s \cdot %[1]s^{\top}`, K, v), symbolic.Divergence(kernel.Value.Transpose(), kernel.V)),
			d.equation(notation("∇%[3]s·∇%[2]s·%[1]s", `\nabla_%[3]s \cdot \nabla_%[2]s \cdot %[1]s`, K, u, v), symbolic.Divergence(byU, kernel.V)))
	}
	d.step("kernel", "Kernel and its derivatives", strings.Join(remarks, " "), equations...)
	d.drift, d.kernel = b, K
	d.pairObjective(r.Statistic, r.Estimator.Formulas)
	return nil
}

func (d *deriver) pairObjective(statistic objective.Statistic, formulas objective.Formulas) {
	d.y = d.fresh("y", "w")
	mean := notation("mean of k⁰(%[1]s, %[2]s) over pairs of different rows", `\frac{1}{n(n-1)} \sum_{i \ne j} k^{0}(%[1]s_i, %[1]s_j)`, d.x, d.y)
	switch statistic {
	case objective.V:
		mean = notation("mean of k⁰(%[1]s, %[2]s) over all pairs of rows", `\frac{1}{n^{2}} \sum_{i,j} k^{0}(%[1]s_i, %[1]s_j)`, d.x, d.y)
	case objective.Incomplete:
		mean = notation("mean of k⁰(%[1]s, %[2]s) over a random set P of pairs of rows", `\frac{1}{|P|} \sum_{(i,j) \in P} k^{0}(%[1]s_i, %[1]s_j)`, d.x, d.y)
	}
	equations, remark := d.objective(mean, notation("k⁰(%s, %s)", "k^{0}(%s, %s)", d.x, d.y), formulas)
	d.step("objective", "Objective", remark, equations...)
}
