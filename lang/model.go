package lang

import (
	"fmt"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// A Model is a checked .msd file whose sizes and consts are known.
type Model struct {
	Data  Variable
	Given []Variable

	// Params are what is estimated. An array stands in them as its items, each a parameter with a name such as S[2].
	Params []Param
	// Declared are the parameters as the file has them, and as users give and get their values.
	Declared []Param

	LogP       symbolic.Expr    // as the file wrote it: it means nothing outside the Support
	Support    *symbolic.Tensor // the density is 0 unless every entry is positive; nil if the file has none
	Diffusion  *symbolic.Tensor // as the file wrote it, of rank 0, 1 or 2; nil if it has none
	Penalty    *symbolic.Expr   // nil if the file has none
	Prior      *symbolic.Expr   // the log-density of the parameters; nil if the file has none
	Reports    []Named
	Hypotheses []Named // each says that all its entries are 0
	Method     string  // empty if the file names none

	// Taper is a factor for the diffusion that falls to 0 on the boundary of the Support.
	// It is the number 1 if there is none, or if that depends on a parameter.
	Taper symbolic.Expr

	// Kernel returns the file's kernel, or else imq(u, v). It is built on first
	// use, because a default scale costs a pass over pairs of rows.
	Kernel    func() (Kernel, error)
	HasKernel bool

	// Names label entries by the columns that they run along.
	Names Names

	// Consts and Lets keep the user's names, in the order written.
	Consts, Lets []Named

	// Spans locates the statements "logp", "support", "diffusion", "kernel", "penalty", "prior" and "method".
	Spans map[string]syntax.Span

	// SampleStatistic is the first statistic of the whole sample that reaches anything but
	// a start or the kernel, so that the model depends on the rows. It is nil if there is none.
	SampleStatistic *SampleUse

	users map[string][]string // see UsersOf
}

// StartingAt returns a copy of the model in which the named parameters start at the given values.
func (m *Model) StartingAt(values symbolic.Values) *Model {
	started := *m
	started.Params = slices.Clone(m.Params)
	for k := range started.Params {
		p := &started.Params[k]
		if start, ok := values[p.Name]; ok {
			p.Start, p.HasStart, p.StartNeedsData = slices.Clone(start), true, false
		}
	}
	return &started
}

// A Variable is the data or a covariate.
type Variable struct {
	*symbolic.Var
	Space Space
	Span  syntax.Span

	// Declared is the shape that the model gave it. The Var of a matrix is a vector: its entries, row by row.
	Declared []int
}

// A Param is a quantity to be estimated.
type Param struct {
	*symbolic.Var
	Type     Type
	Start    []float64 // every entry, row by row
	HasStart bool      // false if Start is only the type's first guess
	Span     syntax.Span

	// StartNeedsData reports that the file's start is a statistic of a sample that was not given.
	StartNeedsData bool

	items []*symbolic.Var // of an array, whose Type is that of one item
}

// Admit says why values, one for each entry, lie outside the parameter's type, in words
// that follow its name. Otherwise it removes their rounding in place.
func (p Param) Admit(values []float64) error {
	if p.items == nil {
		return p.Type.Admit(values)
	}
	for k, item := range p.Items() {
		if err := item.Admit(values[k*item.Size():][:item.Size()]); err != nil {
			return fmt.Errorf("is wrong at %s, which %w", item.Name, err)
		}
	}
	return nil
}

// A Kernel is K(U, V), of rank 0 or 2. U and V have the shape of the data's embedding.
type Kernel struct {
	U, V   *symbolic.Var
	Value  symbolic.Tensor
	Scales []float64 // the default scales that were taken from the data, in order of use

	// ScalesNeedData reports that there was no data, so that 1 stands for the default scales.
	ScalesNeedData bool
	// ScaleVars stand for Scales in Value, under Inputs.NameScales.
	ScaleVars []*symbolic.Var
}

// Named is a value under the name that the file gave it.
type Named struct {
	Name  string
	Value symbolic.Tensor
	Span  syntax.Span

	// FromData marks a const that itself takes a statistic of the sample.
	FromData bool
}
