package explain

import (
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"

	"msd/diag"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Request says what to derive.
type Request struct {
	File      *lang.File
	Inputs    lang.Inputs // without Columns if there is no data
	Estimator objective.Estimator
	Statistic objective.Statistic
	Spelling  diag.Spelling // of the settings that notes name
}

// standIns are the primes that stand for sizes that are not known. Each attempt takes two rows.
var standIns = [][]int{{53, 79, 97}, {59, 83, 101}, {127, 163, 191}, {137, 167, 197}, {223, 269, 311}, {233, 277, 317}}

// Derive returns the formulas of the request. It leaves the choices of method and solver to the caller.
//
// Without data, a size such as d and any statistic of the sample are made up. The formulas are
// derived twice, from different inventions, and stand only if they come out the same.
func Derive(r Request) (*Derivation, error) {
	d := &Derivation{Model: r.File.Name, Declarations: declarations(r), Notes: []string{}, Warnings: []string{}}
	_, err := r.File.Elaborate(r.Inputs)
	if !errors.Is(err, lang.ErrNoData) {
		d.Steps, err = r.derive(r.Inputs, nil)
		return d, err
	}
	for attempt := range slices.Chunk(standIns, 2) {
		if r.operations(attempt[0]) != r.operations(attempt[1]) {
			break // a loop is written out or tabled, and would be slow to derive for nothing
		}
		first, err := r.invented(attempt[0])
		if err != nil {
			break
		}
		if second, err := r.invented(attempt[1]); err == nil && reflect.DeepEqual(first, second) {
			d.Steps = first
			return d, nil
		}
	}
	inputs, err := Example(r.File, r.Inputs)
	if err != nil {
		return nil, err
	}
	for _, name := range unknownSizes(r.File, r.Inputs) {
		note := diag.Errorf("The formulas could not be written for every %s, and are shown for %[1]s = %s; %v chooses another.", name, inputs.Set[name], diag.Option("set"))
		d.Notes = append(d.Notes, r.Spelling.Text(note))
	}
	if d.Steps, err = r.derive(inputs, nil); err != nil || inputs.Columns == nil {
		return d, err
	}
	inputs.Columns = Columns(r.File, inputs.Set, 0)
	if again, err := r.derive(inputs, nil); err == nil && reflect.DeepEqual(d.Steps, again) {
		return d, nil
	}
	inputs.Columns = nil // a const that cannot stay a name must ask for the data
	d.Steps, err = r.derive(inputs, nil)
	return d, err
}

func unknownSizes(file *lang.File, inputs lang.Inputs) []string {
	return slices.DeleteFunc(file.SizeNames(), func(name string) bool { return inputs.Set[name] != "" || inputs.Sizes[name] != 0 })
}

// Example returns inputs with which a file can be elaborated without data: small
// values for its sizes, and made-up columns if its consts need some.
func Example(file *lang.File, inputs lang.Inputs) (example lang.Inputs, err error) {
	for _, sizes := range [][]int{{3, 2, 4}, {7, 6, 8}, {13, 12, 14}, standIns[0], standIns[len(standIns)-1]} {
		var failure error
		example, failure = invent(file, inputs, sizes)
		if failure == nil {
			return example, nil
		}
		if err == nil {
			err = failure
		}
	}
	return example, err
}

// invent completes the inputs with the sizes, and with columns if need be.
func invent(file *lang.File, inputs lang.Inputs, sizes []int) (lang.Inputs, error) {
	set := map[string]string{}
	maps.Copy(set, inputs.Set)
	for k, name := range unknownSizes(file, inputs) {
		set[name] = strconv.Itoa(sizes[k%len(sizes)])
	}
	inputs.Set = set
	model, err := file.Elaborate(inputs)
	if err == nil {
		_, err = model.Kernel()
	}
	if !errors.Is(err, lang.ErrNoData) {
		return inputs, err
	}
	inputs.Columns = Columns(file, set, uint64(sizes[0]))
	if _, failure := file.Elaborate(inputs); failure != nil {
		return inputs, err
	}
	return inputs, nil
}

// Columns makes up a few rows for a file, all of whose sizes are known or set.
func Columns(file *lang.File, set map[string]string, seed uint64) map[string][][]float64 {
	variables, _ := file.Variables(set)
	random, rows := rand.New(rand.NewPCG(seed, 0)), 16
	for _, v := range variables {
		if v.Size <= 1000 { // enough for a covariance to be inverted, where that is cheap
			rows += min(2*v.Size, 1000)
		}
	}
	columns := map[string][][]float64{}
	for _, v := range variables {
		for range v.Size {
			column := make([]float64, rows)
			for row := range column {
				column[row] = 0.1 + 0.8*random.Float64()
			}
			columns[v.Name] = append(columns[v.Name], column)
		}
	}
	return columns
}

// operations counts the operands, and the positions in tables, in the model's formulas at the sizes, or returns 0 if it does not elaborate.
func (r Request) operations(sizes []int) (count int) {
	inputs, _ := invent(r.File, r.Inputs, sizes)
	model, err := r.File.Elaborate(inputs)
	if err != nil {
		return 0
	}
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Varies && !n.IsShift() }, formulas(model)...) {
		for _, arg := range n.Args {
			count++
			if k := slices.IndexFunc(arg.At, symbolic.Index.Gathers); k >= 0 {
				count += arg.At[k].Size
			}
		}
	}
	for _, n := range symbolic.Nodes(func(*symbolic.Node) bool { return true }, formulas(model)...) {
		if n.Op == symbolic.OpWhere && n.Args[0].Op == symbolic.OpConst { // a mask that stands for a loop's turns
			count += len(n.Args[0].Data)
		}
	}
	return count
}

func (r Request) invented(sizes []int) ([]Step, error) {
	inputs, err := invent(r.File, r.Inputs, sizes)
	if err != nil {
		return nil, err
	}
	return r.derive(inputs, unknownSizes(r.File, r.Inputs))
}

func (r Request) derive(inputs lang.Inputs, standIns []string) ([]Step, error) {
	inputs.NameScales, inputs.AsWritten = true, true
	model, err := withNamedConsts(r.File, inputs)
	if err != nil {
		return nil, err
	}
	scope := Scope(r.File, model, inputs)
	if r.Inputs.Columns == nil && inputs.Columns != nil { // the consts' values are made up
		scope.Values = scope.Values[len(model.Consts):]
	}
	for k, size := range scope.Sizes {
		scope.Sizes[k].StandIn = slices.Contains(standIns, size.Name)
	}
	return derive(model, scope, r)
}

// maxNamedConsts bounds the work of withNamedConsts, which elaborates the model once for each.
const maxNamedConsts = 16

// withNamedConsts elaborates the model with its consts as symbols. It leaves as numbers those
// that must be, such as sizes, and exponents, for x^2 has derivatives where exp(c log x) has none.
func withNamedConsts(file *lang.File, inputs lang.Inputs) (*lang.Model, error) {
	model, err := file.Elaborate(inputs)
	if err != nil {
		return nil, err
	}
	for _, c := range model.Consts[:min(len(model.Consts), maxNamedConsts)] {
		trial := inputs
		trial.NameConsts = append(slices.Clip(inputs.NameConsts), c.Name)
		if named, err := file.Elaborate(trial); err == nil && exponentials(named) <= exponentials(model) {
			model, inputs = named, trial
		}
	}
	return model, nil
}

// formulas returns logp, and the diffusion and kernel that the file writes.
func formulas(model *lang.Model) []symbolic.Expr {
	roots := []symbolic.Expr{model.LogP}
	if model.Diffusion != nil {
		roots = append(roots, model.Diffusion.Body)
	}
	if model.HasKernel {
		if kernel, err := model.Kernel(); err == nil {
			roots = append(roots, kernel.Value.Body)
		}
	}
	return roots
}

// exponentials counts the calls of exp in the model's formulas of the data.
func exponentials(model *lang.Model) (count int) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Varies }, formulas(model)...) {
		if n.Op == symbolic.OpCall && n.Primitive.Name == "exp" {
			count++
		}
	}
	return count
}
