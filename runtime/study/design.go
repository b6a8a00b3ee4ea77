// Package study runs simulation studies: seeded replicates of generating data and fitting it by
// several methods, at every combination of some swept settings.
//
// A replicate's random numbers depend on the seed and its number alone. So all methods see the same
// data, settings differ by as little noise as they can, and the number of threads changes nothing.
package study

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/value"
	"msd/runtime/study/formula"
)

// Limits on a study's size.
const (
	MaxSettings  = 10_000
	MaxEstimates = 50_000_000 // over all settings, methods, replicates and parameters
)

// A Design says what to simulate. Its strings are expr-lang expressions.
type Design struct {
	Replicates int      `json:"replicates"`
	Methods    []string `json:"methods,omitempty"` // by default, the one that a fit would use
	Rows       string   `json:"n"`                 // the size of each sample, or several to sweep

	// Sweep holds "name=list". A name is a const, a parameter (its true value), n, fraction, batch, step, or one that the other formulas read.
	Sweep []string `json:"sweep,omitempty"`
	// Truth holds "parameter=formula".
	Truth []string `json:"truth,omitempty"`

	// Generate holds "variable=formula", or just a formula for the data. Without one the data is drawn from the model.
	Generate []string `json:"generate,omitempty"`
	// Contaminate holds the same, for a share Fraction of the rows, which are chosen at random.
	Contaminate []string `json:"contaminate,omitempty"`
	Fraction    string   `json:"fraction,omitempty"`
}

// settings returns one for each combination of the swept values.
func (d Design) settings(request fit.Request, truth value.Values) (settings []*setting, err error) {
	variables, err := request.File.Variables(request.Options.Set)
	if err != nil {
		return nil, err
	}
	p, err := d.compile(variables[0].Name)
	if err != nil {
		return nil, err
	}
	grid, err := p.grid()
	if err != nil {
		return nil, err
	}
	estimates := 0
	for _, values := range grid {
		s, err := newSetting(request, truth, p, values)
		if err != nil {
			return nil, err
		}
		const overhead = 3 // an Outcome takes the room of this many more estimates
		estimates += (len(s.targets) + overhead) * max(len(d.Methods), 1) * d.Replicates
		if estimates > MaxEstimates {
			return nil, fmt.Errorf("the study is past the limit of %d estimates: give fewer replicates, settings or methods", MaxEstimates)
		}
		settings = append(settings, s)
	}
	return settings, nil
}

// An assignment gives a name the value of a formula.
type assignment struct {
	name   string
	origin diag.Setting // as the user wrote it
	*formula.Formula
}

var assignmentPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^\s*([\pL_][\pL\pM\pN_]*)\s*=([^=].*|)$`) })

// IsAssignment reports whether text has the form "name=formula".
func IsAssignment(text string) bool { return assignmentPattern().MatchString(text) }

// assignments compiles a setting's values. One without a name is for the variable implied, if there is one.
func assignments(setting string, texts []string, implied string, random bool) (list []assignment, err error) {
	for _, text := range split(texts) {
		a, source := assignment{name: implied, origin: diag.Set(setting, text)}, text
		match := assignmentPattern().FindStringSubmatch(text)
		if match != nil {
			a.name, source = match[1], match[2]
		}
		switch {
		case a.name == "":
			return nil, diag.Errorf("%v: write name=value, as in %v or %v", a.origin, diag.Set("sweep", "n=[100, 400]"), diag.Set("truth", "mu=0"))
		case assigns(list, a.name):
			return nil, diag.Errorf("%v: %s is given twice: remove one", a.origin, a.name)
		case setting == "sweep" && isBareList(source):
			source = "[" + source + "]"
		}
		if a.Formula, err = formula.Compile(a.origin, source, random); err != nil {
			return nil, err
		}
		list = append(list, a)
	}
	return list, nil
}

// split cuts each "a=1, b=2" in two. No formula has a comma before a name and one equals sign.
func split(texts []string) (parts []string) {
	for _, text := range texts {
		for k, piece := range strings.Split(text, ",") {
			if k == 0 || IsAssignment(piece) {
				parts = append(parts, piece)
			} else {
				parts[len(parts)-1] += "," + piece
			}
		}
	}
	return parts
}

// isBareList reports whether text is a list without its brackets, such as "100, 400".
func isBareList(text string) bool {
	return strings.Contains(text, ",") && !strings.ContainsAny(text, "[(")
}

func assigns(list []assignment, name string) bool {
	return slices.ContainsFunc(list, func(a assignment) bool { return a.name == name })
}

// A plan is a compiled Design.
type plan struct {
	sweep, truth, generate, contaminate []assignment
	rows, fraction                      *formula.Formula // nil if not given
}

func (d Design) compile(dataName string) (*plan, error) {
	if d.Replicates < 1 || d.Replicates > MaxEstimates {
		return nil, diag.Errorf("%v must be from 1 to %d, not %d", diag.Option("replicates"), MaxEstimates, d.Replicates)
	}
	if isBareList(d.Rows) {
		d.Sweep, d.Rows = append(slices.Clone(d.Sweep), "n="+d.Rows), ""
	}
	p := &plan{}
	var errs [6]error
	p.sweep, errs[0] = assignments("sweep", d.Sweep, "", false)
	p.truth, errs[1] = assignments("truth", d.Truth, "", false)
	p.generate, errs[2] = assignments("generate", d.Generate, dataName, true)
	p.contaminate, errs[3] = assignments("contaminate", d.Contaminate, dataName, true)
	if d.Rows != "" {
		p.rows, errs[4] = formula.Compile(diag.Option("rows"), d.Rows, false)
	}
	if d.Fraction != "" {
		p.fraction, errs[5] = formula.Compile(diag.Option("fraction"), d.Fraction, false)
	}
	return p, cmp.Or(errs[:]...)
}

// reads reports whether any formula reads the name.
func (p *plan) reads(name string) bool {
	all := []*formula.Formula{p.rows, p.fraction}
	for _, a := range slices.Concat(p.truth, p.generate, p.contaminate) {
		all = append(all, a.Formula)
	}
	return slices.ContainsFunc(all, func(f *formula.Formula) bool { return f != nil && slices.Contains(f.Names, name) })
}

// grid returns every combination of the swept values. The last sweep varies fastest.
func (p *plan) grid() ([][]float64, error) {
	grid := [][]float64{nil}
	for _, sweep := range p.sweep {
		values, err := formula.NewScope().Run(sweep.Formula)
		switch {
		case err != nil:
			return nil, err
		case len(values.Shape) > 1 || len(values.Data) == 0:
			return nil, diag.Errorf("%v: give a list of numbers, such as [1, 2, 5], 0..4 or seq(0, 1, 0.25)", sweep.origin)
		case len(grid)*len(values.Data) > MaxSettings:
			return nil, diag.Errorf("%v: the sweeps make more than %d settings: give fewer values", sweep.origin, MaxSettings)
		}
		var longer [][]float64
		for _, before := range grid {
			for _, x := range values.Data {
				longer = append(longer, append(slices.Clone(before), x))
			}
		}
		grid = longer
	}
	return grid, nil
}
