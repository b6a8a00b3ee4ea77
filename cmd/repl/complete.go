package repl

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"msd/lang/syntax"
)

// complete returns the words that could stand at the cursor, and the text on either side of them.
func (sh *shell) complete(line string, cursor int) (head string, words []string, tail string) {
	before, tail := string([]rune(line)[:cursor]), string([]rune(line)[cursor:])
	head = strings.TrimRightFunc(before, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' })
	fields := strings.Fields(strings.TrimPrefix(strings.TrimSpace(head), ":"))
	names := sh.session.model.File().Names()
	switch {
	case strings.TrimSpace(before) == "": // a pasted indent
	case strings.TrimSpace(head) == ":":
		words = sh.commandNames()
	case len(fields) == 0:
		words = slices.Concat(sh.commandNames(), keywords(), names)
	case sh.command(fields[0]) != nil && (fields[0] != string(syntax.Data) || !strings.Contains(strings.Join(fields, " "), ":")):
		head = strings.TrimRightFunc(before, func(r rune) bool { return !unicode.IsSpace(r) })
		words = sh.arguments(sh.command(fields[0]), head, before[len(head):])
	case fields[0] == "?":
		words = sh.topics()
	case fields[0] == string(syntax.Method):
		words = sh.session.registered("estimator")
	case fields[0] == string(syntax.Import):
		words = sh.session.registered("module")
	case strings.HasSuffix(strings.TrimSpace(head), ":") && fields[0] == string(syntax.Param):
		words = sh.session.registered("type")
	case strings.HasSuffix(strings.TrimSpace(head), ":"):
		words = sh.session.registered("domain")
	default:
		words = names
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, before[len(head):]) })
	return head, slices.Compact(slices.Sorted(slices.Values(words))), tail
}

// arguments returns what a command may take after head, for a word that has been begun.
func (sh *shell) arguments(command *kong.Node, head, begun string) (words []string) {
	head = strings.TrimSpace(head)
	switch {
	case strings.HasPrefix(begun, "-"):
		for _, flag := range command.Flags {
			words = append(words, "--"+flag.Name)
			if flag.Tag.Negatable != "" {
				words = append(words, "--no-"+flag.Name)
			}
		}
		return words
	case strings.HasSuffix(head, " --method") || strings.HasSuffix(head, " -m"):
		return sh.session.registered("estimator")
	case strings.HasSuffix(head, " --optimizer"):
		return sh.session.registered("optimizer")
	case command.Name == "help":
		return sh.topics()
	case slices.Contains([]string{"remove", "show", "plot", "eval"}, command.Name):
		return sh.session.names()
	}
	folder, _ := filepath.Split(begun)
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		if entry.IsDir() {
			words = append(words, folder+entry.Name()+string(filepath.Separator))
		} else {
			words = append(words, folder+entry.Name())
		}
	}
	return words
}

func keywords() (words []string) {
	for _, keyword := range syntax.Keywords {
		words = append(words, string(keyword))
	}
	return words
}

// topics returns all that there is help on.
func (sh *shell) topics() []string {
	words := slices.Concat(sh.commandNames(), keywords())
	for _, entry := range sh.session.catalogue {
		words = append(words, entry.Name, entry.Kind+"s")
	}
	return words
}

// registered returns the names of the plugins of one kind.
func (s *Session) registered(kind string) (names []string) {
	for _, entry := range s.catalogue {
		if entry.Kind == kind {
			names = append(names, entry.Name)
		}
	}
	return names
}
