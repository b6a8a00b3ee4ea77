package lang

import (
	"fmt"
	"strconv"
	"strings"

	"msd/symbolic"
)

// Below the language, each item of an array such as spd[d][k] is a parameter of its own, named as a model picks it.
// Any type can therefore make an array, and needs no code for that.

// operationsPerItem is what an item costs, with its share of the derivatives, against MaxExpansion.
const operationsPerItem = 50

// array returns the array of the declared number of parameters like item.
func (e *elaborator) array(d *definition, item Param) (Param, error) {
	count, err := e.sizeAt(d, d.Type.Count)
	if err != nil {
		return item, err
	}
	if err := e.spend(d.Type.Count.At(), count*operationsPerItem); err != nil {
		return item, err
	}
	p := item
	p.Var = &symbolic.Var{Name: item.Name, Shape: append([]int{count}, item.Shape...), Role: symbolic.Parameter}
	for k := range count {
		v := *item.Var
		v.Name = ItemName(item.Name, k)
		p.items = append(p.items, &v)
	}
	return p, checkValue(p.Span, p.Tensor())
}

// Items returns the items of an array. Any other parameter is its own only item.
func (p Param) Items() []Param {
	if p.items == nil {
		return []Param{p}
	}
	items := make([]Param, len(p.items))
	for k, v := range p.items {
		items[k] = p
		items[k].Var, items[k].items = v, nil
		if p.Start != nil {
			items[k].Start = p.Start[k*v.Size() : (k+1)*v.Size() : (k+1)*v.Size()]
		}
	}
	return items
}

// ItemName names the item of an array at a place, counted from 0.
func ItemName(array string, place int) string { return fmt.Sprintf("%s[%d]", array, place+1) }

// ItemOf returns the array that a parameter's name is in, and its place there, counted from 0.
// For a name that is in none, it returns the name itself and false.
func ItemOf(name string) (array string, place int, ok bool) {
	array, index, ok := strings.Cut(name, "[")
	number, _ := strconv.Atoi(strings.TrimSuffix(index, "]"))
	return array, number - 1, ok
}
