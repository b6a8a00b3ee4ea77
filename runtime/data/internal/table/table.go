// Package table presents a file in any supported format as named columns, read
// in blocks of rows that can be decoded in parallel. It knows nothing of models.
package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Limits on input. docs/data.md lists them.
const (
	MaxColumns    = 100_000
	maxLineBytes  = 8 << 20
	maxSpoolBytes = 16 << 30
)

// blockBytes is how much of a file goes into one block: it stays in the cache.
const blockBytes = 256 << 10

// Options settle what a file leaves open. The zero value detects everything.
type Options struct {
	Separator string // one character, "tab" or "space"
	Decimal   string // "." or ","
	Header    string // "yes" or "no"
	Skip      int    // lines to pass over first
	Sheet     string // a name, or a number from 1

	// Wanted reports whether the caller is looking for a column of that name,
	// which tells a header from a title. It may be nil.
	Wanted func(name string) bool
}

// A Kind is the type of a column's cells, judged from the first rows.
type Kind uint8

// The kinds of column.
const (
	Number  Kind = iota
	Boolean      // read as 0 and 1
	Text         // dates too
	Empty        // only missing values so far
)

// A Role says whether a column holds observations or only labels the rows.
type Role uint8

// The roles of a column.
const (
	Data     Role = iota
	RowNames      // as R and pandas write them
	Spare         // a counter, an identifier, a date, or a column that the header leaves out
	Doubtful      // as likely to be row names as data
)

// A Column describes one column of a table.
type Column struct {
	Name    string // PositionalName, if the file gives none
	Kind    Kind
	Role    Role
	Example string // a cell of a text column
}

// PositionalName names the column at index j: col1, col2 and so on.
func PositionalName(j int) string { return "col" + strconv.Itoa(j+1) }

func unnamedColumns(n int) []Column {
	columns := make([]Column, n)
	for j := range columns {
		columns[j].Name = PositionalName(j)
	}
	return columns
}

// Skipped counts lines that are not rows.
type Skipped struct{ Blank, Comment int }

// A Table is an open file whose rows can be read once.
type Table struct {
	Name    string // for messages
	Unit    string // "line" or "row"
	Columns []Column
	Named   bool // whether the file names its columns
	AllText bool // whether any column can be read as text
	NoRows  bool
	Fewest  int      // a lower bound on the rows
	Rows    int      // an estimate, or 0 if there is none
	Exact   bool     // whether Rows is exact, so that Want.Into may be used
	Skipped Skipped  // above the first row
	Notes   []string // choices made in reading the file, for the user to check

	// Read starts reading the wanted columns.
	Read func(wants []Want) Next

	closers []func() error
}

// Next claims the next rows for b, or returns io.EOF. Calls must not overlap,
// but the functions that they return, which fill the blocks, may run in parallel.
type Next func(b *Block) (decode func() error, err error)

// Close releases the file. Nothing was written, so no error matters.
func (t *Table) Close() {
	for _, release := range slices.Backward(t.closers) {
		_ = release()
	}
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// Place names a line or row, counted from 1.
func (t *Table) Place(line int) string { return Place(t.Name, t.Unit, line) }

// Place names a line or row of a file, which may have no name.
func Place(file, unit string, line int) string {
	if file == "" {
		return fmt.Sprintf("%s %d", unit, line)
	}
	return fmt.Sprintf("%s %s %d", file, unit, line)
}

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
	Notes   []string

	cell func(row, column int) string
	raw  bytes.Buffer
}

// Line returns the line of the file that holds a row.
func (b *Block) Line(row int) int {
	if len(b.Offsets) > 0 {
		return b.First + int(b.Offsets[row])
	}
	return b.First + row
}

// Cell returns a cell as a text file spells it, and false for other formats.
func (b *Block) Cell(row, column int) (string, bool) {
	if b.cell == nil {
		return "", false
	}
	return b.cell(row, column), true
}

// reset makes room for n rows that start at the given line.
func (b *Block) reset(wants []Want, first, n int) {
	if b.Numbers == nil {
		b.Numbers, b.Texts = make([][]float64, len(wants)), make([][]string, len(wants))
	}
	b.First, b.Offsets, b.Skipped, b.Notes = first, b.Offsets[:0], Skipped{}, nil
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
	b.resize(wants, n)
}

func (b *Block) resize(wants []Want, n int) {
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

// Unreadable reports whether v stands for a cell that is neither a number nor a
// missing value. Such a cell is an error only if its row is used.
func Unreadable(v float64) bool { return math.Float64bits(v) == unreadableBits }

// Quote shows a user's text in a message, shortened and with controls escaped.
func Quote(s string) string {
	const longest = 60
	if short := fmt.Sprintf("%.*s", longest, s); len(short) < len(s) {
		return strconv.Quote(short) + "..."
	}
	return strconv.Quote(s)
}

// Count writes "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// guard runs a library's decoder, which may panic on a damaged file.
func guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return decode()
}

func (t *Table) damaged(format string, cause error) error {
	return fmt.Errorf("%s is cut short or is not a valid %s file (%w); save or copy it again", t.Name, format, cause)
}

func (t *Table) tooWide(columns int) error {
	return fmt.Errorf("%s has %d columns, and the limit is %d; each observation must be a row, so transpose it if they are columns",
		t.Name, columns, MaxColumns)
}
