package explain

import (
	"fmt"
	"strings"

	"msd/runtime/objective"
	"msd/symbolic"
	"msd/symbolic/format"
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
	d.pairObjective(r.Statistic, kernel.Value.Rank() == 0, b, K)
	return nil
}

func (d *deriver) pairObjective(statistic objective.Statistic, scalar bool, b, K format.Formula) {
	y := d.fresh("y", "w")
	mean := notation("mean of k⁰(%[1]s, %[2]s) over pairs of different rows", `\frac{1}{n(n-1)} \sum_{i \ne j} k^{0}(%[1]s_i, %[1]s_j)`, d.x, y)
	switch statistic {
	case objective.V:
		mean = notation("mean of k⁰(%[1]s, %[2]s) over all pairs of rows", `\frac{1}{n^{2}} \sum_{i,j} k^{0}(%[1]s_i, %[1]s_j)`, d.x, y)
	case objective.Incomplete:
		mean = notation("mean of k⁰(%[1]s, %[2]s) over a random set P of pairs of rows", `\frac{1}{|P|} \sum_{(i,j) \in P} k^{0}(%[1]s_i, %[1]s_j)`, d.x, y)
	}
	// The names are x, y, b, m and K.
	text := "Σⱼₗ (%[3]sⱼ(%[1]s) + Σᵢ %[4]sᵢⱼ(%[1]s) ∂/∂%[1]sᵢ) (%[3]sₗ(%[2]s) + Σᵣ %[4]sᵣₗ(%[2]s) ∂/∂%[2]sᵣ) %[5]sⱼₗ"
	latex := `\sum_{j,l} \Bigl(%[3]s_j(%[1]s) + \sum_i %[4]s_{ij}(%[1]s) \frac{\partial}{\partial %[1]s_i}\Bigr)` +
		`\Bigl(%[3]s_l(%[2]s) + \sum_r %[4]s_{rl}(%[2]s) \frac{\partial}{\partial %[2]s_r}\Bigr) %[5]s_{jl}`
	if scalar {
		text = "(%[3]s(%[1]s) + %[4]s(%[1]s)ᵀ∇%[1]s) · (%[3]s(%[2]s) + %[4]s(%[2]s)ᵀ∇%[2]s) %[5]s"
		latex = `\left(%[3]s(%[1]s) + %[4]s(%[1]s)^{\top} \nabla_%[1]s\right) \cdot \left(%[3]s(%[2]s) + %[4]s(%[2]s)^{\top} \nabla_%[2]s\right) %[5]s`
	}
	remark := "The derivatives act on the kernel alone, which is taken at the points of the two rows."
	if len(d.model.Given) > 0 {
		remark += " Each pair's term is multiplied by the kernel imq of their standardised covariates."
	}
	d.step("objective", "Objective", remark,
		Equation{Left: named("objective"), Right: mean},
		Equation{Left: notation("k⁰(%s, %s)", "k^{0}(%s, %s)", d.x, y), Right: notation(text, latex, d.x, y, b, d.diffusion, K)})
}
