package fit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"msd/codegen"
	"msd/diag"
	"msd/internal/validity"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Method is an Input with its estimator.
type Method struct {
	Input
	Estimator objective.Estimator
	Name      string // that was chosen: the Estimator's, or that of one which left the problem to it
	Reason    string // why it was chosen, if none was named and that is not obvious
	Note      string // what the objective is, where the Name does not say
	Warnings  []*diag.Message

	checker *validity.Checker
}

// Choose returns the estimator that the user or the model names, or else the default.
func Choose(input Input) (Method, error) {
	return choose(input, func(objective.Estimator) bool { return true })
}

// choose takes a default from among the estimators that suit the purpose.
func choose(input Input, suits func(objective.Estimator) bool) (Method, error) {
	const derivatives = 4 // a gradient of the Stein operator costs at least this many logps
	if err := codegen.Check(derivatives, symbolic.Scalar(input.Model.LogP)); err != nil {
		return Method{}, input.Model.Spans["logp"].Errorf("%w", err)
	}
	name := cmp.Or(input.Options.Method, input.Model.Method)
	if name == "" {
		return chooseDefault(input, suits)
	}
	estimator, err := Find[objective.Estimator](input.Registry, name)
	if err != nil && input.Options.Method == "" {
		err = input.Model.Spans["method"].Errorf("%w", err)
	}
	if err != nil {
		return Method{}, err
	}
	return input.With(estimator), nil
}

// With returns the input with the given estimator, not yet checked.
func (in Input) With(estimator objective.Estimator) Method {
	return Method{Input: in, Estimator: estimator, Name: estimator.Name, checker: validity.Check(in.Problem, estimator, plugin.All[objective.Estimator](in.Registry))}
}

// chooseDefault takes the highest offer that is beyond doubt, or else the lowest, among the estimators that are fit for the purpose.
func chooseDefault(input Input, suits func(objective.Estimator) bool) (Method, error) {
	type offer struct {
		objective.Estimator
		rank   int
		reason string
	}
	var offers []offer
	for _, estimator := range plugin.All[objective.Estimator](input.Registry) {
		if estimator.Default == nil || !suits(estimator) {
			continue
		}
		rank, reason := estimator.Default(input.Model)
		if rank > 0 {
			offers = append(offers, offer{estimator, rank, reason})
		}
	}
	if offers == nil {
		return Method{}, errors.New("no method is a default for this model: name one, as in `method = NAME`")
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return b.rank - a.rank })
	method, doubt := input.With(offers[0].Estimator), ""
	for k, o := range offers {
		method.Estimator, method.checker, method.Reason = o.Estimator, method.checker.For(o.Estimator), cmp.Or(o.reason, doubt)
		method.Name = o.Name
		if k == len(offers)-1 {
			break
		}
		doubt = method.checker.Doubt()
		if doubt == "" {
			break
		}
	}
	return method, nil
}

// Check refuses an estimator that is invalid for the model, whatever its parameters.
func Check(m Method) (Method, error) {
	if m.Robust && !m.Estimator.MayDecline {
		return m, diag.Errorf("%v chooses a method and weights of its own, and %s is defined without them: use %v, or give %[2]s a diffusion that decays",
			diag.Option("robust"), m.Name, diag.Set("method", m.chooser()))
	}
	if m.Options.NoChecks {
		return m, nil
	}
	warnings, err := m.checker.Before()
	return m.warned(warnings...), err
}

// chooser names an estimator that chooses its own objective.
func (m Method) chooser() string {
	all := plugin.All[objective.Estimator](m.Registry)
	return all[max(0, slices.IndexFunc(all, func(e objective.Estimator) bool { return e.MayDecline }))].Name
}

// giveWay returns the method that takes over from one that has declined.
func (m Method) giveWay(declined objective.Declined) (Method, error) {
	if m.Robust {
		return m, diag.Errorf("a robust fit cannot be made, %s: leave out %v, and write a diffusion that decays", declined.Reason, diag.Option("robust"))
	}
	other, err := chooseDefault(m.Input, func(e objective.Estimator) bool { return !e.MayDecline })
	if err != nil {
		return m, err
	}
	other.Name, other.Note = m.Name, fmt.Sprintf("stopped at %s, %s", other.Name, declined.Reason)
	if declined.Exact {
		other.Note = fmt.Sprintf("%s, %s", other.Estimator.Name, declined.Reason)
	}
	return Check(other)
}

func (m Method) warned(warnings ...*diag.Message) Method {
	m.Warnings = slices.Concat(m.Warnings, warnings)
	return m
}

// CheckAt checks the conditions that depend on the parameters.
func (m Method) CheckAt(theta []float64) (warnings []*diag.Message, failure error) {
	if m.Options.NoChecks {
		return nil, nil
	}
	return m.checker.After(theta)
}
