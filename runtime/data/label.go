package data

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/runtime/data/table"
)

// A cluster or a factor is a formula whose value is a label: text, a number or a truth value. Rows are read with the number
// of their label, in the order of first appearance. A factor's numbers become indicators once all its levels are known.

// maxLevels is about the most parameters that get standard errors. A column with more values is surely a measurement.
const maxLevels = 2000

// labels numbers the values of one cluster or factor.
type labels struct {
	names   []string
	numbers map[string]int
	fixed   bool     // whether the names were given, so that no other may come
	order   []string // of the levels, if the column has its own
}

func newLabels(given []string) *labels {
	l := &labels{names: slices.Clone(given), numbers: map[string]int{}, fixed: given != nil}
	for number, name := range given {
		l.numbers[name] = number
	}
	return l
}

// number returns false for a new label where there may be none.
func (l *labels) number(label string) (int, bool) {
	number, known := l.numbers[label]
	if !known && !l.fixed {
		label, number, known = strings.Clone(label), len(l.names), true
		l.names, l.numbers[label] = append(l.names, label), number
	}
	return number, known
}

// levels returns the names as they were given, or in the column's order, or else sorted: as numbers if all are, and otherwise as text.
func (l *labels) levels() []string {
	if l.fixed {
		return l.names
	}
	if l.order != nil {
		places := map[string]int{}
		for place, name := range l.order {
			places[table.CleanName(name)] = place
		}
		return slices.SortedStableFunc(slices.Values(l.names), func(a, b string) int { return cmp.Compare(places[a], places[b]) })
	}
	if slices.ContainsFunc(l.names, func(name string) bool { return !isLiteral(name) }) {
		return slices.Sorted(slices.Values(l.names))
	}
	return slices.SortedStableFunc(slices.Values(l.names), func(a, b string) int {
		x, _ := strconv.ParseFloat(a, 64)
		y, _ := strconv.ParseFloat(b, 64)
		return cmp.Compare(x, y)
	})
}

// factorArgument returns the c of "factor(c)".
func factorArgument(item string) (string, bool) {
	rest, named := strings.CutPrefix(strings.TrimSpace(item), "factor")
	rest, opens := strings.CutPrefix(strings.TrimSpace(rest), "(")
	rest, closes := strings.CutSuffix(rest, ")")
	items := listItems("[" + rest + "]")
	return strings.TrimSpace(rest), named && opens && closes && len(items) == 1 && items[0] == rest
}

// parseLabel reads a column or a formula whose values are labels.
func (m *matcher) parseLabel(setting diag.Setting, text string) (source, error) {
	s := source{text: strings.TrimSpace(text), column: m.wholeName(text), setting: setting}
	if s.column >= 0 {
		s.text, m.taken[s.column] = m.table.Columns[s.column].Name, true
		return s, nil
	}
	return s, m.takeInputs(s, aLabel)
}

// compileLabel returns the formula of a source of labels. A cluster's cells are read as text, so that long identifiers keep their digits.
func (p *plan) compileLabel(c *choice, index *index, s source) (*formula, error) {
	if s.column < 0 {
		return p.compile(index, s.setting, s.text, aLabel)
	}
	j, err := c.locate(index, s.column)
	if err != nil {
		return nil, err
	}
	f, err := p.compile(index, s.setting, "`"+index.uniqueName(j)+"`", aLabel)
	if err != nil {
		return nil, err
	}
	f.bare = true
	if s.setting == clusterOption && p.table.AllText {
		f.inputs[0].kind, f.numeric = table.Text, f.inputs[0].kind == table.Number
		p.wants[f.inputs[0].want].AsText = true
	}
	return f, nil
}

// label returns the value of a formula as a label.
func (b *batch) label(f *formula, row int) (string, error) {
	if f.bare && f.inputs[0].kind == table.Number && b.block.Cell != nil && table.IsUnreadable(b.block.Numbers[f.inputs[0].want][row]) {
		return table.CleanName(b.cell(f.inputs[0].want, row)), nil // such as 4+ or <18, which no measurement may be
	}
	result, err := b.result(f, row)
	if err != nil {
		return "", err
	}
	switch result := result.(type) {
	case bool:
		return strconv.FormatBool(result), nil
	case string:
		if f.numeric {
			return strings.TrimSuffix(result, ".0"), nil
		}
		return table.CleanName(result), nil
	}
	number, err := b.finite(f, row, result)
	return strconv.FormatFloat(number+0, 'f', -1, 64), err // Adding 0 turns -0 into 0.
}

// numberLabels fills in the outputs that are labels, for a row that is kept.
func (b *batch) numberLabels(row int) error {
	for j, out := range b.plan.outputs {
		if out.labels == nil {
			continue
		}
		number, known := out.labels.number(b.labels[j])
		switch {
		case !known:
			return diag.Errorf("%s: %s is %s, a level that the fit never saw; it has %s. Leave such rows out with %v, or fit again with them",
				b.place(row), out.name, table.Quote(b.labels[j]), abridge(out.labels.names, shownColumns), whereOption)
		case number == maxLevels && out.formula.setting != clusterOption:
			return diag.Errorf("%s: factor(%s) passes the limit of %d levels: if it is a measurement, write it without factor", b.place(row), out.name, maxLevels)
		}
		b.columns[j][row] = float64(number)
	}
	return nil
}

// bindings names the columns of each variable, and gives the levels of each factor. It needs all the rows to have been read.
func (c *choice) bindings(req Request) (bindings []Binding, levels map[string][]string, err error) {
	for i, v := range req.Variables {
		binding := Binding{Name: v.Name}
		for _, s := range c.sources[i] {
			if s.labels == nil {
				binding.Columns = append(binding.Columns, s.text)
				continue
			}
			if levels == nil {
				levels = map[string][]string{}
			}
			levels[s.text] = s.labels.levels()
			if len(levels[s.text]) < 2 {
				return nil, nil, diag.Errorf("%v: factor(%s) needs two levels or more, and has only %q: leave it out", s.setting, s.text, levels[s.text])
			}
			for _, level := range levels[s.text][1:] {
				binding.Columns = append(binding.Columns, s.text+"="+level)
			}
		}
		if err := v.checkSize(len(binding.Columns)); err != nil && (i > 0 || c.absence == nil) {
			return nil, nil, err
		}
		if slices.EqualFunc(c.sources[i], allColumns(c.table), func(s source, j int) bool { return s.column == j }) {
			binding.Shape = c.table.Shape
		}
		bindings = append(bindings, binding)
	}
	return bindings, levels, nil
}

// checkSize refuses a binding with the wrong number of columns.
func (v Variable) checkSize(columns int) error {
	if v.Scalar {
		v.Size = 1
	}
	if v.Size > 0 && columns != v.Size {
		return diag.Errorf("%v gives %s, but the model needs %d", diag.Set("bind", v.Name), table.Count(columns, "value"), v.Size)
	}
	return nil
}

// indicators returns a column for each level but the first, given the number of each row's label.
func (l *labels) indicators(numbers []float64) [][]float64 {
	levels := l.levels()
	columns, byNumber := make([][]float64, len(levels)-1), make([][]float64, len(levels))
	for k := range columns {
		columns[k] = make([]float64, len(numbers))
		byNumber[l.numbers[levels[k+1]]] = columns[k]
	}
	for row, number := range numbers {
		column := byNumber[int(number)]
		if column != nil {
			column[row] = 1
		}
	}
	return columns
}
