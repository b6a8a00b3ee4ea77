package msd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"msd/internal/suggest"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/objective"
	"msd/symbolic"
)

// maxJSON is the most bytes of a saved fit: enough for the largest covariance.
const maxJSON = 1 << 30

// At reads values of the parameters: a JSON object such as {"mu": 1}, or the path of a
// file that holds one or a saved fit. From a saved fit it also fills in the options that
// were left empty, so that the values mean what they meant in that fit.
func (m *Model) At(text string, options Options) (Values, Options, error) {
	source, name := io.Reader(strings.NewReader(text)), "--at"
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		file, err := os.Open(text)
		if err != nil {
			return nil, options, fmt.Errorf(`--at takes a JSON object such as '{"mu": 1}', or the path of a saved fit: %w`, err)
		}
		defer func() { _ = file.Close() }() // It was only read.
		source, name = file, text
	}
	var fields map[string]json.RawMessage
	content, err := readJSON(source)
	if err == nil {
		err = json.Unmarshal(content, &fields)
	}
	if err != nil {
		return nil, options, fmt.Errorf(`%s is not a JSON object such as {"mu": 1, "b": [0, 2]}, with names in double quotes: %w`, name, err)
	}
	if estimate := fields["estimate"]; len(estimate) > 0 && estimate[0] == '{' {
		fit, err := ReadFit(content)
		if err != nil {
			return nil, options, fmt.Errorf("%s: %w", name, err)
		}
		return fit.Estimate, m.Replay(fit, options), nil
	}
	values := Values{}
	for _, param := range slices.Sorted(maps.Keys(fields)) {
		var value Value
		if err := json.Unmarshal(fields[param], &value); err != nil {
			return nil, options, fmt.Errorf("%s: %s: %w", name, param, err)
		}
		values[param] = value
	}
	return values, options, nil
}

// readJSON reads one value in UTF-8, or in the UTF-16 that PowerShell redirects to, and stops at the first fault.
func readJSON(r io.Reader) (content json.RawMessage, err error) {
	decoder := json.NewDecoder(transform.NewReader(io.LimitReader(r, maxJSON), unicode.BOMOverride(transform.Nop)))
	switch err := decoder.Decode(&content); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("it is empty, cut short or past the limit of %d GiB", maxJSON>>30)
	case err != nil:
		return nil, err
	case decoder.More():
		return nil, errors.New("more text follows the first value")
	}
	return content, nil
}

// Replay adds a saved fit's consts to the options, and its method too if the model is unchanged.
func (m *Model) Replay(fit *Fit, options Options) Options {
	set := map[string]string{}
	for _, s := range m.file.Statements {
		name := s.Name.Text
		if s.Keyword != syntax.Const {
			continue
		}
		if value, ok := fit.Consts[name]; ok {
			set[name] = string(value.appendJSON(nil))
		} else if text, ok := fit.Settings.Set[name]; ok {
			set[name] = text
		}
	}
	if fit.Model.Text == m.source {
		for name, text := range fit.Settings.Set { // sizes and imported consts too
			set[name] = cmp.Or(set[name], text)
		}
		options.Method = cmp.Or(options.Method, fit.Method)
		options.Statistic = cmp.Or(options.Statistic, fit.Settings.Statistic)
		if options.Statistic == objective.Incomplete { // whose pairs the seed chooses
			options.Seed = cmp.Or(options.Seed, fit.Settings.Seed)
		}
		if options.KernelScales == nil && len(options.Set) == 0 {
			options.KernelScales = fit.Settings.KernelScales
		}
	}
	maps.Copy(set, options.Set)
	options.Set = set
	return options
}

// pack checks values against the model's parameters, and packs them as its layout does.
// A number fills a vector.
func pack(model *lang.Model, values Values) ([]float64, error) {
	var names []string
	for _, p := range model.Params {
		names = append(names, p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("a value is given for %q, but the parameters are %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))
		}
	}
	checked := symbolic.Values{}
	for _, p := range model.Params {
		value, ok := values[p.Name]
		entries := slices.Clone(value.Data)
		switch {
		case !ok:
			return nil, fmt.Errorf("no value is given for %s: every parameter needs one (%s)", p.Name, strings.Join(names, ", "))
		case !value.whole():
			return nil, fmt.Errorf("the value given for %s has %d numbers, but its shape is that of %s", p.Name, len(entries), describeShape(value.Shape))
		case len(value.Shape) == 0 && len(p.Shape) <= 1:
			entries = slices.Repeat([]float64{value.Float()}, p.Size())
		case !slices.Equal(value.Shape, p.Shape):
			return nil, fmt.Errorf("the value given for %s is %s, but the model needs %s", p.Name, describeShape(value.Shape), describeShape(p.Shape))
		}
		if err := p.Admit(entries); err != nil {
			return nil, fmt.Errorf("the value given for %s %w", p.Name, err)
		}
		checked[p.Name] = entries
	}
	return objective.ModelLayout(model).Pack(checked), nil
}

func describeShape(shape []int) string {
	switch len(shape) {
	case 0:
		return "a number"
	case 1:
		return fmt.Sprintf("a list of %d", shape[0])
	case 2:
		return fmt.Sprintf("a %d×%d matrix", shape[0], shape[1])
	}
	return "a list of matrices"
}
