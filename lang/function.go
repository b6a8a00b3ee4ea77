package lang

import (
	"fmt"
	"slices"
	"strings"

	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

// A Function is a function of the language that is written in Go. It is a plugin.
// Elementwise and RadialKernel make the common kinds.
type Function struct {
	Name, Doc string
	// Args are written as in a fn: "x", or "beta = 0.5" with a default, which may use
	// earlier arguments. A final "..." takes any number more. A function whose first
	// two are "u" and "v" is listed as a kernel.
	Args []string
	// Apply returns the formula for a call. An error is shown at the call.
	Apply func(c *Call) (symbolic.Tensor, error)

	// Reduces says that, given one argument, the function reduces all entries to one, and may
	// do so in parts, as sum does. It must then accept an empty vector, as from 1..0.
	Reduces bool
	// Adds says that it reduces them to their sum, so that entries of 0 may join them.
	Adds bool
	// Statistic says that the first argument is a formula of one row, to be summarised over the sample.
	Statistic bool
	// Skips, if set, reports that the argument after these will not be used, so that an index in it may be out of range.
	Skips func(earlier []symbolic.Tensor) bool
}

// About implements plugin.Plugin.
func (f Function) About() plugin.Info {
	return plugin.Info{Kind: kindOf(f.Args), Name: f.Name, Doc: f.Doc}
}

func kindOf(args []string) string {
	if len(args) >= 2 && args[0] == "u" && args[1] == "v" {
		return "kernel"
	}
	return "function"
}

// Elementwise returns the function that applies a primitive entry by entry.
// Its arguments are called x, or x1, x2 and so on.
func Elementwise(p *symbolic.Primitive, doc string) Function {
	args := []string{"x"}
	if p.Arity != 1 {
		args = make([]string, p.Arity)
		for k := range args {
			args[k] = fmt.Sprint("x", k+1)
		}
	}
	return Function{Name: p.Name, Doc: doc, Args: args, Apply: func(c *Call) (symbolic.Tensor, error) { return c.Zip(p.Of) }}
}

// RadialKernel returns the kernel name(u, v, scale), whose value is profile(|u - v|² / scale²).
// The scale may be a vector, and defaults to the median distance.
func RadialKernel(name, doc string, profile func(r2 symbolic.Expr) symbolic.Expr) Function {
	return Function{
		Name: name, Doc: doc, Args: []string{"u", "v", "scale = median_distance(u)"},
		Apply: func(c *Call) (symbolic.Tensor, error) {
			squares, err := c.Zip(func(a ...symbolic.Expr) symbolic.Expr {
				return symbolic.Pow(symbolic.Div(symbolic.Sub(a[0], a[1]), a[2]), 2)
			})
			if err != nil {
				return squares, err
			}
			return symbolic.Scalar(profile(squares.Sum())), nil
		},
	}
}

// An Entry documents a function, a kernel or a const of a registry.
type Entry struct {
	Kind      string `json:"kind"` // "function", "kernel" or "const"
	Name      string `json:"name"`
	Signature string `json:"signature"`
	Doc       string `json:"doc"`
	Import    string `json:"import,omitempty"` // the module to import, if it is not always in scope
}

// Catalogue lists the functions, kernels and consts that a registry has, in Go and
// in .msd. It leaves out any module that does not parse; importing that says why.
func Catalogue(registry *plugin.Registry) []Entry {
	var entries []Entry
	for _, f := range plugin.All[Function](registry) {
		entries = append(entries, Entry{kindOf(f.Args), f.Name, signature(f.Name, f.Args), f.Doc, ""})
	}
	for _, m := range plugin.All[Module](registry) {
		statements, _ := m.parse()
		for _, s := range statements {
			args := formalsOf(s)
			entry := Entry{kindOf(args), s.Name.Text, signature(s.Name.Text, args), s.Doc, m.Name}
			if m.Prelude {
				entry.Import = ""
			}
			if s.Keyword == syntax.Const {
				entry.Kind, entry.Signature = "const", entry.Name
			}
			if s.Keyword != syntax.Import {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Import, b.Import) })
	return entries
}

// formalsOf writes a fn's arguments as Function.Args does.
func formalsOf(s *syntax.Statement) []string {
	args := make([]string, len(s.Formals))
	for k, formal := range s.Formals {
		args[k] = formal.Name.Text
		if formal.Default != nil {
			args[k] += " = " + formal.DefaultText
		}
	}
	return args
}

func signature(name string, args []string) string { return name + "(" + strings.Join(args, ", ") + ")" }
