package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"msd"
	"msd/diag"
	"msd/internal/suggest"
)

// The options are the fields of the Go API's structs, found by reflection, so that a new field needs no line here.

// irregular holds the keywords that are not their field's name in snake case.
var irregular = map[string]string{"StdErr": "stderr", "Rows": "n"}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

// keyword returns the name of a field as clients write it, such as drop_missing.
func keyword(field string) string {
	return cmp.Or(irregular[field], strings.ToLower(wordBreak.ReplaceAllString(field, "${1}_$2")))
}

// fieldsOf returns the fields that a client may set in the structs that the targets point to, by keyword.
func fieldsOf(targets []any) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for _, target := range targets {
		for field, value := range reflect.ValueOf(target).Elem().Fields() {
			if field.IsExported() && field.Type.Kind() != reflect.Func && field.Tag.Get("json") != "-" {
				fields[keyword(field.Name)] = value
			}
		}
	}
	return fields
}

func (c *call) readOptions(targets []any) error {
	if len(c.Options) == 0 {
		return nil
	}
	fields := fieldsOf(targets)
	for _, name := range slices.Sorted(maps.Keys(c.Options)) {
		field, known := fields[name]
		raw := c.Options[name]
		var err error
		switch {
		case !known:
			names := slices.Sorted(maps.Keys(fields))
			return fmt.Errorf("there is no option %q%s", name, cmp.Or(suggest.Hint(name, names), "; there are "+strings.Join(names, ", ")))
		case string(raw) == "null":
		case slices.Contains(ofColumn, name) && raw[0] != '"', name == "bind" && c.bindsArray(raw):
			err = errors.New("give names of columns, or formulas of them, in quotes, and put the values in the data")
		case name == "path" && raw[0] == '{': // a const with its values
			var named []string
			err = c.readList(&named, raw)
			c.options.Path = strings.Join(named, " ")
		case name == "start":
			err = c.readStart(raw)
		default:
			err = c.readOption(field, raw)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// ofColumn are the options that name a column.
var ofColumn = []string{"where", "weights", "cluster", "sampling_weights"}

// bindsArray reports whether a variable is bound to several numbers, which would be so many constant columns.
func (c *call) bindsArray(raw json.RawMessage) bool {
	var bindings map[string]json.RawMessage
	_ = json.Unmarshal(raw, &bindings) // readOption refuses any other form.
	return slices.ContainsFunc(slices.Collect(maps.Values(bindings)), func(raw json.RawMessage) bool {
		value, _ := c.value(raw)
		return len(value.Data) > 1
	})
}

func (c *call) readOption(field reflect.Value, raw json.RawMessage) error {
	switch target := field.Addr().Interface().(type) {
	case *time.Duration:
		var seconds float64
		err := c.decode(raw, &seconds)
		const century = 100 * 365 * 24 * time.Hour // which does not overflow
		*target = time.Duration(math.Ceil(min(seconds, century.Seconds()) * float64(time.Second)))
		return err
	case *msd.Choice:
		var yes bool
		err := c.decode(raw, &yes)
		*target = choices[yes]
		return err
	case *map[string]string:
		entries, err := c.entries(raw)
		*target = map[string]string{}
		for _, e := range entries {
			(*target)[e.name] = e.formula
			if !bytes.ContainsRune(e.raw, '"') { // To a model, truth is a number.
				(*target)[e.name] = truthAsNumber.Replace(e.formula)
			}
		}
		return err
	case *[]string:
		return c.readList(target, raw)
	}
	if field.Kind() != reflect.String {
		return c.decode(raw, field.Addr().Interface())
	}
	text, err := c.formula(raw)
	field.SetString(text)
	return err
}

var choices = map[bool]msd.Choice{true: msd.Yes, false: msd.No}

var truthAsNumber = strings.NewReplacer(string(msd.Yes), "1", string(msd.No), "0")

// decode is json.Unmarshal, after an array has become lists, with errors in a user's words.
func (c *call) decode(raw json.RawMessage, target any) error {
	if value, err := c.value(raw); err == nil {
		raw = value.AppendJSON(nil)
		if len(value.Shape) == 0 { // An integer may not have an exponent.
			raw = strconv.AppendFloat(nil, value.Float(), 'f', -1, 64)
		}
	}
	if string(raw) != "null" && json.Unmarshal(raw, target) == nil {
		return nil
	}
	wanted := map[reflect.Kind]string{
		reflect.Bool: c.language.truth(true) + " or " + c.language.truth(false), reflect.Float64: "a finite number",
		reflect.Int: "a whole number", reflect.Uint64: "a whole number that is not negative", reflect.Slice: "a list", reflect.Map: "lists by name",
	}
	return fmt.Errorf("give %s, not %.40s", wanted[reflect.TypeOf(target).Elem().Kind()], raw)
}

// formula returns text as it is, a truth value as yes or no, and numbers and lists as the model language writes them.
func (c *call) formula(raw json.RawMessage) (string, error) {
	var (
		text  string
		yes   bool
		items []json.RawMessage
	)
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return text, nil
	case json.Unmarshal(raw, &yes) == nil:
		return string(choices[yes]), nil
	case json.Unmarshal(raw, &items) == nil:
		texts, err := c.formulas(items)
		return "[" + strings.Join(texts, ", ") + "]", err
	}
	value, err := c.value(raw)
	if err != nil {
		return "", errors.New("give text, a number or a list")
	}
	text = string(value.AppendJSON(nil))
	if strings.Contains(text, "null") {
		return "", errors.New("every number must be finite")
	}
	return text, nil
}

func (c *call) formulas(items []json.RawMessage) (texts []string, err error) {
	texts = make([]string, len(items))
	for k, item := range items {
		if texts[k], err = c.formula(item); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

func (c *call) isValue(raw json.RawMessage) bool {
	_, err := c.value(raw)
	return err == nil
}

// An entry is a member of a JSON object.
type entry struct {
	name    string
	raw     json.RawMessage
	formula string
}

// entries returns the members of an object in the order of its text, which is that of a study's sweeps.
func (c *call) entries(raw json.RawMessage) (entries []entry, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	opening, _ := decoder.Token() // The header as a whole was valid.
	if opening != json.Delim('{') || c.isValue(raw) {
		return nil, diag.Errorf("give values by name, as in %s", c.language.named("a", "1"))
	}
	for decoder.More() {
		name, _ := decoder.Token()
		e := entry{name: fmt.Sprint(name)}
		_ = decoder.Decode(&e.raw)
		if e.formula, err = c.formula(e.raw); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// readList reads a list of formulas, just one, or an object of them, whose members become "name=formula".
func (c *call) readList(list *[]string, raw json.RawMessage) (err error) {
	if raw[0] == '{' && !c.isValue(raw) {
		entries, err := c.entries(raw)
		for _, e := range entries {
			*list = append(*list, e.name+"="+e.formula)
		}
		return err
	}
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	*list, err = c.formulas(items)
	return err
}

// readStart reads starting values. Arrays stay numbers; a lone number is a formula, which fills a vector.
func (c *call) readStart(raw json.RawMessage) error {
	entries, err := c.entries(raw)
	c.options.Start, c.options.StartAt = map[string]string{}, msd.Values{}
	for _, e := range entries {
		value, err := c.value(e.raw)
		if err == nil && len(value.Shape) > 0 {
			c.options.StartAt[e.name] = value
		} else {
			c.options.Start[e.name] = e.formula
		}
	}
	return err
}
