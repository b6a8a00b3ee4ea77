// Package diag holds what msd tells its users: refusals, warnings and failures.
//
// A remedy often names a setting, which each front end spells in its own way: the command line
// as a flag, Go as a field. So a Message keeps its Settings apart from its words until it is shown.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Setting is something that a user may choose, with a suggested value or none.
type Setting struct {
	Name  string // in lower case, with hyphens between words, such as "drop-missing"
	Value string
}

// Option returns the setting of the given name, with no value.
func Option(name string) Setting { return Setting{Name: name} }

// Set returns the setting of the given name and value.
func Set(name, value string) Setting { return Setting{Name: name, Value: value} }

// String spells the setting as a field of the Go API, such as DropMissing or Statistic: "v".
func (s Setting) String() string {
	irregular := map[string]string{"json": "JSON", "csv": "CSV", "stderr": "StdErr"}
	var field strings.Builder
	for word := range strings.FieldsFuncSeq(s.Name, func(r rune) bool { return r == '-' }) {
		field.WriteString(cmp.Or(irregular[word], strings.ToUpper(word[:1])+word[1:]))
	}
	if s.Value == "" {
		return field.String()
	}
	return fmt.Sprintf("%s: %q", &field, s.Value)
}

// A Spelling writes a setting as the users of one front end type it. A nil Spelling writes Go.
type Spelling func(Setting) string

// A Message is a sentence that may name Settings. It is also an error.
type Message struct {
	format string
	args   []any
}

// Errorf returns a Message, formatted as by fmt.Errorf.
// Among its arguments, Settings and errors are spelt anew for each front end.
func Errorf(format string, args ...any) *Message { return &Message{format, args} }

// Error returns the message as the users of the Go API read it.
func (m *Message) Error() string { return Spelling(nil).word(m) }

// Unwrap returns the errors that the message quotes.
func (m *Message) Unwrap() (quoted []error) {
	for _, arg := range m.args {
		if err, ok := arg.(error); ok {
			quoted = append(quoted, err)
		}
	}
	return quoted
}

// Settings returns those that the message names itself.
func (m *Message) Settings() (named []Setting) {
	for _, arg := range m.args {
		if setting, ok := arg.(Setting); ok {
			named = append(named, setting)
		}
	}
	return named
}

// Text returns an error's text, with the Settings of every Message in it spelt this way.
func (spell Spelling) Text(err error) string {
	if message, ok := err.(*Message); ok { //nolint:errorlint // Wrapped ones are found below.
		return spell.word(message)
	}
	text := err.Error()
	for _, inner := range wrapped(err) {
		text = strings.Replace(text, inner.Error(), spell.Text(inner), 1)
	}
	return text
}

// Texts is Text for each of the messages. It never returns nil, so that JSON shows a list.
func (spell Spelling) Texts(messages []*Message) []string {
	texts := make([]string, len(messages))
	for k, message := range messages {
		texts[k] = spell.word(message)
	}
	return texts
}

func (spell Spelling) word(m *Message) string {
	args := slices.Clone(m.args)
	for k, arg := range args {
		switch arg := arg.(type) {
		case Setting:
			if spell != nil {
				args[k] = spell(arg)
			}
		case error:
			args[k] = errors.New(spell.Text(arg))
		}
	}
	return fmt.Errorf(m.format, args...).Error()
}

func wrapped(err error) []error {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		return several.Unwrap()
	}
	if inner := errors.Unwrap(err); inner != nil {
		return []error{inner}
	}
	return nil
}

// List joins phrases as a sentence would, with a conjunction such as "and". It counts those past the seventh.
func List(conjunction string, phrases []string) string {
	const most = 8
	if len(phrases) > most {
		phrases = append(slices.Clone(phrases[:most-1]), fmt.Sprintf("%d more", len(phrases)-most+1))
	}
	last := len(phrases) - 1
	if last < 1 {
		return strings.Join(phrases, "")
	}
	return strings.Join(phrases[:last], ", ") + " " + conjunction + " " + phrases[last]
}
