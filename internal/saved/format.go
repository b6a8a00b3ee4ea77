// Package saved defines the file that holds a fit, and reads and writes it.
//
// The types here are the format, and no other type's fields or tags bear on it. Every release reads
// every earlier version, so a key may be added, but never renamed, removed or given another meaning.
package saved

import (
	"cmp"
	"math"

	"msd/internal/value"
	"msd/lang"
	"msd/runtime/objective"
)

// Format is the version that this release writes.
const Format = 1

// A Fit is the whole file. Package msd says what its fields mean.
type Fit struct {
	Format      int           `json:"format"`
	Method      string        `json:"method"`
	Reason      string        `json:"reason,omitempty"`
	Note        string        `json:"note,omitempty"`
	Solver      string        `json:"solver"`
	N           int           `json:"n"`
	Converged   bool          `json:"converged"`
	Failure     string        `json:"failure,omitempty"`
	Objective   value.Real    `json:"objective"`
	Estimate    value.Values  `json:"estimate"`
	Selected    value.Values  `json:"selected,omitempty"`
	Debiased    value.Values  `json:"debiased,omitempty"`
	StdErr      value.Values  `json:"stderr"`
	Interval    value.Values  `json:"interval"`
	Z           value.Values  `json:"z,omitempty"`
	PValue      value.Values  `json:"p_value,omitempty"`
	Level       float64       `json:"level,omitempty"`
	Lags        int           `json:"lags,omitempty"`
	Covariance  value.Value   `json:"covariance"`
	Labels      []string      `json:"labels,omitempty"`
	Names       lang.Names    `json:"axes,omitempty"`
	Discounted  []string      `json:"discounted,omitempty"`
	Path        *Path         `json:"path,omitempty"`
	Training    *Training     `json:"training,omitempty"`
	Reports     []Quantity    `json:"reports,omitempty"`
	Hypotheses  []Hypothesis  `json:"hypotheses,omitempty"`
	Warnings    []string      `json:"warnings"`
	Evaluations int           `json:"evaluations"`
	Parameters  []Declaration `json:"parameters"`
	Model       Source        `json:"model"`
	Imports     []Source      `json:"imports,omitempty"`
	Consts      value.Values  `json:"consts,omitempty"`
	Data        Data          `json:"data"`
	Reading     Reading       `json:"reading"`
	Settings    Settings      `json:"settings"`
	Version     string        `json:"version"`
}

// A Training says how a model was trained.
type Training struct {
	HeldOut  value.Real `json:"held_out_objective"`
	HeldRows int        `json:"held_out_rows"`
	Steps    int        `json:"steps"`
	Batch    int        `json:"batch"`
}

// A Path is a series of penalised fits.
type Path struct {
	Const     string  `json:"const"`
	Criterion string  `json:"criterion"`
	Chosen    float64 `json:"chosen"`
	Steps     []Step  `json:"steps"`
}

// A Step is one fit of a Path.
type Step struct {
	Value     float64      `json:"value"`
	Objective value.Real   `json:"objective"`
	NonZero   int          `json:"nonzero"`
	Score     value.Real   `json:"score"`
	Failure   string       `json:"failure,omitempty"`
	Estimate  value.Values `json:"estimate,omitempty"`
}

// A Quantity is an estimated parameter or report. All but its Name and Estimate may be empty.
type Quantity struct {
	Name     string      `json:"name"`
	Estimate value.Value `json:"estimate"`
	StdErr   value.Value `json:"stderr"`
	Interval value.Value `json:"interval"`
	Z        value.Value `json:"z,omitzero"`
	PValue   value.Value `json:"p_value,omitzero"`
	Debiased value.Value `json:"debiased,omitzero"`
	Selected value.Value `json:"selected,omitzero"`
}

// Centre returns the value that the errors and tests are of: the debiased one if there is one, and else the estimate.
func (q Quantity) Centre() value.Value {
	if q.Debiased.Data != nil {
		return q.Debiased
	}
	return q.Estimate
}

// A Hypothesis is a Wald test.
type Hypothesis struct {
	Name      string     `json:"name"`
	Statistic value.Real `json:"statistic"`
	DF        int        `json:"df"`
	PValue    value.Real `json:"p_value"`
}

// A Declaration is a parameter's name and type.
type Declaration struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// A Source is the text of a file.
type Source struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Data says which rows and columns were used.
type Data struct {
	Files           []string  `json:"files,omitempty"`
	Variables       []Binding `json:"variables"`
	Where           string    `json:"where,omitempty"`
	Weights         string    `json:"weights,omitempty"`
	SamplingWeights string    `json:"sampling_weights,omitempty"`
	EffectiveRows   float64   `json:"effective_rows,omitempty"`
	Cluster         string    `json:"cluster,omitempty"`
	Clusters        int       `json:"clusters,omitempty"`
	Rows            int       `json:"rows"`
	Skipped         Skipped   `json:"skipped"`
	Notes           []string  `json:"notes,omitempty"`
}

// A Binding lists the columns or formulas that a variable took.
type Binding struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Shape   []int    `json:"shape,omitempty"`
}

// Skipped counts the rows that were not used.
type Skipped struct {
	Blank      int `json:"blank"`
	Comment    int `json:"comment"`
	Filtered   int `json:"filtered"`
	Missing    int `json:"missing"`
	ZeroWeight int `json:"zero_weight"`
	NoLag      int `json:"no_lag,omitempty"`
}

// Reading is what the user asked of the data.
type Reading struct {
	Bind            map[string]string `json:"bind,omitempty"`
	Where           string            `json:"where,omitempty"`
	Weights         string            `json:"weights,omitempty"`
	SamplingWeights string            `json:"sampling_weights,omitempty"`
	Cluster         string            `json:"cluster,omitempty"`
	DropMissing     bool              `json:"drop_missing,omitempty"`
	Sheet           string            `json:"sheet,omitempty"`
	Separator       string            `json:"separator,omitempty"`
	Decimal         string            `json:"decimal,omitempty"`
	Header          string            `json:"header,omitempty"`
	Skip            int               `json:"skip,omitempty"`
	SkipLast        int               `json:"skip_last,omitempty"`
	Comments        string            `json:"comments,omitempty"`
	KeepSummaries   bool              `json:"keep_summaries,omitempty"`
}

// Settings are the options of the fit.
type Settings struct {
	Method       string              `json:"method,omitempty"`
	Robust       bool                `json:"robust,omitempty"`
	Statistic    string              `json:"statistic,omitempty"`
	Set          map[string]string   `json:"set,omitempty"`
	Start        map[string]string   `json:"start,omitempty"`
	StartAt      value.Values        `json:"start_at,omitempty"`
	KernelScales []float64           `json:"kernel_scales,omitempty"`
	Levels       map[string][]string `json:"levels,omitempty"`
	Optimizer    string              `json:"optimizer,omitempty"`
	Batch        int                 `json:"batch,omitempty"`
	Step         float64             `json:"step,omitempty"`
	Seed         uint64              `json:"seed"`
	Path         string              `json:"path,omitempty"`
	Select       string              `json:"select,omitempty"`
	Stability    bool                `json:"stability,omitempty"`
	Debias       bool                `json:"debias,omitempty"`
	Stream       string              `json:"stream,omitempty"`
	StdErr       string              `json:"stderr,omitempty"`
	Lags         string              `json:"lags,omitempty"`
	Level        float64             `json:"level,omitempty"`
	NoChecks     bool                `json:"no_checks,omitempty"`
}

// Symmetric reports whether the parameter is a symmetric matrix, by the names that the format gives those.
func (d Declaration) Symmetric() bool { return d.Type == "symmetric" || d.Type == "spd" }

// Omits reports whether an entry, counted row by row, of a value with the given shape is settled by the type.
func (d Declaration) Omits(shape []int, entry int) bool {
	if len(shape) < 2 {
		return false
	}
	size := shape[len(shape)-1]
	row, column := entry/size%size, entry%size
	switch d.Type {
	case "symmetric", "spd", "lower", "cholesky":
		return column > row
	case "upper":
		return column < row
	case "skew":
		return column >= row
	}
	return false
}

// Parameter returns the estimate of the named parameter, with its errors.
func (f *Fit) Parameter(name string) Quantity {
	return Quantity{name, f.Estimate.Of(name), f.StdErr.Of(name), f.Interval.Of(name), f.Z.Of(name), f.PValue.Of(name), f.Debiased.Of(name), f.Selected.Of(name)}
}

// An Entry is one estimated number. All but its Estimate are NaN if it has none.
type Entry struct{ Estimate, StdErr, Low, High, Z, PValue, Debiased, Selected float64 }

// Entry returns the quantity's k-th entry, row by row.
func (q Quantity) Entry(k int) Entry {
	at := func(v value.Value, k int) float64 {
		if k >= len(v.Data) {
			return math.NaN()
		}
		return v.Data[k]
	}
	return Entry{q.Estimate.Data[k], at(q.StdErr, k), at(q.Interval, 2*k), at(q.Interval, 2*k+1), at(q.Z, k), at(q.PValue, k), at(q.Debiased, k), at(q.Selected, k)}
}

// IntervalLevel returns the level of the intervals, which a file may leave out if it is 0.95.
func (f *Fit) IntervalLevel() float64 { return cmp.Or(f.Level, 0.95) }

// Entries returns the estimate in the order of θ.
func (f *Fit) Entries(layout *objective.Layout) []Entry {
	entries := make([]Entry, layout.Size())
	for k, v := range layout.Vars {
		parameter := f.Parameter(v.Name)
		for entry, position := range layout.Entries(k) {
			entries[position] = parameter.Entry(entry)
		}
	}
	return entries
}
