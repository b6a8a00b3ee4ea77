package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"msd/diag"
)

// Limits on a model's text.
const (
	MaxFileSize = 1 << 20 // bytes
	MaxTokens   = 120_000 // names, numbers and symbols
	MaxNesting  = 200     // brackets or powers, one inside another
)

func tooDeep(at Span) error {
	return at.Errorf("this is nested more than %d deep: name the inner parts with let", MaxNesting)
}

// Parse returns the statements of a file in UTF-8, or in UTF-16 with a byte-order mark.
func Parse(name string, text []byte) ([]*Statement, error) {
	return parse(Source{Name: name}, text, false)
}

// ParseInput is Parse for a prompt: it also accepts Bare expressions.
func ParseInput(name, text string) ([]*Statement, error) {
	return parse(Source{Name: name}, []byte(text), true)
}

// ParseExpr parses one expression.
func ParseExpr(name, text string) (Expr, error) { return parseExpr(Source{Name: name, Text: text}) }

// ParseSetting parses the expression that a user gave for a setting, by which errors name its place.
func ParseSetting(setting diag.Setting, text string) (Expr, error) {
	return parseExpr(Source{Name: setting.String(), Text: text, Setting: setting})
}

func parseExpr(source Source) (Expr, error) {
	statements, err := parse(source, []byte(source.Text), true)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 || statements[0].Keyword != Bare {
		return nil, Span{Source: &source}.Errorf("expected one expression, such as 2.5 or [1, 2]")
	}
	return statements[0].Value, nil
}

// IsIncomplete reports whether err says only that the text ended inside
// brackets or after an operator, so that a prompt should read another line.
func IsIncomplete(err error) bool {
	var e *Error
	return errors.As(err, &e) && e.Incomplete
}

// NewSource decodes the bytes of a file.
func NewSource(name string, text []byte) (*Source, error) {
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a model: check that it is not the data, or build large constants with a comprehension", name, MaxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Source{Name: name, Text: strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")}, nil
}

func parse(origin Source, text []byte, allowBare bool) ([]*Statement, error) {
	source, err := NewSource(origin.Name, text)
	if err != nil {
		return nil, err
	}
	source.Setting = origin.Setting
	lines, err := scan(source)
	if err != nil {
		return nil, err
	}
	statements := make([]*Statement, len(lines))
	for i, l := range lines {
		if statements[i], err = parseLine(source, l, allowBare); err != nil {
			return nil, err
		}
	}
	return statements, nil
}

func parseLine(source *Source, l line, allowBare bool) (*Statement, error) {
	keyword := keywordOf(l.tokens, allowBare)
	if keyword != Bare {
		l.tokens[0].Type = keywordToken
	} else if !allowBare || assigns(l.tokens) {
		return nil, notAStatement(source, l.tokens)
	}
	unread := l
	tokens, err := lexer.Upgrade(&unread)
	if err != nil {
		return nil, err
	}
	rule, err := parser().ParseFromLexer(tokens)
	if err != nil {
		return nil, diagnose(source, l, keyword, err)
	}
	b := builder{source: source}
	statement := b.statement(keyword, l, rule)
	return statement, b.err
}

// keywordOf tells what a line begins. No word is reserved, so at a prompt
// "logp" and "kernel(0, 1)" are expressions.
func keywordOf(tokens []lexer.Token, allowBare bool) Keyword {
	keyword := Keyword(tokens[0].Value)
	if tokens[0].Type != nameToken || !slices.Contains(Keywords, keyword) {
		return Bare
	}
	if allowBare && !assigns(tokens) && (len(tokens) == 1 || tokens[1].Type == symbolToken || tokens[1].Type == operatorToken) {
		return Bare
	}
	return keyword
}

// assigns reports whether there is an "=" outside all brackets.
func assigns(tokens []lexer.Token) bool {
	depth := 0
	for _, token := range tokens {
		switch token.Value {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		case "=":
			if depth == 0 {
				return true
			}
		}
	}
	return false
}
