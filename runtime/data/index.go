package data

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"msd/diag"
	"msd/runtime/data/table"
)

// An index finds the columns of a table by name.
type index struct {
	table  *table.Table
	folded map[string][]int
}

func newIndex(t *table.Table) *index {
	x := &index{table: t, folded: make(map[string][]int, len(t.Columns))}
	for j, c := range t.Columns {
		key := fold(c.Name)
		x.folded[key] = append(x.folded[key], j)
	}
	return x
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// find returns the column of that name, or else the one that differs only in
// letter case, or else the one at the position that a name like col3 gives.
// It returns -1 if there is none.
func (x *index) find(name string) (int, error) {
	name = table.CleanName(name)
	similar := x.folded[fold(name)]
	var exact []int
	for _, j := range similar {
		if x.table.Columns[j].Name == name {
			exact = append(exact, j)
		}
	}
	if exact != nil {
		similar = exact
	}
	if len(similar) > 1 {
		return -1, diag.Errorf("%s has more than one column called %s; rename one, or pick it by position with %v: %s or %s",
			nameOf(x.table), spell(name), bindOption, table.PositionalName(similar[0]), table.PositionalName(similar[1]))
	}
	if len(similar) == 1 {
		return similar[0], nil
	}
	if n, ok := indexIn(name, "col", equal); ok && 1 <= n && n <= len(x.table.Columns) {
		return n - 1, nil
	}
	return -1, nil
}

// quoteNames puts backquotes around each run of tokens that spells a column, such as p44/42 or
// Sepal.Length, and that has no other meaning because it begins with no column or function.
func (x *index) quoteNames(tokens []string) (quoted []string) {
	const longest = 16 // tokens
	for len(tokens) > 0 {
		word, n := tokens[0], 1
		first, _ := utf8.DecodeRuneInString(word)
		if unicode.IsLetter(first) && x.folded[fold(word)] != nil && strings.Contains(word, ".") {
			word = "`" + word + "`"
		} else if unicode.IsLetter(first) && x.folded[fold(word)] == nil && dialect().Functions[word].Call == nil && word != "pi" {
			for end := 2; end <= min(longest, len(tokens)); end++ {
				name := strings.Join(tokens[:end], "")
				if x.folded[fold(name)] != nil {
					word, n = "`"+name+"`", end
				}
			}
		}
		quoted, tokens = append(quoted, word), tokens[n:]
	}
	return quoted
}

// uniqueName returns a name by which a formula finds the column.
func (x *index) uniqueName(column int) string {
	name := x.table.Columns[column].Name
	if j, _ := x.find(name); j != column || strings.Contains(name, "`") {
		return table.PositionalName(column)
	}
	return name
}

func equal(a, b string) bool { return a == b }

// indexIn returns the 2 of x2, x_2, x.2 or x[2], if the stem is x.
func indexIn(name, stem string, same func(a, b string) bool) (int, bool) {
	if len(name) <= len(stem) || !same(name[:len(stem)], stem) {
		return 0, false
	}
	digits := name[len(stem):]
	if strings.ContainsAny(digits[:1], "_.[") {
		digits = strings.TrimSuffix(digits[1:], "]")
	}
	n, err := strconv.ParseUint(digits, 10, 31)
	return int(n), err == nil
}

// spell writes a column's name as a formula needs it.
func spell(name string) string {
	if name == "" || unicode.IsDigit(rune(name[0])) || strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		return fmt.Sprintf("`%.80s`", name)
	}
	return fmt.Sprintf("%.80s", name)
}

func nameOf(t *table.Table) string { return cmp.Or(t.Name, "the table") }

func allColumns(t *table.Table) []int {
	columns := make([]int, len(t.Columns))
	for j := range columns {
		columns[j] = j
	}
	return columns
}

func namesOf(t *table.Table, columns []int) []string {
	names := make([]string, len(columns))
	for i, j := range columns {
		names[i] = t.Columns[j].Name
	}
	return names
}

func listColumns(t *table.Table, columns []int) string {
	names := namesOf(t, columns)
	for i, name := range names {
		names[i] = spell(name)
	}
	return abridge(names, shownColumns)
}
