package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"msd/internal/suggest"
)

// Example shows the statement written rightly.
func (k Keyword) Example() string { return examples[k] }

var examples = map[Keyword]string{
	Data:       "data x: real[3]",
	Given:      "given z: real[k]",
	Param:      "param sigma: positive = 1",
	Const:      "const nu = 5",
	Let:        "let z = (x - mu) / sigma",
	Fn:         "fn f(a, b = 1) = a * b",
	Import:     `import "densities"`,
	LogP:       "logp = -(x - mu)^2 / 2",
	Support:    "support = 1 - sum(x^2)",
	Diffusion:  "diffusion = 1 / (1 + x^2)",
	Kernel:     "kernel(u, v) = imq(u, v, scale = 1)",
	Penalty:    "penalty = 0.1 * sum(abs(theta))",
	Prior:      "prior = -mu^2 / 200",
	Report:     "report variance = sigma^2",
	Hypothesis: "hypothesis equal = a - b",
	Method:     "method = dksd",
}

// foreignKeywords maps what people write for a statement to its keyword.
var foreignKeywords = map[string]Keyword{
	"def": Fn, "function": Fn, "func": Fn, "parameter": Param, "parameters": Param, "var": Let, "constant": Const,
	"library": Import, "from": Import, "include": Import, "using": Import, "target": LogP, "return": LogP, "covariate": Given,
}

// notAStatement explains a line that begins with no keyword.
func notAStatement(source *Source, tokens []lexer.Token) error {
	first := tokens[0].Value
	at := Span{source, tokens[0].Pos.Offset}
	words := make([]string, len(Keywords))
	for i, keyword := range Keywords {
		words[i] = string(keyword)
	}
	nearest, isNear := suggest.Closest(first, words)
	second := ""
	if len(tokens) > 1 {
		second = tokens[1].Value
	}
	_, isOperator := levels[first]
	keyword, isForeign := foreignKeywords[first]
	switch {
	case isOperator:
		return at.Errorf("a line cannot begin with %q: to go on with a statement, end the line before with the operator", first)
	case isForeign:
		return at.Errorf("%q is not a statement: write %s, as in %s", first, keyword, examples[keyword])
	case isNear && (second != "=" || strings.HasPrefix(examples[Keyword(nearest)], nearest+" =")):
		return at.Errorf("%q is not a statement; did you mean %q?", first, nearest)
	case tokens[0].Type != nameToken:
	case second == "=":
		return at.Errorf(`a definition needs a keyword: write "let %s = ...", or "const %[1]s = ..." for a fixed value`, first)
	case second == ":":
		return at.Errorf(`a declaration needs a keyword: write "param %s: ..." or "data %[1]s: ..."`, first)
	case second == "(" && assigns(tokens):
		return at.Errorf(`a function needs a keyword: write "fn %s(...) = ..."`, first)
	}
	return at.Errorf("expected a statement, which begins with one of: %s", strings.Join(words, ", "))
}

// diagnose puts the parser's complaint in plain words.
func diagnose(source *Source, l line, keyword Keyword, err error) error {
	var failure participle.Error
	if !errors.As(err, &failure) {
		return err
	}
	offset := failure.Position().Offset
	i, _ := slices.BinarySearchFunc(l.tokens, offset, func(t lexer.Token, offset int) int { return t.Pos.Offset - offset })
	before, found := l.tokens[:i], lexer.Token{Type: lexer.EOF}
	if i < len(l.tokens) {
		found = l.tokens[i]
	}
	at := Span{source, offset}
	if keyword != Bare && (keyword == Method || !assigns(before)) {
		return at.Errorf("unexpected %s: the statement is written as in %s", describe(found), examples[keyword])
	}
	return at.Errorf("%s", expressionFault(before, found))
}

// expressionFault says why a token cannot follow those before it.
func expressionFault(before []lexer.Token, found lexer.Token) string {
	if len(before) == 0 {
		return fmt.Sprintf("expected a value, not %s", describe(found))
	}
	last := before[len(before)-1]
	_, afterOperator := levels[last.Value]
	switch {
	case last.Type == stringToken:
		return `read takes only the name of a file, as in read("file.csv")`
	case found.Value == ":" || last.Value == ":":
		return "a range is written with two dots, as in 1..d, and includes both ends"
	case found.Value == "]" && last.Value == "[":
		return "square brackets cannot be empty"
	case found.Value == "if" || last.Value == "if" || found.Value == "else":
		return "there is no if: write where(test, a, b)"
	case last.Value == "not":
		return `there is no "not": reverse the comparison`
	case last.Value == "lambda" && found.Type == nameToken:
		return `expected an operator after "lambda"; a function is written as in ` + examples[Fn]
	case found.Value == "for":
		return "a loop goes inside a call or square brackets, as in sum(x[i] for i in 1..d)"
	case last.Value == "for" || len(before) > 1 && before[len(before)-2].Value == "for":
		return "a loop is written as in sum(x[i] for i in 1..d)"
	case afterOperator || last.Type == symbolToken && last.Value != ")" && last.Value != "]":
		return fmt.Sprintf("expected a value after %q, not %s", last.Value, describe(found))
	case found.Value == "=" && before[0].Value == string(Hypothesis):
		return `unexpected "=": a hypothesis is that its formula is 0, so write a - b for a = b`
	case found.Value == "=":
		return `unexpected "=": each statement has a line of its own, and a test for equality is written ==`
	case found.Value == ",":
		return `unexpected ",": a decimal is written with a point, as in 0.5, and a vector in square brackets, as in [1, 2]`
	case slices.Contains(Keywords, Keyword(found.Value)):
		return fmt.Sprintf("unexpected %q: the statement before it ends with an operator or an open bracket, or is on the same line", found.Value)
	}
	return fmt.Sprintf("expected an operator or a comma before %s: to multiply, write *", describe(found))
}

func describe(token lexer.Token) string {
	if token.EOF() {
		return "end of line"
	}
	return fmt.Sprintf("%.40q", token.Value)
}
