package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"msd"
	"msd/cmd/internal/flags"
	"msd/internal/saved"
)

// assignments are the values of a flag such as --set, which may be repeated or hold several: a=1, b=[2, 3].
type assignments map[string]string

// Decode implements kong.MapperValue.
func (a *assignments) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("name=value", &text); err != nil {
		return err
	}
	return a.add(text, ctx.Value.Tag.PlaceHolder)
}

func (a *assignments) add(text, form string) error {
	if *a == nil {
		*a = assignments{}
	}
	name := ""
	for _, item := range splitList(text) {
		left, right, assigns := strings.Cut(item, "=")
		switch {
		case assigns:
			name = strings.TrimSpace(left)
			(*a)[name] = strings.TrimSpace(right)
		case name == "":
			return fmt.Errorf("%q needs a name: write %s", text, form)
		default:
			return fmt.Errorf("put a list in brackets, as in '%s=[%s,%s]'", name, (*a)[name], item)
		}
	}
	return nil
}

// starts are the values of --start: assignments, or VALUES as for --at.
type starts struct {
	expressions assignments
	values      msd.Values
}

// Decode implements kong.MapperValue.
func (s *starts) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("name=value", &text); err != nil {
		return err
	}
	if strings.Contains(text, "=") && !strings.EqualFold(filepath.Ext(text), ".json") {
		return s.expressions.add(text, "a=EXPR")
	}
	values, _, err := saved.ReadValues("start", text)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no file %q: give a saved fit, a JSON object of values, or a=EXPR", text)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(flags.Spelling.Text(err), "--start ")) // The parser names the flag.
	}
	if s.values == nil {
		s.values = msd.Values{}
	}
	maps.Copy(s.values, values)
	return nil
}

// splitList cuts text at the commas outside brackets and quotes.
func splitList(text string) (items []string) {
	start, depth, quote := 0, 0, rune(0)
	for at, r := range text {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case strings.ContainsRune("\"'`", r):
			quote = r
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth--
		case r == ',' && depth == 0:
			items, start = append(items, text[start:at]), at+1
		}
	}
	return append(items, text[start:])
}

// A condition is the value of --where. If the flag is repeated, all must hold.
type condition string

// Decode implements kong.MapperValue.
func (c *condition) Decode(ctx *kong.DecodeContext) error {
	var text string
	err := ctx.Scan.PopValueInto("test", &text)
	if *c != "" {
		text = fmt.Sprintf("(%s) && (%s)", *c, text)
	}
	*c = condition(text)
	return err
}
