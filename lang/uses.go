package lang

import (
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// A const becomes plain numbers, so a formula does not show which consts went into it.
// The elaborator therefore notes what each definition reads, and the model keeps the conclusions.

// reads is what one piece of a model reads directly.
type reads struct {
	definitions map[*definition]bool
	statistic   syntax.Span // of its first statistic of the rows in memory; nowhere if it takes none
	summed      bool        // whether it takes one by Inputs.SumAll
	depth       int         // of the longest chain of definitions beneath it
}

func newReads() *reads { return &reads{definitions: map[*definition]bool{}} }

func (r *reads) takesStatistic() bool { return r.statistic.Source != nil }

// noteIn sends the elaborator's notes to r, until restore is called.
func (e *elaborator) noteIn(r *reads) (restore func()) {
	outer := e.reading
	e.reading = r
	return func() { e.reading = outer }
}

// A SampleUse is a place where a model takes a statistic of the whole sample.
type SampleUse struct {
	Const string          // empty if the statistic stands directly in a type
	Value symbolic.Tensor // of the const
	Span  syntax.Span
}

// UsersOf returns the parts of the model that a const reaches, directly or through other names.
// They are among "logp", "support", "diffusion", "kernel", "penalty", "type", "report" and "start", in that order.
// A hypothesis counts as a report.
func (m *Model) UsersOf(constName string) []string { return m.users[constName] }

// recordUses finds the users of each const, and the model's SampleStatistic.
func (e *elaborator) recordUses(m *Model) {
	m.users = map[string][]string{}
	types := e.readsOf(syntax.Data, syntax.Given, syntax.Param)
	for _, part := range []struct {
		name  string
		reads []*reads
	}{
		{"logp", e.readsOf(syntax.LogP)}, {"support", e.readsOf(syntax.Support)},
		{"diffusion", e.readsOf(syntax.Diffusion)}, {"kernel", []*reads{e.kernelReads}},
		{"penalty", e.readsOf(syntax.Penalty)}, {"type", types}, {"report", e.readsOf(syntax.Report, syntax.Hypothesis)}, {"start", []*reads{e.startReads}},
	} {
		for d := range e.reached(part.reads) {
			if d.Keyword == syntax.Const && d.unit == e.main {
				m.users[d.Name.Text] = append(m.users[d.Name.Text], part.name)
			}
		}
	}
	shapesFit := func(part string) bool { return part != "start" && part != "kernel" }
	for _, c := range m.Consts {
		if e.results[e.main.values[c.Name]].reads.takesStatistic() && slices.ContainsFunc(m.users[c.Name], shapesFit) {
			m.SampleStatistic = &SampleUse{c.Name, c.Value, c.Span}
			return
		}
	}
	k := slices.IndexFunc(types, (*reads).takesStatistic)
	if k >= 0 {
		m.SampleStatistic = &SampleUse{Span: types[k].statistic}
	}
}

func (e *elaborator) readsOf(keywords ...syntax.Keyword) (all []*reads) {
	for _, d := range e.all(keywords...) {
		all = append(all, e.results[d].reads)
	}
	return all
}

// reached returns the definitions that are read, directly or not. Reading a variable is not reading its type.
func (e *elaborator) reached(from []*reads) map[*definition]bool {
	found, pending := map[*definition]bool{}, slices.Clone(from)
	for k := 0; k < len(pending); k++ {
		for d := range pending[k].definitions {
			if !found[d] && d.Type == nil {
				found[d] = true
				pending = append(pending, e.results[d].reads)
			}
		}
	}
	return found
}
