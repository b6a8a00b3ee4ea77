package repl

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"msd/lang/syntax"
)

var (
	// leadingWord matches "fit --json", and "help(exp)" and "quit()" as R and Python have them.
	leadingWord = regexp.MustCompile(`(?s)^([a-z]+)(?:\s+(.*)|\((\w*)\))?$`)
	// fileOrFlag tells "data prices.csv" from "data x: real".
	fileOrFlag = regexp.MustCompile(`^(?:$|['"#-]|[^:\s]*[./\\]|\w:[/\\])`)
	// assignment matches "nu = 3".
	assignment = regexp.MustCompile(`^\s*([^\s=<]+)\s*(?:=[^=]|<-)`)
)

// commandIn returns a line as a command, if it is one. A colon always marks a command. Without it, a line
// that the model gives a meaning to keeps that meaning.
func (sh *shell) commandIn(line string) (command string, ok bool) {
	line = strings.TrimSpace(line)
	if command, ok := strings.CutPrefix(line, ":"); ok {
		return command, true
	}
	if topic, ok := strings.CutPrefix(line, "?"); ok {
		return "help " + topic, true
	}
	parts := leadingWord.FindStringSubmatch(line)
	if parts == nil || sh.command(parts[1]) == nil {
		return "", false
	}
	word, rest := parts[1], parts[2]+parts[3]
	if strings.HasPrefix(rest, "=") || word == string(syntax.Data) && !fileOrFlag.MatchString(rest) {
		return "", false
	}
	if slices.Contains(sh.session.model.File().Names(), word) && !strings.HasPrefix(rest, "--") {
		if _, _, err := parseLine(line); err == nil || syntax.IsIncomplete(err) {
			return "", false
		}
	}
	return word + " " + rest, true
}

// beginsInput reports whether a line is a command or a whole statement, and so cannot continue another.
func (sh *shell) beginsInput(line string) bool {
	if command, ok := sh.commandIn(line); ok {
		return leadingWord.MatchString(command) // unlike the index ":, 1]"
	}
	statements, err := syntax.Parse(typed, []byte(line))
	return err == nil && len(statements) > 0
}

// withKeyword lets "nu = 3" redefine the const or the let of that name.
func (sh *shell) withKeyword(input string) string {
	parts := assignment.FindStringSubmatch(input)
	if parts == nil || slices.Contains(syntax.Keywords, syntax.Keyword(parts[1])) {
		return input
	}
	for _, s := range sh.session.statements() {
		if s.Name.Text == parts[1] && (s.Keyword == syntax.Const || s.Keyword == syntax.Let) {
			return string(s.Keyword) + " " + strings.TrimSpace(input)
		}
	}
	return input
}

// shieldSigns puts a space before each minus sign that would pass for a flag, as in "eval mu = -1".
func shieldSigns(command *kong.Node, words []string) []string {
	for k := 1; k < len(words); k++ {
		word, previous := words[k], words[k-1]
		isFlag := slices.ContainsFunc(command.Flags, func(f *kong.Flag) bool { return strings.HasPrefix(word, "-"+string(f.Short)) })
		if len(word) > 1 && word[0] == '-' && word[1] != '-' && !strings.HasPrefix(previous, "-") && (!isFlag || strings.HasSuffix(previous, "=")) {
			words[k] = " " + word
		}
	}
	return words
}

// split cuts a command into words, much as a shell does. But brackets hold a word together, so that
// --bind x=[a, b] and --at {"mu": 1} need no quotes, and a backslash is itself, as Windows paths need.
func split(command string) (words []string, err error) {
	var word []rune
	var quote rune
	depth := 0
	for _, r := range command + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word = append(word, r)
		case depth == 0 && (r == '"' || r == '\''):
			quote, word = r, append([]rune{}, word...)
		case word == nil && r == '#':
			return words, nil
		case depth > 0 || !unicode.IsSpace(r):
			word = append(word, r)
			if strings.ContainsRune("([{", r) {
				depth++
			} else if strings.ContainsRune(")]}", r) {
				depth = max(depth-1, 0)
			}
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if word != nil {
		return nil, errors.New("a quote or a bracket is never closed")
	}
	return words, nil
}
