package table

import (
	"bytes"
	"math"
	"slices"
)

// A Want asks for one column.
type Want struct {
	Column int
	AsText bool
	Into   []float64 // if not nil, room for the whole column, to decode straight into
}

// A Block holds consecutive rows of the wanted columns. It is meant to be reused.
type Block struct {
	N       int
	Numbers [][]float64 // by want; NaN where missing or Unreadable
	Texts   [][]string  // by want; valid until the block is reused
	First   int         // the line at which the block starts
	Offsets []int32     // each row's line less First; empty if rows and lines agree
	Skipped Skipped
	Last    bool // whether it ends a table of text, in which case it holds all the LastRows

	Cell   func(row, column int) string // as the file spells it, for messages; nil if cells are not text
	Buffer bytes.Buffer                 // for the format's own use
}

// Line returns the line of the file that holds a row.
func (b *Block) Line(row int) int {
	if len(b.Offsets) > 0 {
		return b.First + int(b.Offsets[row])
	}
	return b.First + row
}

// Reset makes room for n rows that start at the given line.
func (b *Block) Reset(wants []Want, first, n int) {
	if b.Numbers == nil {
		b.Numbers, b.Texts = make([][]float64, len(wants)), make([][]string, len(wants))
	}
	b.First, b.Offsets, b.Skipped = first, b.Offsets[:0], Skipped{}
	for k, w := range wants {
		switch {
		case w.AsText:
			b.Texts[k] = slices.Grow(b.Texts[k][:0], n)
		case w.Into != nil:
			b.Numbers[k] = w.Into[first-1:]
		default:
			b.Numbers[k] = slices.Grow(b.Numbers[k][:0], n)
		}
	}
	b.Resize(wants, n)
}

// Resize sets the number of rows, within the room that Reset made.
func (b *Block) Resize(wants []Want, n int) {
	b.N = n
	for k, w := range wants {
		if w.AsText {
			b.Texts[k] = b.Texts[k][:n]
		} else {
			b.Numbers[k] = b.Numbers[k][:n]
		}
	}
}

// unreadableBits is a NaN that no program writes.
const unreadableBits = 0x7ff8_6d73_6421_0bad

// Unreadable stands for a cell that is neither a number nor a missing value.
// Such a cell is an error only if its row is used.
func Unreadable() float64 { return math.Float64frombits(unreadableBits) }

// IsUnreadable tells Unreadable from the NaN of a missing value.
func IsUnreadable(v float64) bool { return math.Float64bits(v) == unreadableBits }
