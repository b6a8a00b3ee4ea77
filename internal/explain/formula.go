package explain

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"msd/lang"
	"msd/symbolic"
	"msd/symbolic/format"
)

// Formula prints a value of a file, which may be unfinished, in the file's own names.
// Sizes that only data could give stay names where they can, as in Derive.
func Formula(file *lang.File, inputs lang.Inputs, value func(lang.Inputs) (symbolic.Tensor, error)) (string, error) {
	text, err := formula(file, inputs, value, nil)
	unknown := unknownSizes(file, inputs)
	if !errors.Is(err, lang.ErrNoData) || len(unknown) == 0 {
		return text, err
	}
	with := func(sizes []int) lang.Inputs {
		filled := inputs
		filled.Sizes = map[string]int{}
		maps.Copy(filled.Sizes, inputs.Sizes)
		for k, name := range unknown {
			filled.Sizes[name] = sizes[k%len(sizes)]
		}
		return filled
	}
	for attempt := range slices.Chunk(standIns, 2) {
		first, err := formula(file, with(attempt[0]), value, unknown)
		if err != nil {
			break
		}
		if second, err := formula(file, with(attempt[1]), value, unknown); err == nil && first == second {
			return first, nil
		}
	}
	small := with([]int{3, 2, 4})
	text, err = formula(file, small, value, nil)
	for _, name := range unknown {
		text += fmt.Sprintf("\n  for %s = %d, since there is no data to give it", name, small.Sizes[name])
	}
	return text, err
}

func formula(file *lang.File, inputs lang.Inputs, value func(lang.Inputs) (symbolic.Tensor, error), standIns []string) (string, error) {
	t, err := value(inputs)
	if err != nil {
		return "", err
	}
	model, err := file.Draft(inputs)
	if err != nil {
		return "", err
	}
	scope := Scope(file, model, inputs)
	// To answer "z" with "z" would say nothing.
	scope.Values = slices.DeleteFunc(scope.Values, func(v format.Named) bool { return v.Value.Entry().Same(t.Entry()) })
	scope.Abridge = true
	for k, size := range scope.Sizes {
		scope.Sizes[k].StandIn = slices.Contains(standIns, size.Name)
	}
	return format.NewPrinter(scope).Print(t).String(), nil
}
