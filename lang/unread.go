package lang

import (
	"slices"

	"msd/symbolic"
)

// markUnread finds the entries of parameters that no formula reads, such as the diagonal of an Ising model's couplings.
// They are fixed at 0, or at the type's first guess if it does not hold 0. A parameter that is not read at all is a
// mistake, and is left for the checks to name.
func (m *Model) markUnread() {
	formulas := []symbolic.Tensor{symbolic.Scalar(m.LogP)}
	if m.Penalty != nil {
		formulas = append(formulas, symbolic.Scalar(*m.Penalty))
	}
	if m.Diffusion != nil {
		formulas = append(formulas, *m.Diffusion)
	}
	if m.Support != nil {
		formulas = append(formulas, *m.Support)
	}
	var vars []*symbolic.Var
	for _, p := range m.Params {
		if p.Type.Entrywise && p.Size() > 1 {
			vars = append(vars, p.Var)
		}
	}
	unread := symbolic.Unread(formulas, vars)
	for _, p := range m.Params {
		for entry := range min(len(p.Type.Omitted), len(unread[p.Name])) {
			unread[p.Name][entry] = unread[p.Name][entry] || p.Type.Omitted[entry]
		}
		if !slices.Contains(unread[p.Name], true) || !slices.Contains(unread[p.Name], false) {
			continue
		}
		p.Unread = unread[p.Name]
		if p.Type.Low >= 0 || p.Type.High <= 0 {
			p.Fixed = p.Type.FirstGuess
		}
	}
}
