package lang

import (
	"slices"
	"strconv"
	"strings"

	"msd/symbolic"
)

// Names holds, for each variable, parameter or report that runs along named columns, the names along each of its axes.
// An axis that keeps its numbers has nil.
type Names map[string][][]string

// Along returns the name of a position, counted from 0, on one axis of the named value. Failing that it is the position's number.
func (n Names) Along(name string, axis, position int) string {
	if axis >= len(n[name]) || position >= len(n[name][axis]) {
		return strconv.Itoa(position + 1)
	}
	return nameAt(n[name][axis], position)
}

// nameAt quotes a name that could be taken for the number of another position.
func nameAt(names []string, position int) string {
	number, err := strconv.Atoi(names[position])
	if err == nil && 1 <= number && number <= len(names) && number != position+1 {
		return strconv.Quote(names[position])
	}
	return names[position]
}

// Label names an entry, counted row by row, of a value with the given shape, as in K[height, age] or K[2, 1]. The value may be an item of an array.
func (n Names) Label(name string, shape []int, entry int) string {
	var at []string
	array, place, inArray := ItemOf(name)
	if inArray {
		at = append(at, n.Along(array, 0, place))
	}
	stride := symbolic.Elements(shape)
	for _, size := range shape {
		stride /= size
		at = append(at, n.Along(array, len(at), entry/stride%size))
	}
	if at == nil {
		return name
	}
	return array + "[" + strings.Join(at, ", ") + "]"
}

// set keeps the names along a value's axes, if it has any.
func (n Names) set(name string, axes [][]string) {
	if slices.ContainsFunc(axes, func(names []string) bool { return names != nil }) {
		n[name] = axes
	}
}

// completed numbers the positions that have no name. It returns nil if none has one, or if two have the same.
func completed(names []string) []string {
	all, named := slices.Clone(names), false
	for position, name := range all {
		named = named || name != ""
		if name == "" {
			all[position] = strconv.Itoa(position + 1)
		}
	}
	if !named || len(slices.Compact(slices.Sorted(slices.Values(all)))) < len(all) {
		return nil
	}
	return all
}
