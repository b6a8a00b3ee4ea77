package study

import (
	"fmt"
	"slices"

	"msd/diag"
)

// Methods returns those that were compared, in order.
func (r *Result) Methods() (methods []string) {
	for _, c := range r.Cells {
		if !slices.Contains(methods, c.Method) {
			methods = append(methods, c.Method)
		}
	}
	return methods
}

// Notes says, once for each method, what the table cannot: refusals, the causes of failures, and warnings.
func (r *Result) Notes() (notes []*diag.Message) {
	for _, method := range r.Methods() {
		cells := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return c.Method != method })
		notes = slices.Concat(notes, refusalNote(cells), tallyNotes(cells))
	}
	return notes
}

func refusalNote(cells []Cell) []*diag.Message {
	refused := slices.DeleteFunc(slices.Clone(cells), func(c Cell) bool { return c.Refused == "" })
	if len(refused) == 0 {
		return nil
	}
	where := ""
	if len(refused) < len(cells) {
		where = fmt.Sprintf(" at %d of %d settings, the first being %s", len(refused), len(cells), refused[0].setting)
	}
	return []*diag.Message{diag.Errorf("%s is invalid and was not run%s (%v runs it anyway): %s", cells[0].Method, where, diag.Option("no-checks"), refused[0].Refused)}
}

// tallyNotes adds up each cause over one method's settings.
func tallyNotes(cells []Cell) (notes []*diag.Message) {
	var all Cell
	fits := 0
	for _, c := range cells {
		if c.Refused == "" {
			all.tally(c.setting, c.Outcomes)
			fits += len(c.Outcomes)
		}
	}
	note := func(t Tally, what string) *diag.Message {
		return diag.Errorf("%d of %d %s fits %s; the first was at %s: %s", t.Count, fits, cells[0].Method, what, t.setting.place(t.Replicate), t.Message)
	}
	for _, t := range all.Failures {
		notes = append(notes, note(t, "failed ("+t.Cause+") and are left out"))
	}
	if all.Warned != nil {
		notes = append(notes, note(*all.Warned, "gave a warning"))
	}
	return notes
}
