package saved

// A fit's values mean something only in the model that was fitted. Its text is saved, so it can be elaborated
// beside the model at hand, with the same consts and on the same made-up rows, and the two compared. Comments,
// names and the order of statements have vanished by then. Formulas that still differ are compared by value.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"msd/codegen"
	"msd/diag"
	"msd/lang"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

// A Match is what a fit brings to a model in which its values mean the same.
type Match struct {
	// Set gives the model's consts the values that they had in the fit.
	Set map[string]string
	// SameMethod says that the model has the fit's diffusion and kernel, and names no other method.
	SameMethod bool
	// Changes are the ways in which the models differ, or may.
	Changes []string
}

// Match compares the fit's model with a file that has the given text, and refuses one in which the
// estimate would give another density. The user's own overrides of consts hold for both.
func (f *Fit) Match(registry *plugin.Registry, file *lang.File, text string, own map[string]string) (Match, error) {
	consts := map[string]string{}
	for name, v := range f.Consts {
		consts[name] = string(v.AppendJSON(nil))
	}
	imports := Imported(f.Imports)
	match := Match{Set: settable(file, f.Settings.Set, consts), SameMethod: true}
	sameText := func(a, b lang.Import) bool { return a.Text == b.Text }
	if f.Model.Text == "" || f.Model.Text == text && slices.EqualFunc(imports, file.Imports, sameText) {
		return match, nil
	}
	fitted, err := lang.ParseWith(registry, nil, f.Model.Name, []byte(f.Model.Text), imports...)
	var before, now *lang.Model
	if err == nil {
		match.Set = settable(file, f.Settings.Set, f.carry(consts, fitted, file))
		before, now, err = f.draft(fitted, settable(fitted, f.Settings.Set, consts, own), file, settable(file, match.Set, own))
	}
	if err != nil {
		match.Changes = []string{"its model has another text, and could not be compared with this one"}
		return match, nil
	}
	if reason := f.otherDensity(before, now); reason != "" {
		return match, fmt.Errorf("this is a fit of another model, %s: %s. Fit this model, or give the values that you want as a JSON object", f.Model.Name, reason)
	}
	match.SameMethod, match.Changes = f.changes(before, now)
	return match, nil
}

// Imported returns the saved texts of imports, for lang.ParseWith.
func Imported(sources []Source) (files []lang.Import) {
	for _, file := range sources {
		files = append(files, lang.Import{Path: file.Name, Text: file.Text})
	}
	return files
}

// settable merges overrides, of which later ones win, and keeps those of the file's consts and sizes.
func settable(file *lang.File, overrides ...map[string]string) map[string]string {
	set := map[string]string{}
	for _, more := range overrides {
		maps.Copy(set, more)
	}
	maps.DeleteFunc(set, func(name, _ string) bool { return !file.Settable(name) })
	return set
}

// carry gives the saved statistics of the sample to the consts of the file that compute the same, whatever their names.
func (f *Fit) carry(consts map[string]string, fitted, file *lang.File) map[string]string {
	before, carried := f.statistics(fitted), map[string]string{}
	for name, value := range f.statistics(file) {
		for _, old := range slices.Sorted(maps.Keys(consts)) {
			open := name == old || value != nil && carried[name] == ""
			if open && slices.EqualFunc(before[old], value, near) {
				carried[name] = consts[old]
			}
		}
	}
	return carried
}

// statistics returns the consts that need the data, with their values on made-up rows, or nil where those give none.
func (f *Fit) statistics(file *lang.File) symbolic.Values {
	set, values := settable(file, f.Settings.Set), symbolic.Values{}
	without, with := lang.Inputs{Set: set, Sizes: file.SizesFrom(f.Estimate.Shapes(), set)}, f.madeUp(file, set)
	for _, s := range file.Statements {
		if s.Keyword != syntax.Const {
			continue
		}
		if _, err := file.Evaluate(without, &s.Name); !errors.Is(err, lang.ErrNoData) {
			continue
		}
		values[s.Name.Text] = nil
		if t, err := file.Evaluate(with, &s.Name); err == nil {
			values[s.Name.Text] = symbolic.Evaluate(t, nil)
		}
	}
	return values
}

// madeUp returns inputs with rows between 0 and 1, in as many columns as the fit had.
func (f *Fit) madeUp(file *lang.File, set map[string]string) lang.Inputs {
	const rows = 21
	inputs := lang.Inputs{Set: set, Columns: map[string][][]float64{}, Shapes: map[string][]int{}}
	variables, _ := file.Variables(set) // A file without any has no model either.
	for k, v := range variables {
		place := slices.IndexFunc(f.Data.Variables, func(b Binding) bool { return k == 0 || b.Name == v.Name })
		size := 1
		if place >= 0 {
			size = len(f.Data.Variables[place].Columns)
			inputs.Shapes[v.Name] = f.Data.Variables[place].Shape
		}
		random, columns := rand.New(rand.NewPCG(uint64(place), 0)), codegen.NewColumns(cmp.Or(v.Size, size), rows)
		for _, column := range columns {
			for row := range column {
				column[row] = random.Float64()
			}
		}
		inputs.Columns[v.Name] = columns
	}
	return inputs
}

// draft elaborates both files on made-up rows, or on none if those do not suit them, as when a start must be near the data.
func (f *Fit) draft(fitted *lang.File, fittedSet map[string]string, file *lang.File, set map[string]string) (before, now *lang.Model, err error) {
	before, errBefore := fitted.Draft(f.madeUp(fitted, fittedSet))
	now, errNow := file.Draft(f.madeUp(file, set))
	if errBefore != nil || errNow != nil {
		shapes := f.Estimate.Shapes()
		before, errBefore = fitted.Draft(lang.Inputs{Set: fittedSet, Sizes: fitted.SizesFrom(shapes, fittedSet)})
		now, errNow = file.Draft(lang.Inputs{Set: set, Sizes: file.SizesFrom(shapes, set)})
	}
	if errBefore == nil && (before.Data.Var == nil || before.LogP.Node == nil) {
		errBefore = lang.ErrNoData
	}
	return before, now, errors.Join(errBefore, errNow)
}

// otherDensity says why the estimate gives another density in the second model, if it does.
func (f *Fit) otherDensity(before, now *lang.Model) string {
	if now.Data.Var == nil || now.LogP.Node == nil {
		return "this one has no logp, or needs other statistics of the data"
	}
	if a, b := describe(before.Data), describe(now.Data); a != b {
		return fmt.Sprintf("its data is %s, and here it is %s", a, b)
	}
	if a, b := parameters(before), parameters(now); !slices.Equal(a, b) {
		return fmt.Sprintf("it has %v, and this one %v", diag.List("and", a), diag.List("and", b))
	}
	c := f.compare(before, now)
	switch {
	case !c.same(before.Support, now.Support):
		return "it has another formula for the support"
	case !c.sameDensity():
		return "its logp gives another density at the same values"
	}
	return ""
}

func describe(v lang.Variable) string { return v.Space.Name + sizes(v.Declared) }

func parameters(model *lang.Model) (all []string) {
	for _, p := range model.Declared {
		all = append(all, p.Name+sizes(p.Shape))
	}
	slices.Sort(all)
	return all
}

// sizes writes a shape as a type does.
func sizes(shape []int) string {
	if len(shape) == 0 {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprint(shape), " ", ", ")
}

// changes lists the differences between two models that have the same density.
func (f *Fit) changes(before, now *lang.Model) (sameMethod bool, changes []string) {
	c := f.compare(before, now)
	for _, p := range before.Declared {
		other := now.Declared[slices.IndexFunc(now.Declared, func(q lang.Param) bool { return q.Name == p.Name })]
		if other.Type.Name != p.Type.Name {
			changes = append(changes, fmt.Sprintf("%s was %s in its model, and is %s in this one", p.Name, p.Type.Name, other.Type.Name))
		}
	}
	if !c.same(penalty(before), penalty(now)) {
		changes = append(changes, "its model had another penalty")
	}
	var parts []string
	if !c.same(before.Diffusion, now.Diffusion) {
		parts = append(parts, "diffusion")
	}
	if !c.sameKernel() {
		parts = append(parts, "kernel")
	}
	if now.Method != before.Method && now.Method != f.Method {
		parts = append(parts, "method")
	}
	if parts != nil {
		changes = append(changes, fmt.Sprintf("its model had another %v, so it does not bring its method, %s", diag.List("and", parts), f.Method))
	}
	return parts == nil, changes
}

func penalty(model *lang.Model) *symbolic.Tensor {
	if model.Penalty == nil {
		return nil
	}
	return new(symbolic.Scalar(*model.Penalty))
}
