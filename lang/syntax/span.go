package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"msd/diag"
)

// A Source is a named text, in UTF-8 with "\n" ending its lines.
type Source struct {
	Name, Text string
	Setting    diag.Setting // if the text is the value of one, this stands for Name
}

// A Span is a place in a source. The zero Span is nowhere.
type Span struct {
	Source *Source
	Offset int // in bytes
}

// At returns the span itself, so that a node which embeds one is an Expr.
func (s Span) At() Span { return s }

// Position returns the line and the column, in characters, counted from 1.
func (s Span) Position() (line, column int) {
	if s.Source == nil {
		return 0, 0
	}
	before, _ := s.splitLine()
	return strings.Count(s.Source.Text[:s.Offset], "\n") + 1, utf8.RuneCountInString(before) + 1
}

// String returns "file:line:column".
func (s Span) String() string {
	if s.Source == nil {
		return ""
	}
	return s.Place().Error()
}

// Place is String as an argument for a message, so that each front end spells a Source's Setting.
func (s Span) Place() *diag.Message {
	line, column := s.Position()
	if s.Source.Setting.Name != "" {
		return diag.Errorf("%v:%d:%d", s.Source.Setting, line, column)
	}
	return diag.Errorf("%s:%d:%d", s.Source.Name, line, column)
}

// Errorf returns an *Error at the span, formatted as by diag.Errorf.
func (s Span) Errorf(format string, args ...any) error {
	return &Error{Span: s, Err: diag.Errorf(format, args...)}
}

// splitLine returns the span's line, cut at the span.
func (s Span) splitLine() (before, after string) {
	before = s.Source.Text[:s.Offset]
	after, _, _ = strings.Cut(s.Source.Text[s.Offset:], "\n")
	return before[strings.LastIndexByte(before, '\n')+1:], after
}

// An Error is a fault at a place in a source.
type Error struct {
	Span Span
	Err  error // the message, without its place

	// Incomplete reports that the text ended too soon, so that a further line may mend it.
	Incomplete bool
}

// Error returns "file:line:column: message", the line, and a caret under the place.
func (e *Error) Error() string { return e.Unwrap().Error() }

// Unwrap returns the same text as a message that quotes Err.
func (e *Error) Unwrap() error {
	if e.Span.Source == nil {
		return e.Err
	}
	const shown = 100 // characters on each side of the caret
	left, right := e.Span.splitLine()
	before, after := []rune(strings.Map(printable, left)), []rune(strings.Map(printable, right))
	if len(before) > shown {
		before = append([]rune("..."), before[len(before)-shown:]...)
	}
	if len(after) > shown {
		after = append(after[:shown], []rune("...")...)
	}
	return diag.Errorf("%v: %w\n    %s%s\n    %s^", e.Span.Place(), e.Err, string(before), string(after), blank(before))
}

// printable keeps a file's control codes away from the terminal.
func printable(r rune) rune {
	if r == '\t' || unicode.IsGraphic(r) {
		return r
	}
	return utf8.RuneError
}

// blank returns white space as wide on a terminal as the text.
func blank(text []rune) string {
	var b strings.Builder
	for _, r := range text {
		kind := width.LookupRune(r).Kind()
		switch {
		case r == '\t':
			b.WriteByte('\t')
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			b.WriteString("  ")
		default:
			b.WriteByte(' ')
		}
	}
	return b.String()
}
