package lang

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/symbolic"
)

// Inputs are what a file is elaborated with. All are optional.
type Inputs struct {
	Columns map[string][][]float64 // the columns of each variable; nil if there is no data
	Shapes  map[string][]int       // of each variable whose columns are known to be a matrix, row by row
	Weights []float64              // how many times each row counts; nil for once
	Sizes   map[string]int         // sizes such as the d of real[d], where there is no data

	// SumAll, if set, says that the Columns are only some of the rows, and gives consts their statistics from all.
	// It returns the total of what add puts into so many sums for each batch. Calls with one name may share their sums.
	SumAll func(name string, size int, add func(sums []float64, batch Batch) error) ([]float64, error)

	ColumnNames map[string][]string // of each variable; "" for a column that has none

	Set   map[string]string // expressions that replace consts, or give sizes
	Start map[string]string // expressions that replace parameters' starts

	StartAt map[string]symbolic.Tensor // constants that replace the starts that Start does not

	KernelScales []float64 // the Kernel.Scales of an earlier fit, to be used again

	// For printing, default kernel scales and chosen consts can stay variables; see Kernel.ScaleVars.
	NameScales bool
	NameConsts []string
	// AsWritten, for printing too, keeps formulas from being rewritten to take their limits at singular points.
	AsWritten bool
}

// A Batch is some rows, as Inputs hold them, that follow First others.
type Batch struct {
	Columns map[string][][]float64
	Weights []float64
	First   int
}

// An elaborator computes the definitions of one File, for one set of Inputs.
type elaborator struct {
	*File
	inputs    Inputs
	overrides map[*definition]syntax.Expr
	tables    map[*definition]symbolic.Tensor // the consts that are overridden by plain numbers

	results   map[*definition]result
	variables map[*definition]Variable
	params    map[*definition]Param

	active       []*definition // those being elaborated, outermost first
	kernel       *kernelState  // nil outside the kernel
	spent, depth int

	reading                 *reads // where to note what is read
	kernelReads, startReads *reads
}

type result struct {
	value symbolic.Tensor
	reads *reads
	err   error
}

func (f *File) newElaborator(inputs Inputs) (*elaborator, error) {
	e := &elaborator{
		File: f, inputs: inputs, overrides: map[*definition]syntax.Expr{}, tables: map[*definition]symbolic.Tensor{},
		results: map[*definition]result{}, variables: map[*definition]Variable{}, params: map[*definition]Param{},
		reading: newReads(), kernelReads: newReads(), startReads: newReads(),
	}
	if err := e.override("set", inputs.Set, syntax.Const, size); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(inputs.StartAt)) {
		d := e.main.values[name]
		if d == nil || d.Keyword != syntax.Param {
			return nil, e.badOverride("start", name, []syntax.Keyword{syntax.Param})
		}
	}
	return e, e.override("start", inputs.Start, syntax.Param)
}

// override parses the expressions that a setting gives for definitions of the given kinds.
func (e *elaborator) override(setting string, texts map[string]string, kinds ...syntax.Keyword) error {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		d := e.main.values[name]
		if d == nil || !slices.Contains(kinds, d.Keyword) {
			return e.badOverride(setting, name, kinds)
		}
		table, isTable := asTable(texts[name])
		if isTable && d.Keyword == syntax.Const {
			e.tables[d] = table
			continue
		}
		x, err := syntax.ParseSetting(diag.Set(setting, name), texts[name])
		if err != nil {
			return err
		}
		if err := walk(x, nil, e.resolver(e.main)); err != nil {
			return err
		}
		e.overrides[d] = x
	}
	return nil
}

// asTable reads a vector or a matrix of plain numbers. It is no formula, and so may pass the limits on a model's text.
func asTable(text string) (_ symbolic.Tensor, ok bool) {
	var (
		vector []float64
		rows   [][]float64
	)
	switch {
	case strings.Contains(text, "null"):
	case json.Unmarshal([]byte(text), &rows) == nil && len(rows) > 0 && len(rows[0]) > 0:
		if !slices.ContainsFunc(rows, func(row []float64) bool { return len(row) != len(rows[0]) }) {
			return symbolic.Constant([]int{len(rows), len(rows[0])}, slices.Concat(rows...)), true
		}
	case json.Unmarshal([]byte(text), &vector) == nil && len(vector) > 0:
		return symbolic.Constant([]int{len(vector)}, vector), true
	}
	return none, false
}

func (e *elaborator) badOverride(setting, name string, kinds []syntax.Keyword) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.main.values)), func(name string) bool {
		return !slices.Contains(kinds, e.main.values[name].Keyword)
	})
	missing := diag.Errorf("%v: %s has no %s %q", diag.Set(setting, name), e.Name, kinds[0], name)
	d, hint := e.main.values[name], suggest.Hint(name, names)
	switch {
	case d != nil && d.Keyword == syntax.Param:
		return diag.Errorf("%w; it is a parameter, so give its start with %v, or declare it as a const", missing, diag.Option("start"))
	case d != nil && d.Keyword == syntax.Const:
		return diag.Errorf("%w; it is a const, so use %v", missing, diag.Option("set"))
	case hint == "" && len(names) > 0:
		hint = " (it has: " + strings.Join(names, ", ") + ")"
	}
	return diag.Errorf("%w%s", missing, hint)
}

// valueOf returns what follows the "=" of a statement, or its override.
func (e *elaborator) valueOf(d *definition) syntax.Expr {
	if x, ok := e.overrides[d]; ok {
		return x
	}
	return d.Value
}

// enter notes that a definition is being elaborated, unless it already is.
func (e *elaborator) enter(at syntax.Span, d *definition) error {
	first := slices.Index(e.active, d)
	if first >= 0 {
		var names []string
		for _, step := range append(e.active[first:], d) {
			names = append(names, step.Name.Text)
		}
		return at.Errorf("%s is defined in terms of itself (%.200s): there is no recursion, and a name has one value", d.Name.Text, strings.Join(names, " uses "))
	}
	e.active = append(e.active, d)
	return nil
}

func (e *elaborator) leave() { e.active = e.active[:len(e.active)-1] }

// global returns the value of a definition, which is used at the given place.
func (e *elaborator) global(at syntax.Span, d *definition) (symbolic.Tensor, error) {
	r, done := e.results[d]
	if !done {
		if err := e.enter(at, d); err != nil {
			return none, err
		}
		r.reads = newReads()
		restore := e.noteIn(r.reads)
		r.value, r.err = e.compute(d)
		restore()
		e.results[d] = r
		e.leave()
	}
	e.reading.definitions[d] = true
	e.reading.depth = max(e.reading.depth, r.reads.depth+1)
	if r.err == nil && e.reading.depth > MaxDepth {
		return none, tooDeep(at)
	}
	return r.value, r.err
}

// name returns the value of a name in a formula. One of Inputs.NameConsts stays a variable, except in consts and types.
func (e *elaborator) name(x *syntax.Name, env env) (symbolic.Tensor, error) {
	d := e.value(env.unit, x.Text)
	if d == e.infinity() && env.mode == oneRow {
		return none, x.Errorf("inf is for the ends of an interval: to say where the density is 0, write a support, as in %s", syntax.Support.Example())
	}
	t, err := e.global(x.Span, d)
	if err != nil || env.mode > statistics || !slices.Contains(e.inputs.NameConsts, x.Text) || d != e.main.values[x.Text] {
		return t, err
	}
	return (&symbolic.Var{Name: x.Text, Shape: t.Shape(), NonNegative: t.Body.NonNegative}).Tensor(), nil
}

func (e *elaborator) compute(d *definition) (symbolic.Tensor, error) {
	x, overridden := e.overrides[d]
	table, isTable := e.tables[d]
	switch {
	case d.Keyword == syntax.Data || d.Keyword == syntax.Given:
		return e.variable(d)
	case d.Keyword == syntax.Param:
		return e.param(d)
	case isTable:
		return table, checkSize(d.Name.Span, table)
	case overridden:
		return e.constant(d, x, e.main)
	case d.Keyword == size:
		return e.size(d)
	case d.Keyword == syntax.Const:
		return e.constant(d, d.Value, d.unit)
	}
	return e.expr(d.Value, env{unit: d.unit})
}

func (e *elaborator) constant(d *definition, x syntax.Expr, u *unit) (symbolic.Tensor, error) {
	t, values, err := e.fixed(x, u, "the const "+d.Name.Text)
	if err != nil || t.Body.Sparse() { // numbers would hide the zeros of eye(d)
		return t, err
	}
	return symbolic.Constant(t.Shape(), values), nil
}

// blame returns the place in a statement at which it comes to depend on v.
func (e *elaborator) blame(d *definition, v *symbolic.Var) syntax.Span {
	place, found := d.Value.At(), false
	_ = walkStatement(d.Statement, func(x syntax.Expr, _ *binding) error {
		if name, ok := x.(*syntax.Name); ok && !found {
			value := e.results[e.value(d.unit, name.Text)].value
			if value.Body.Node != nil && value.Body.Uses(v) {
				place, found = name.Span, true
			}
		}
		return nil
	})
	return place
}
