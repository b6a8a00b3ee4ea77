package explain

import (
	"slices"
	"strings"

	"msd/lang"
	"msd/lang/syntax"
	"msd/symbolic/format"
)

// Scope returns the names of a model, perhaps a draft, for printing formulas in them.
func Scope(file *lang.File, model *lang.Model, inputs lang.Inputs) format.Scope {
	var scope format.Scope
	for _, v := range slices.Concat(model.Consts, model.Lets) {
		scope.Values = append(scope.Values, format.Named{Name: v.Name, Value: v.Value})
	}
	for _, s := range file.Statements {
		if s.Keyword != syntax.Fn && s.Name.Text != string(s.Keyword) {
			scope.Reserved = append(scope.Reserved, s.Name.Text)
		}
		if s.Type == nil {
			continue
		}
		for _, x := range s.Type.Axes() {
			name, ok := x.(*syntax.Name)
			if !ok || slices.ContainsFunc(scope.Sizes, func(size format.Size) bool { return size.Name == name.Text }) {
				continue
			}
			if value, err := file.Evaluate(inputs, name); err == nil {
				n, _ := value.Body.Number()
				scope.Sizes, scope.Reserved = append(scope.Sizes, format.Size{Name: name.Text, Value: int(n)}), append(scope.Reserved, name.Text)
			}
		}
	}
	return scope
}

// declarations returns the statements that say what the names in the formulas are.
func declarations(r Request) []string {
	lines := []string{}
	for _, s := range r.File.Statements {
		text := s.Text
		switch set, overridden := r.Inputs.Set[s.Name.Text]; {
		case s.Keyword == syntax.Const && overridden:
			text = "const " + s.Name.Text + " = " + set
		case !slices.Contains([]syntax.Keyword{syntax.Data, syntax.Given, syntax.Param, syntax.Const}, s.Keyword):
			continue
		}
		var words []string
		for line := range strings.Lines(text) {
			code, _, _ := strings.Cut(line, "#")
			words = append(words, strings.Fields(code)...)
		}
		if line := []rune(strings.Join(words, " ")); len(line) > width {
			lines = append(lines, string(line[:width-4])+" …")
		} else {
			lines = append(lines, string(line))
		}
	}
	for _, name := range r.File.SizeNames() {
		if size, err := r.File.Evaluate(r.Inputs, &syntax.Name{Text: name}); err == nil {
			lines = append(lines, name+" = "+format.Text(size))
		}
	}
	return lines
}
