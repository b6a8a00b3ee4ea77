package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// The kinds of token.
const (
	nameToken lexer.TokenType = iota + 1
	numberToken
	stringToken
	operatorToken
	symbolToken
	keywordToken
)

// A line is the tokens of one statement.
type line struct {
	tokens []lexer.Token
	end    int // the offset just past the last token
	text   string
	doc    string
}

type scanner struct {
	source *Source
	offset int
	lines  []line
	count  int // of tokens

	line     line
	open     []lexer.Token // brackets not yet closed
	assigned bool          // whether the line has had its "="
	comments []string      // the run of comment lines just read
}

// scan cuts a source into statements.
func scan(source *Source) ([]line, error) {
	s := &scanner{source: source}
	for s.offset < len(source.Text) {
		if err := s.next(); err != nil {
			return nil, err
		}
		if s.count > MaxTokens {
			return nil, s.here().Errorf("the file passes the limit of %d names, numbers and symbols here: check that it is not the data, or use vectors and loops", MaxTokens)
		}
	}
	n := len(s.open)
	if n > 0 {
		return nil, s.incomplete(s.open[n-1], "this %q is never closed: add the matching %q", s.open[n-1].Value, closers[s.open[n-1].Value])
	}
	if s.continues() {
		last := s.line.tokens[len(s.line.tokens)-1]
		return nil, s.incomplete(last, "a value must follow %q", last.Value)
	}
	s.finishLine()
	return s.lines, nil
}

var closers = map[string]string{"(": ")", "[": "]"}

func (s *scanner) here() Span { return Span{s.source, s.offset} }

func (s *scanner) incomplete(at lexer.Token, format string, args ...any) error {
	return &Error{Span: Span{s.source, at.Pos.Offset}, Err: fmt.Errorf(format, args...), Incomplete: true}
}

// next reads one token, comment or piece of white space.
func (s *scanner) next() error {
	rest := s.source.Text[s.offset:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case r == '\n' || r == ';' && len(s.open) == 0:
		if !s.continues() {
			s.finishLine()
		}
		s.offset += size
	case r == '#':
		s.comment(rest)
	case strings.HasPrefix(rest, "\\\n"):
		s.offset += 2
	case unicode.IsSpace(r) || strings.ContainsRune(invisible, r):
		s.offset += size
	case strings.ContainsRune(superscripts, r):
		s.exponent(rest)
	case isDigit(rest) || r == '.' && isDigit(rest[1:]):
		return s.number(rest)
	case unicode.IsLetter(r) || r == '_':
		return s.name(rest)
	case strings.ContainsRune(quotes, r):
		return s.quoted(rest, size)
	default:
		return s.symbol(rest, r)
	}
	return nil
}

func (s *scanner) emit(kind lexer.TokenType, value string, size int) {
	s.line.tokens = append(s.line.tokens, lexer.Token{Type: kind, Value: value, Pos: lexer.Position{Offset: s.offset}})
	s.offset += size
	s.count++
	s.line.end = s.offset
}

// continues reports whether the statement goes on past the end of this line.
func (s *scanner) continues() bool {
	if len(s.open) > 0 || len(s.line.tokens) == 0 {
		return len(s.open) > 0
	}
	last := s.line.tokens[len(s.line.tokens)-1]
	if last.Type == nameToken {
		return last.Value == "and" || last.Value == "or"
	}
	return last.Type == operatorToken || last.Type == symbolToken && last.Value == "="
}

func (s *scanner) finishLine() {
	if len(s.line.tokens) > 0 {
		s.line.text = strings.TrimSpace(s.source.Text[s.line.tokens[0].Pos.Offset:s.offset])
		s.line.doc = strings.Join(s.comments, " ")
		s.lines = append(s.lines, s.line)
	}
	s.line, s.assigned, s.comments = line{}, false, nil
}

func (s *scanner) comment(rest string) {
	text, _, ended := strings.Cut(rest, "\n")
	s.offset += len(text)
	if len(s.line.tokens) == 0 && ended {
		s.comments = append(s.comments, strings.TrimSpace(strings.TrimLeft(text, "#")))
		s.offset++
	}
}

func isDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

func (s *scanner) number(rest string) error {
	end := 0
	digits := func() {
		for isDigit(rest[end:]) || strings.HasPrefix(rest[end:], "_") && isDigit(rest[end+1:]) {
			end++
		}
	}
	digits()
	if strings.HasPrefix(rest[end:], ".") && !strings.HasPrefix(rest[end:], "..") {
		end++
		digits()
	}
	for _, mark := range []string{"e", "e+", "e-", "e−"} {
		after := end + len(mark)
		if after < len(rest) && strings.EqualFold(rest[end:after], mark) && isDigit(rest[after:]) {
			end = after
			digits()
			break
		}
	}
	if strings.HasPrefix(rest[end:], ".") && isDigit(rest[end+1:]) {
		return Span{s.source, s.offset + end}.Errorf("a number has one decimal point at most; a range is written 1..3")
	}
	s.emit(numberToken, strings.ReplaceAll(strings.ReplaceAll(rest[:end], "_", ""), "−", "-"), end)
	return nil
}

func inName(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_' || '₀' <= r && r <= '₉') && r != 'ᵀ'
}

func nameAt(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, inName))]
}

func (s *scanner) name(rest string) error {
	name := nameAt(rest)
	if name == "" {
		return s.here().Errorf("%s", transposeHint)
	}
	if after, dotted := strings.CutPrefix(rest[len(name):], "."); dotted && !isDigit(after) && nameAt(after) != "" {
		return s.here().Errorf("%s", dottedName(name, nameAt(after)))
	}
	s.emit(nameToken, name, len(name))
	return nil
}

// exponent reads superscripts, as in x⁻², as a power.
func (s *scanner) exponent(rest string) {
	raised := rest[:len(rest)-len(strings.TrimLeft(rest, superscripts))]
	plain := strings.Map(func(r rune) rune {
		return rune("0123456789-"[slices.Index([]rune(superscripts), r)])
	}, raised)
	s.emit(operatorToken, "^", 0)
	digits, negative := strings.CutPrefix(plain, "-")
	if negative {
		s.emit(operatorToken, "-", 0)
	}
	s.emit(numberToken, digits, len(raised))
}

// awaitsQuotes reports whether the name of an import, a method or a table may come next.
func (s *scanner) awaitsQuotes() bool {
	tokens, n := s.line.tokens, len(s.line.tokens)
	return n == 1 || n == 2 && s.assigned || n >= 2 && tokens[n-2].Value == "read" && tokens[n-1].Value == "("
}

func (s *scanner) quoted(rest string, size int) error {
	if !s.awaitsQuotes() {
		if strings.HasPrefix(rest, "'") || strings.HasPrefix(rest, "’") {
			return s.here().Errorf("%s", transposeHint)
		}
		return s.here().Errorf(`quotes are only for imports and tables, as in import "densities" or read("file.csv"); a comment starts with #`)
	}
	text, _, _ := strings.Cut(rest[size:], "\n")
	opening, _ := utf8.DecodeRuneInString(rest)
	closing := doubleQuotes
	if !strings.ContainsRune(closing, opening) {
		closing = singleQuotes
	}
	end := strings.IndexAny(text, closing)
	if end < 0 {
		return s.here().Errorf("this quote is never closed: add one at the end of the name")
	}
	_, last := utf8.DecodeRuneInString(text[end:])
	s.emit(stringToken, text[:end], size+end+last)
	return nil
}

func (s *scanner) symbol(rest string, first rune) error {
	if strings.HasPrefix(rest, "<-") && s.awaitsAssignment() {
		return s.emitSymbol("=", 2)
	}
	for size := min(len(rest), longestSymbol); size > 0; size-- {
		written := rest[:size]
		if hint, ok := foreignSymbols[written]; ok {
			return s.here().Errorf("%q is not part of the language: %s", written, hint)
		}
		if symbol, ok := spellings[written]; ok {
			return s.emitSymbol(symbol, size)
		}
		if _, ok := levels[written]; ok || size == 1 && strings.ContainsAny(written, "()[],:=") {
			return s.emitSymbol(written, size)
		}
	}
	if first == utf8.RuneError || first == 0 {
		return s.here().Errorf("this is not UTF-8 text: save the model as plain text in UTF-8")
	}
	return s.here().Errorf("the character %q (%U) is not part of the language: remove it, or start a comment with #", first, first)
}

// awaitsAssignment tells R's arrow from a comparison with a negative number.
func (s *scanner) awaitsAssignment() bool {
	tokens := s.line.tokens
	return !s.assigned && len(s.open) == 0 && len(tokens) > 0 && tokens[0].Type == nameToken &&
		(len(tokens) == 1 || slices.Contains(Keywords, Keyword(tokens[0].Value)))
}

func (s *scanner) emitSymbol(symbol string, size int) error {
	at := s.here()
	if _, isOperator := levels[symbol]; isOperator {
		s.emit(operatorToken, symbol, size)
		return nil
	}
	s.emit(symbolToken, symbol, size)
	switch symbol {
	case "=":
		s.assigned = s.assigned || len(s.open) == 0
	case "(", "[":
		s.open = append(s.open, s.line.tokens[len(s.line.tokens)-1])
		if len(s.open) > MaxNesting {
			return tooDeep(at)
		}
	case ")", "]":
		if len(s.open) == 0 {
			return at.Errorf("this %q closes nothing: remove it, or add the opening bracket", symbol)
		}
		opening := s.open[len(s.open)-1]
		if closers[opening.Value] != symbol {
			line, column := Span{s.source, opening.Pos.Offset}.Position()
			return at.Errorf("expected %q here, to close the %q at %d:%d", closers[opening.Value], opening.Value, line, column)
		}
		s.open = s.open[:len(s.open)-1]
		n := len(s.line.tokens)
		if s.line.tokens[n-2].Value == "," {
			s.line.tokens = slices.Delete(s.line.tokens, n-2, n-1) // a trailing comma means nothing
		}
	}
	return nil
}
