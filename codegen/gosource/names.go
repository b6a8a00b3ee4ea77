package gosource

import (
	"fmt"
	"go/token"
	"slices"
	"strings"
	"unicode"
)

// A Namespace hands out exported identifiers that differ from one another.
type Namespace map[string]bool

// Exported returns an exported identifier that looks like a name of the model.
func (taken Namespace) Exported(name string) string {
	letters := []rune(strings.Map(func(r rune) rune {
		switch {
		case '₀' <= r && r <= '₉':
			return r - '₀' + '0'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r
		}
		return '_'
	}, name))
	letters[0] = unicode.ToUpper(letters[0])
	if !unicode.IsUpper(letters[0]) {
		letters = slices.Insert(letters, 0, 'X')
	}
	identifier := string(letters)
	for taken[identifier] {
		identifier += "_"
	}
	taken[identifier] = true
	return identifier
}

// PackageName returns a name for the package in a folder with the given base name.
func PackageName(folder string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(folder))
	if !isPackageName(name) {
		return "model"
	}
	return name
}

// isPackageName leaves out the names that Go gives a meaning of its own, which could not be imported.
func isPackageName(name string) bool {
	return token.IsIdentifier(name) && !slices.Contains([]string{"_", "main", "init", "documentation"}, name)
}

// Plain returns text that is safe inside one line of a comment.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// listing returns the statements of a model as a comment. Each line starts with its
// number, so that none can be read as a directive or a build constraint.
func listing(statements []string) string {
	var b strings.Builder
	for k, line := range strings.Split(strings.Join(statements, "\n"), "\n") {
		fmt.Fprintf(&b, "//\t%02d  %s\n", k+1, Plain(line))
	}
	return b.String()
}

// ArrayType returns the Go type of a value of the shape.
func ArrayType(shape []int) string {
	var b strings.Builder
	for _, size := range shape {
		fmt.Fprintf(&b, "[%d]", size)
	}
	return b.String() + "float64"
}

// Literal returns a value of the shape's ArrayType.
func Literal(shape []int, data []float64) string {
	if len(shape) == 0 {
		return number(data[0]).text
	}
	return ArrayType(shape) + elements(shape, data)
}

// elements lists the entries that are not zero, by their index if there are few.
func elements(shape []int, data []float64) string {
	if len(shape) == 0 {
		return number(data[0]).text
	}
	var all, keyed []string
	for k, size := 0, len(data)/shape[0]; k < shape[0]; k++ {
		part := data[k*size:][:size]
		all = append(all, elements(shape[1:], part))
		if slices.ContainsFunc(part, func(x float64) bool { return x != 0 }) {
			keyed = append(keyed, fmt.Sprint(k, ": ", all[k]))
		}
	}
	if len(keyed) == 0 || 4*len(keyed) < len(all) {
		all = keyed
	}
	perLine := 8
	if len(shape) > 1 {
		perLine = 1
	}
	if len(all) <= perLine {
		return "{" + strings.Join(all, ", ") + "}"
	}
	var b strings.Builder
	for line := range slices.Chunk(all, perLine) {
		b.WriteString(strings.Join(line, ", ") + ",\n")
	}
	return "{\n" + b.String() + "}"
}
