package data

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"msd/diag"
	"msd/runtime/data/table"
)

// A choice records where each variable's values come from.
type choice struct {
	table   *table.Table
	sources [][]source // by variable
	weights *source
	cluster *source
	queues  map[string][][]cell // by cluster, then lagged input; they run on from file to file
	empty   []int               // columns that would be data if they held numbers
	absence error               // see Set.Absence
	notes   []string
}

// A source is a column or a formula.
type source struct {
	text    string       // the column's name, or the formula
	column  int          // -1 for a formula
	setting diag.Setting // where a formula came from
	labels  *labels      // of a cluster or a factor
}

// A matcher gives columns to variables.
type matcher struct {
	*choice
	index   *index
	earlier map[string][]string
	taken   []bool              // by column
	design  []bool              // the columns that weights and clusters read, which a variable takes only by name
	levels  map[string][]string // that the request gives to factors
}

// choose serves weights, bindings and names first. The data variable may then
// take the numeric columns that are left.
func choose(t *table.Table, req Request) (*choice, error) {
	c := &choice{table: t, sources: make([][]source, len(req.Variables)), queues: map[string][][]cell{}}
	m := &matcher{choice: c, index: newIndex(t), taken: make([]bool, len(t.Columns)), levels: req.Levels, earlier: req.Earlier}
	for setting, text := range map[diag.Setting]string{weightsOption: req.Weights, samplingOption: req.SamplingWeights} {
		if text == "" {
			continue
		}
		s, err := m.parseSource(setting, text)
		if err != nil {
			return nil, err
		}
		c.weights = &s
	}
	if req.Cluster != "" {
		s, err := m.parseLabel(clusterOption, req.Cluster)
		if err != nil {
			return nil, err
		}
		s.labels, c.cluster = newLabels(req.clusters), &s
	}
	m.design, m.taken = m.taken, make([]bool, len(t.Columns))
	for _, s := range []*source{c.weights, c.cluster} {
		if s != nil && s.column >= 0 {
			m.taken[s.column] = true
		}
	}
	for i, v := range slices.Backward(req.Variables) {
		if v.Scalar {
			v.Size = 1
		}
		var err error
		if text, ok := req.Bind[v.Name]; ok {
			c.sources[i], err = m.bind(v, text)
		} else {
			c.sources[i], err = m.match(v, i == 0)
		}
		if err != nil && i == 0 && req.observationIsOptional() {
			c.sources[0], c.absence = nil, err
		} else if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (m *matcher) take(columns ...int) ([]source, error) {
	sources := make([]source, len(columns))
	for i, j := range columns {
		c := m.table.Columns[j]
		if c.Kind == table.Text {
			return nil, diag.Errorf("%s: column %s holds text such as %s, not numbers; correct it, or choose another with %v",
				nameOf(m.table), spell(c.Name), table.Quote(c.Example), bindOption)
		}
		m.taken[j] = true
		sources[i] = source{text: c.Name, column: j}
	}
	return sources, nil
}

// bind reads a formula, or a list of formulas and ranges of columns.
func (m *matcher) bind(v Variable, text string) ([]source, error) {
	setting := diag.Set("bind", v.Name)
	var sources []source
	for _, item := range listItems(text) {
		if from, to, ok := m.columnRange(item); ok {
			columns, err := m.take(allColumns(m.table)[from : to+1]...)
			if err != nil {
				return nil, err
			}
			sources = append(sources, columns...)
			continue
		}
		s, err := m.parseItem(setting, item)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	if slices.ContainsFunc(sources, func(s source) bool { return s.labels != nil }) {
		return sources, nil // whose number of columns the rows will show
	}
	return sources, v.checkSize(len(sources))
}

// parseItem reads a factor, a column or a formula.
func (m *matcher) parseItem(setting diag.Setting, text string) (source, error) {
	argument, isFactor := factorArgument(text)
	if !isFactor || m.wholeName(text) >= 0 {
		return m.parseSource(setting, text)
	}
	s, err := m.parseLabel(setting, argument)
	s.labels = newLabels(m.levels[s.text])
	if s.column >= 0 {
		s.labels.order = m.table.Columns[s.column].Levels
	}
	return s, err
}

// columnRange reads "first:last".
func (m *matcher) columnRange(text string) (from, to int, ok bool) {
	first, last, found := strings.Cut(text, ":")
	from, to = m.wholeName(first), m.wholeName(last)
	return from, to, found && 0 <= from && from <= to
}

// wholeName returns the column that text names, with or without backquotes, or -1.
func (m *matcher) wholeName(text string) int {
	if text = strings.TrimSpace(text); isLiteral(text) {
		return -1
	}
	j, _ := m.index.find(strings.Trim(text, "`")) // Compiling it reports any error.
	return j
}

func (m *matcher) parseSource(setting diag.Setting, text string) (source, error) {
	if name := strings.TrimSpace(text); isLiteral(name) && m.index.folded[name] != nil {
		return source{}, diag.Errorf("%v: %s could be a number or the column of that name; write `%[2]s` for the column, or (%[2]s) for the number", setting, name)
	}
	if j := m.wholeName(text); j >= 0 {
		sources, err := m.take(j)
		if err != nil {
			return source{}, err
		}
		return sources[0], nil
	}
	s := source{text: strings.TrimSpace(text), column: -1, setting: setting}
	return s, m.takeInputs(s, aNumber)
}

// takeInputs checks a formula, and takes the columns that it reads. One that it only lags may still be the data.
func (m *matcher) takeInputs(s source, result resultKind) error {
	f, err := compile(m.index, s.setting, s.text, result)
	if err != nil {
		return err
	}
	for _, in := range f.inputs {
		m.taken[in.column] = m.taken[in.column] || in.lag == 0
	}
	return nil
}

func (m *matcher) match(v Variable, isData bool) ([]source, error) {
	if v.wholeTable {
		return m.takeAll()
	}
	earlier := m.earlierColumns(v)
	if earlier != nil {
		return m.take(earlier...)
	}
	columns, err := m.byName(v)
	if err == nil && columns != nil && isData && v.Size == 0 {
		err = m.checkOthers(v, columns)
	}
	if err == nil && columns == nil {
		if !isData || m.earlier[v.Name] != nil && m.table.Named {
			return nil, m.unmatched(v, m.spare(table.Data), "")
		}
		columns, err = m.remaining(v)
	}
	if err != nil {
		return nil, err
	}
	return m.take(columns...)
}

// checkOthers deals with numeric columns beside those that a vector of any size takes by name.
// Several columns called x1, x2, ... are clearly meant; a lone x, or R's X1, may be chance.
func (m *matcher) checkOthers(v Variable, named []int) error {
	all := m.spare(table.Data)
	others := slices.DeleteFunc(slices.Clone(all), func(j int) bool { return slices.Contains(named, j) })
	switch {
	case len(others) == 0:
	case len(named) > 1 && strings.HasPrefix(m.table.Columns[named[0]].Name, v.Name):
		m.notes = append(m.notes, fmt.Sprintf("not fitted, for not being called %s1, %[1]s2, ...: %s", v.Name, listColumns(m.table, others)))
	default:
		return diag.Errorf("%s: %s could be only %s, by name (%v), or all the numeric columns (%v); say which",
			nameOf(m.table), v.Name, listColumns(m.table, named), m.suggestBind(v, named), m.suggestBind(v, all))
	}
	return nil
}

// byName returns the column NAME or the columns NAME1, NAME2, ..., or nil.
func (m *matcher) byName(v Variable) ([]int, error) {
	if !m.table.Named {
		return nil, nil
	}
	single, err := m.single(v)
	if err != nil || single >= 0 && v.Size == 1 {
		return []int{single}, err
	}
	numbered, err := m.numbered(v)
	switch {
	case err != nil:
		return nil, err
	case numbered != nil && v.Size > 0 && len(numbered) != v.Size:
		if single >= 0 && len(numbered)+1 == v.Size { // x, x.1, x.2: repeated names, made unique.
			return nil, nil
		}
		return nil, diag.Errorf("%s needs %s, but %s has %d with its name (%s); choose with %v",
			v.Name, table.Count(v.Size, "column"), nameOf(m.table), len(numbered), listColumns(m.table, numbered), m.suggestBind(v, numbered))
	case numbered == nil && single >= 0 && v.Size == 0:
		return []int{single}, nil
	}
	return numbered, nil
}

// single finds the column of the variable's own name. R's X is not a model's x.
func (m *matcher) single(v Variable) (int, error) {
	j, err := m.index.find(v.Name)
	if j < 0 {
		return -1, err
	}
	c := m.table.Columns[j]
	switch {
	case c.Name == v.Name && (v.Size == 1 || c.Role == table.Data):
	case c.Role == table.RowNames, c.Role == table.Spare && v.Size != 1:
		return -1, nil
	case c.Role == table.Doubtful && v.Size <= 1 && c.Name == "X":
		return -1, m.doubtful(v, j)
	}
	return j, nil
}

// numbered finds NAME1, NAME2, ... (or from NAME0) in the order of their numbers.
func (m *matcher) numbered(v Variable) ([]int, error) {
	type entry struct{ number, column int }
	var entries []entry
	for _, same := range []func(a, b string) bool{strings.EqualFold, equal} {
		var found []entry
		for j, c := range m.table.Columns {
			if n, ok := indexIn(c.Name, table.CleanName(v.Name), same); ok && c.Role != table.RowNames && !m.taken[j] {
				found = append(found, entry{n, j})
			}
		}
		slices.SortStableFunc(found, func(a, b entry) int { return cmp.Compare(a.number, b.number) })
		// Letter case counts only where it tells two columns apart.
		if entries = found; len(slices.CompactFunc(slices.Clone(found), func(a, b entry) bool { return a.number == b.number })) == len(found) {
			break
		}
	}
	if len(entries) == 0 || entries[0].number > 1 {
		return nil, nil
	}
	columns := make([]int, len(entries))
	for i, e := range entries {
		columns[i] = e.column
	}
	for i, e := range entries {
		if e.number != entries[0].number+i {
			return nil, diag.Errorf("%s: the columns for %s skip or repeat a number (%s); rename them, or choose with %v",
				nameOf(m.table), v.Name, listColumns(m.table, columns), m.suggestBind(v, columns))
		}
	}
	return columns, nil
}

// spare lists the columns of numbers with the given roles that nothing has taken.
func (m *matcher) spare(roles ...table.Role) []int {
	return m.free(func(c table.Column) bool { return c.Kind == table.Number && slices.Contains(roles, c.Role) })
}

func (m *matcher) free(fits func(table.Column) bool) []int {
	return slices.DeleteFunc(allColumns(m.table), func(j int) bool { return m.taken[j] || m.design[j] || !fits(m.table.Columns[j]) })
}

// remaining returns the numeric columns that are left, if their number fits.
// Doubtful columns and those of true and false join them only if the size calls for it.
func (m *matcher) remaining(v Variable) ([]int, error) {
	plain := m.spare(table.Data)
	if doubtful := m.spare(table.Doubtful); len(doubtful) > 0 && v.Size == 0 {
		return nil, m.doubtful(v, doubtful[0])
	}
	labels := m.spare(table.Spare, table.Doubtful)
	withBooleans := m.free(func(c table.Column) bool { return c.Kind <= table.Boolean && c.Role == table.Data })
	for _, columns := range [][]int{plain, withBooleans, m.spare(table.Data, table.Doubtful)} {
		if len(columns) == 0 || v.Size > 0 && len(columns) != v.Size {
			continue
		}
		if left := slices.DeleteFunc(labels, func(j int) bool { _, used := slices.BinarySearch(columns, j); return used }); len(left) > 0 {
			m.notes = append(m.notes, "not fitted, for seeming to label the rows (a binding overrides this): "+listColumns(m.table, left))
		}
		m.empty = m.free(func(c table.Column) bool {
			return c.Sparse && c.Role == table.Data && (c.Kind == table.Empty || v.Size == 0)
		})
		empty := m.free(func(c table.Column) bool { return c.Kind == table.Empty && c.Role == table.Data })
		if len(empty) > 0 && v.Size == 0 {
			m.notes = append(m.notes, "not fitted, for holding only missing values: "+listColumns(m.table, empty))
		}
		return columns, nil
	}
	return nil, m.unmatched(v, plain, m.describeUnusable())
}

func (m *matcher) describeUnusable() string {
	var parts []string
	for _, j := range m.free(func(c table.Column) bool { return c.Kind != table.Number || c.Role != table.Data }) {
		switch c := m.table.Columns[j]; c.Kind {
		case table.Text:
			parts = append(parts, fmt.Sprintf("%s holds text such as %s", spell(c.Name), table.Quote(c.Example)))
		case table.Empty:
			parts = append(parts, spell(c.Name)+" holds only missing values")
		case table.Boolean:
			parts = append(parts, spell(c.Name)+" holds true and false")
		default:
			parts = append(parts, spell(c.Name)+" seems to label the rows, so only a binding selects it")
		}
	}
	return strings.Join(parts[:min(len(parts), 5)], "\n  ")
}

func (m *matcher) doubtful(v Variable, j int) error {
	return diag.Errorf("%s: column %s could label the rows (%v) or be data (%v); say which",
		nameOf(m.table), spell(m.table.Columns[j].Name), m.suggestBind(v, m.spare(table.Data)), m.suggestBind(v, m.spare(table.Data, table.Doubtful)))
}

func (m *matcher) unmatched(v Variable, numeric []int, unusable string) error {
	var b strings.Builder
	t := m.table
	switch {
	case t.Shape != nil && v.Size > 0:
		fmt.Fprintf(&b, "%s needs %s, but %s holds %d×%d matrices", v.Name, table.Count(v.Size, "column"), nameOf(t), t.Shape[0], t.Shape[1])
	case v.Scalar:
		fmt.Fprintf(&b, "%s needs one column, but %s has none called %s", v.Name, nameOf(t), v.Name)
	case v.Size > 0:
		fmt.Fprintf(&b, "%s needs %s, but %s has none called %s1, %[4]s2, ...", v.Name, table.Count(v.Size, "column"), nameOf(t), v.Name)
	default:
		fmt.Fprintf(&b, "%s needs columns, but %s has none called %s1, %[3]s2, ...", v.Name, nameOf(t), v.Name)
	}
	problem := diag.Errorf("%s and no numeric column to spare", b.String())
	if len(numeric) > 0 {
		problem = diag.Errorf("%s and has %s (%s); choose with %v",
			b.String(), table.Count(len(numeric), "numeric column"), listColumns(t, numeric), m.suggestBind(v, numeric))
	}
	b.Reset()
	if unusable != "" {
		b.WriteString("\n  " + unusable)
	}
	if t.Exact && t.Rows == v.Size && len(numeric) > v.Size {
		b.WriteString("\n  each observation must be a row, so the array may need transposing")
	}
	for _, note := range t.Notes {
		b.WriteString("\n  " + note)
	}
	return diag.Errorf("%w%s", problem, b.String())
}

func (m *matcher) suggestBind(v Variable, columns []int) diag.Setting {
	if v.Size > 0 {
		columns = columns[:min(v.Size, len(columns))]
	}
	list := listColumns(m.table, columns)
	switch {
	case len(columns) > 6 && slices.IsSorted(columns) && columns[len(columns)-1]-columns[0] == len(columns)-1:
		list = "[" + listColumns(m.table, columns[:1]) + ":" + listColumns(m.table, columns[len(columns)-1:]) + "]"
	case len(columns) < max(1, v.Size):
		list = "..."
	case !v.Scalar:
		list = "[" + list + "]"
	}
	return diag.Set("bind", v.Name+"="+list)
}
