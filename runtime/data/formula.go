package data

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/expr-lang/expr/vm"
	"golang.org/x/text/unicode/norm"

	"msd/diag"
	"msd/internal/expression"
	"msd/internal/float"
	"msd/runtime/data/table"
)

const (
	maxFormulaBytes = 1 << 16
	maxFormulaItems = 10_000 // that ranges such as 1..9 may create for one row
)

var dialect = sync.OnceValue(func() expression.Dialect { return expression.Dialect{Functions: expression.Mathematics()} })

// A formula is a compiled expression over the columns of one table.
type formula struct {
	setting  diag.Setting // where it came from
	text     string
	program  *vm.Program
	inputs   []input
	literals []string // the texts in quotes
	numeric  bool     // whether it reads a column of numbers as text
	bare     bool     // whether it is a column of labels by itself
}

// A resultKind is what a formula must give.
type resultKind int

const (
	aNumber resultKind = iota // or a truth value, which counts as 1 or 0
	aTest
	aLabel // a number, a truth value or text
)

// An input is a column that a formula reads.
type input struct {
	key          string // its name in the program
	column, want int
	kind         table.Kind
	bits         int
	lag          int // how many rows earlier it is read
}

// compile checks a formula against a table.
func compile(index *index, setting diag.Setting, text string, result resultKind) (*formula, error) {
	f := &formula{setting: setting, text: strings.TrimSpace(text)}
	if err := f.compile(index, result); err != nil {
		return nil, diag.Errorf("%v: %w", setting, err)
	}
	return f, nil
}

func (f *formula) compile(index *index, result resultKind) error {
	source, err := translate(f.text, index)
	if err != nil {
		return err
	}
	tree, err := dialect().Parse(source)
	if err != nil {
		return err
	}
	if err := f.resolve(tree, index); err != nil {
		return err
	}
	examples := map[string]any{}
	for _, in := range f.inputs {
		examples[in.key] = in.zero()
	}
	program, kind, err := tree.Compile(examples)
	f.program = program
	switch {
	case err != nil:
		return err
	case kind == reflect.Bool, kind == reflect.Interface && result != aTest, kind == reflect.String && result == aLabel:
	case result == aTest:
		return fmt.Errorf("%s is not a test; write one such as 'year > 2010'", f.text)
	case kind != reflect.Float64 && kind != reflect.Int:
		return fmt.Errorf("%s does not give a number", f.text)
	}
	return nil
}

func (in input) zero() any {
	switch in.kind {
	case table.Text:
		return ""
	case table.Boolean:
		return false
	default:
		return 0.0
	}
}

// translate turns odd names of columns into $env["odd name"], and refuses expr's variables and pipes.
func translate(text string, index *index) (string, error) {
	if len(text) > maxFormulaBytes {
		return "", fmt.Errorf("the expression is past the limit of %d bytes", maxFormulaBytes)
	}
	parts := index.quoteNames(expression.Tokens(norm.NFC.String(text)))
	for i, token := range parts {
		switch {
		case token == "|":
			return "", errors.New("write || in place of |")
		case token == "let":
			return "", errors.New("let is not available; write one expression")
		case token == "=":
			return "", errors.New("write == to compare")
		case len(token) > 1 && token[0] == '`':
			parts[i] = "$env[" + strconv.Quote(strings.Trim(token, "`")) + "]"
		}
	}
	return strings.Join(parts, ""), nil
}

// listItems splits "[a, f(b, c)]" into its items. Anything else is one item.
func listItems(text string) []string {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return []string{text}
	}
	items, depth := []string{""}, 0
	for _, token := range expression.Tokens(text[1 : len(text)-1]) {
		switch token {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		switch {
		case depth < 0:
			return []string{text}
		case depth == 0 && token == ",":
			items = append(items, "")
		default:
			items[len(items)-1] += token
		}
	}
	return items
}

func isLiteral(text string) bool {
	v, err := strconv.ParseFloat(text, 64)
	return err == nil && float.Finite(v)
}

// A machine runs formulas on one goroutine.
type machine struct {
	vm  vm.VM
	env map[string]any
}

func (m *machine) run(f *formula, b *table.Block, row int) (any, error) {
	if m.env == nil {
		m.env, m.vm.MemoryBudget = map[string]any{}, maxFormulaItems
	}
	for _, in := range f.inputs {
		switch in.kind {
		case table.Text:
			m.env[in.key] = norm.NFC.String(b.Texts[in.want][row])
		case table.Boolean:
			m.env[in.key] = b.Numbers[in.want][row] != 0
		default:
			m.env[in.key] = float.Decimal(b.Numbers[in.want][row], in.bits)
		}
	}
	return m.vm.Run(f.program, m.env)
}
