package lang

import (
	"msd/lang/syntax"
	"msd/symbolic"
)

// Limits on a model, besides those of package syntax on its text.
const (
	MaxImports   = 200     // files
	MaxDimension = 100_000 // entries of a range, or along one axis of a variable
	MaxEntries   = 1 << 22 // entries of one value, over all turns of the loops around it
	MaxExpansion = 150_000 // operations that functions and unrolled loops may expand into
	MaxDepth     = 5000    // operations, calls and definitions, one inside another
)

// entriesPerOperation is how many computed numbers count as one operation: they take as much memory.
const entriesPerOperation = 120

// spend counts operations against MaxExpansion.
func (e *elaborator) spend(at syntax.Span, operations int) error {
	e.spent += operations
	if e.spent > MaxExpansion {
		return at.Errorf("the model expands into more than %d operations: use vectors and matrices in place of loops and nested calls, and name repeated parts with let", MaxExpansion)
	}
	return nil
}

func tooDeep(at syntax.Span) error {
	return at.Errorf("definitions and calls are nested more than %d deep here: write the model in fewer steps", MaxDepth)
}

// checkSize refuses a value of too many axes or entries.
func checkSize(at syntax.Span, t symbolic.Tensor) error {
	if t.Rank() > 2 {
		return at.Errorf("this has %d axes, but a value is a number, a vector or a matrix", t.Rank())
	}
	return checkEntries(at, append(loopIndices(t), t.Axes...))
}

func checkEntries(at syntax.Span, indices []symbolic.Index) error {
	entries := 1.0
	for _, i := range indices {
		entries *= float64(i.Size)
	}
	if entries > MaxEntries {
		return at.Errorf("this has %.0f entries, and the limit is %d: check the sizes and ranges", entries, MaxEntries)
	}
	return nil
}
