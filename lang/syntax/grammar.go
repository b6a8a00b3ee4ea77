package syntax

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The grammar of one statement. It never backtracks, so an error is found at
// the first token that cannot be right.

type statementRule struct {
	Declared lexer.Token     `parser:"( ('data':Keyword | 'given':Keyword | 'param':Keyword) @Name ':'"`
	Type     lexer.Token     `parser:"  @Name"`
	TypeArgs []*chainRule    `parser:"  ('(' @@ (',' @@)* ')')?"`
	Sizes    []*chainRule    `parser:"  ('[' @@ (',' @@)* ']')?"`
	Count    *chainRule      `parser:"  ('[' @@ ']')?"`
	Start    *chainRule      `parser:"  ('=' @@)?"`
	Word     lexer.Token     `parser:"| 'import':Keyword @String | 'method':Keyword '=' @(Name | String)"`
	Tested   *hypothesisRule `parser:"| 'hypothesis':Keyword @@"`
	Defined  lexer.Token     `parser:"| ( ('const':Keyword | 'let':Keyword | 'report':Keyword) @Name '='"`
	Function lexer.Token     `parser:"  | ('fn':Keyword @Name | 'kernel':Keyword)"`
	Formals  []*formalRule   `parser:"    '(' (@@ (',' @@)*)? ')' '='"`
	Value    *chainRule      `parser:"  | Keyword '=' )? @@ )"`
}

type hypothesisRule struct {
	Name    lexer.Token `parser:"@Name"`
	Indices []*nameRule `parser:"('[' @@ (',' @@)* ']')? '='"`
	Value   *chainRule  `parser:"@@"`
	Loops   []*loopRule `parser:"@@*"`
}

type nameRule struct {
	Name lexer.Token `parser:"@Name"`
}

type formalRule struct {
	Name    lexer.Token `parser:"@Name"`
	Default *chainRule  `parser:"('=' @@)?"`
	EndPos  lexer.Position
}

type chainRule struct {
	First *operandRule `parser:"@@"`
	Links []*linkRule  `parser:"@@*"`
}

type linkRule struct {
	Op      lexer.Token  `parser:"@(Operator | 'and' | 'or')"`
	Operand *operandRule `parser:"@@"`
}

type operandRule struct {
	Pos     lexer.Position
	Signs   []string     `parser:"@('-' | '+')*"`
	Atom    lexer.Token  `parser:"( @Number | @Name"`
	IsCall  bool         `parser:"  ( @'('"`
	Path    lexer.Token  `parser:"    ( @String"`
	Args    []*itemRule  `parser:"    | @@ (',' @@)* )? ')' )?"`
	Group   *chainRule   `parser:"| '(' @@ ')'"`
	Bracket lexer.Token  `parser:"| @'['"`
	Items   []*itemRule  `parser:"  @@ (',' @@)* ']' )"`
	Indices []*indexRule `parser:"@@*"`
}

type itemRule struct {
	Name  lexer.Token `parser:"((?= Name '=') @Name '=')?"`
	Value *chainRule  `parser:"@@"`
	Loops []*loopRule `parser:"@@*"`
}

type loopRule struct {
	Var  lexer.Token `parser:"'for' @Name"`
	Over *chainRule  `parser:"'in' @@"`
}

type indexRule struct {
	Entries []*entryRule `parser:"'[' @@ (',' @@)* ']'"`
}

type entryRule struct {
	Every lexer.Token `parser:"@':'"`
	Value *chainRule  `parser:"| @@"`
}

var parser = sync.OnceValue(func() *participle.Parser[statementRule] {
	return participle.MustBuild[statementRule](participle.Lexer(tokenKinds{}), participle.UseLookahead(0))
})

// tokenKinds names the scanner's tokens for the grammar. The parser is only
// ever given tokens, so the rest of the definition is never called.
type tokenKinds struct{ lexer.Definition }

func (tokenKinds) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Name": nameToken, "Number": numberToken, "String": stringToken,
		"Operator": operatorToken, "Keyword": keywordToken,
	}
}

// Next implements lexer.Lexer.
func (l *line) Next() (lexer.Token, error) {
	if len(l.tokens) == 0 {
		return lexer.EOFToken(lexer.Position{Offset: l.end}), nil
	}
	token := l.tokens[0]
	l.tokens = l.tokens[1:]
	return token, nil
}
