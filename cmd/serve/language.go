package serve

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"msd"
	"msd/diag"
	"msd/runtime/data"
	"msd/runtime/study"
)

// A Language is that of a client, whose users read messages in its words.
type Language string

// The languages.
const (
	Python Language = "python"
	R      Language = "r"
)

// spell writes a setting as a keyword argument, such as statistic="v", drop_missing=True or bind={"x": "log(price)"}.
func (l Language) spell(s diag.Setting) string {
	name := strings.ReplaceAll(s.Name, "-", "_")
	name = cmp.Or(map[string]string{"rows": "n", "truth": "at"}[name], name)
	if name == "json" || name == "csv" { // which are named for giving every entry
		return l.either("table()", "tidy()")
	}
	field := fieldsOf([]any{&msd.Options{}, &data.Request{}, &study.Design{}})[name]
	byName := name == "at" || field.Kind() == reflect.Map || field.Kind() == reflect.Slice
	key, formula, assigns := strings.Cut(s.Value, "=")
	switch {
	case field.Kind() == reflect.Bool, field.IsValid() && field.Type() == reflect.TypeFor[msd.Choice]():
		return l.argument(name, l.truth(s.Value != string(msd.No)))
	case s.Value == "":
		return l.either(name+"=", "`"+name+"`")
	case byName && assigns:
		return l.argument(name, l.named(key, literal(formula)))
	case byName && field.Kind() != reflect.Slice:
		return fmt.Sprintf(l.either("%s[%q]", "%s$%s"), name, key)
	}
	return l.argument(name, literal(s.Value))
}

func (l Language) either(python, r string) string {
	if l == R {
		return r
	}
	return python
}

func (l Language) argument(name, value string) string { return name + l.either("=", " = ") + value }

func (l Language) named(name, value string) string {
	return fmt.Sprintf(l.either("{%q: %s}", "list(%s = %s)"), name, value)
}

func (l Language) truth(yes bool) string {
	if yes {
		return l.either("True", "TRUE")
	}
	return l.either("False", "FALSE")
}

// literal quotes all but a number.
func literal(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return text
	}
	return strconv.Quote(text)
}
