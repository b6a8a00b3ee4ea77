package table

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// MaxColumns is the most columns that a table may have.
const MaxColumns = 100_000

// BlockBytes is how much of a file goes into one block: it stays in the cache.
const BlockBytes = 256 << 10

// LastRows is how many rows at the end of a table may be summaries of the others.
const LastRows = 12

// Options settle what a file leaves open. The zero value detects everything.
type Options struct {
	Separator string // one character, "tab", "space" or "none"
	Decimal   string // "." or ","
	Header    string // "yes" or "no"
	Skip      int    // lines to pass over first
	SkipLast  int    // lines to pass over at the end
	Comments  string // "yes" or "no": whether a line that holds data but starts with # is a comment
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
	Doubtful      // as likely to label the rows as to be data
)

// A Column describes one column of a table.
type Column struct {
	Name    string // PositionalName, if the file gives none
	Kind    Kind
	Role    Role
	Example string // a cell of a text column
	Bits    int    // 32 or 16 for floating-point numbers stored in fewer than 64
	Sparse  bool   // whether its first rows hold only missing values or a few words, so that numbers may yet come

	Levels []string // of a text column, if they have an order of their own
}

// PositionalName names the column at index j: col1, col2 and so on.
func PositionalName(j int) string { return "col" + strconv.Itoa(j+1) }

// UnnamedColumns returns n columns of numbers, named by position.
func UnnamedColumns(n int) []Column {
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
	Shape   []int // if each row is a matrix, whose entries the columns hold row by row
	Named   bool  // whether the file names its columns
	AllText bool  // whether any column can be read as text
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
		_ = Try(release)
	}
	t.closers = nil
}

// OnClose has Close call release, before those that were given earlier.
func (t *Table) OnClose(release func() error) { t.closers = append(t.closers, release) }

// Note tells the user of a choice that was made in reading the file.
func (t *Table) Note(format string, args ...any) {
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

// SetRows makes t a table in which any row can be reached directly. Calls of decode run in
// parallel, and each fills the b.N rows from b.First, counted from 1.
func (t *Table) SetRows(rows, rowBytes int, decode func(*Block, []Want) error) {
	t.Rows, t.Fewest, t.Exact, t.NoRows = rows, rows, true, rows == 0
	step := max(16, BlockBytes/max(1, rowBytes)) &^ 7 // Whole cache lines of each column.
	t.Read = func(wants []Want) Next {
		done := 0
		return func(b *Block) (func() error, error) {
			if done == rows {
				return nil, io.EOF
			}
			b.Reset(wants, done+1, min(step, rows-done))
			done += b.N
			return func() error { return decode(b, wants) }, nil
		}
	}
}

// CleanName puts a name into one Unicode form and makes it safe to print.
func CleanName(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, name)
	return strings.Clone(norm.NFC.String(strings.TrimSpace(name)))
}
