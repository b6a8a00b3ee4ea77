// Package delimited reads text whose cells are set apart by commas, tabs, semicolons, bars or spaces.
//
// The top of the file shows the separator (separator.go), the header (header.go) and how each
// column writes its numbers (columns.go). The rest is cut into pieces of whole records (text.go),
// which are decoded in parallel (piece.go).
package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// Plugin returns the format, which takes the files that no other recognises.
func Plugin() table.Format {
	return table.Format{
		Name: "csv",
		Doc:  "Text separated by commas, tabs, semicolons, bars or spaces.",
		Open: func(t *table.Table, file *table.File, opts table.Options) error {
			t.Unit = "line"
			return open(t, file, opts)
		},
	}
}

// OpenCells reads the cells of a spreadsheet, written as CSV with points in its numbers.
func OpenCells(t *table.Table, cells *table.File, opts table.Options) error {
	opts.Separator = ","
	opts.Decimal = cmp.Or(opts.Decimal, cellsAreTyped)
	return open(t, cells, opts)
}

const (
	maxLineBytes      = 8 << 20 // bounds the memory that a quotation mark left open can take
	headLines         = 20      // enough to get past the titles, however long the rows are
	returnsPerNewline = 4       // with more, a lone CR ends the lines, and any LF is inside a cell
	rowMargin         = 1.1     // on the estimate of the rows, so that one allocation usually holds them
	rowGrowth         = 4       // how many times longer than the first the later rows may be
)

// cellsAreTyped is Options.Decimal for text made from a workbook: its numbers
// have points, whatever the cells that hold text suggest.
const cellsAreTyped = "typed"

// A textFile hands out delimited text in pieces that end at the end of a record.
type textFile struct {
	table     *table.Table
	in        io.Reader
	atEnd     bool
	macLines  bool   // whether a lone CR ends each line
	unread    []byte // read from in, but not handed out
	line      int    // the line at which unread starts
	splitter  splitter
	header    []string // to pass over if it comes again, as in files joined by cat
	notations []celltext.Notation
}

// open reads the top of a text file.
func open(t *table.Table, file *table.File, opts table.Options) error {
	f := &textFile{table: t, in: transform.NewReader(file, unicode.BOMOverride(transform.Nop)), line: 1}
	head, err := f.readHead(opts.Skip, file.Remedy)
	if err != nil {
		return err
	}
	t.Skipped.Comment = f.line - 1
	whole := head
	if !f.atEnd {
		whole = head[:strings.LastIndexByte(head, '\n')+1]
	}
	first, rest, _ := strings.Cut(whole, "\n")
	if excelHint().MatchString(first) {
		whole, head, f.line = rest, head[len(whole)-len(rest):], f.line+1
		t.Skipped.Comment++
		if opts.Separator == "" {
			opts.Separator = excelHint().FindStringSubmatch(first)[1]
		}
	}
	separator, records, err := f.sampleHead(whole, opts)
	if err != nil {
		return err
	}
	l, err := findLayout(t, records, separator, opts)
	if err != nil {
		return err
	}
	rows := withoutTotals(records[l.first:])
	if l.header >= 0 && records[l.header].hasWord() {
		f.header = records[l.header].cells
		rows = slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return slices.Equal(r.cells, f.header) })
	}
	describeColumns(t, l, l.names(), rows)
	f.notations = findNotations(t, rows, separator, opts.Decimal)
	f.splitter.separator = separator
	t.Read, t.AllText = f.read, true

	// Reading resumes just below the header, or at the first row if there is none.
	start := records[l.first-min(l.first, l.header+1, 1)]
	text := start.text
	t.Skipped.Blank = start.before.Blank
	t.Skipped.Comment += start.before.Comment + l.first
	f.line = start.line
	if l.header >= 0 {
		var lines int
		_, text, lines, _ = f.splitter.next(text)
		f.line += lines
		t.Skipped.Comment--
	}
	f.unread = []byte(head[len(whole)-len(text):])
	t.NoRows = len(rows) == 0 && f.atEnd && !slices.ContainsFunc(slices.Collect(strings.Lines(text)), f.isRow)
	t.Rows = int(rowMargin * float64(file.Size) * float64(strings.Count(text, "\n")+1) / float64(len(text)+1))
	t.Fewest = t.Rows / rowGrowth
	return nil
}

// excelHint matches the line that tells Excel the separator.
var excelHint = celltext.Pattern(`^"?sep=(.)"?[,;]*\r?$`)

func (f *textFile) isRow(line string) bool {
	cells, _, _, _ := f.splitter.next(line)
	return !isBlank(line, cells) && !f.splitter.isComment(line, true)
}

// readHead passes over skip lines, and returns enough text to show the layout.
func (f *textFile) readHead(skip int, remedy string) (string, error) {
	var head bytes.Buffer
	for lines := 0; lines < headLines && !f.atEnd && head.Len() <= maxLineBytes; {
		if err := f.fill(&head, max(table.BlockBytes, head.Len())); err != nil {
			return "", err
		}
		b := head.Bytes()
		if bytes.Count(b, []byte{'\r'}) > returnsPerNewline*bytes.Count(b, []byte{'\n'}) {
			f.macLines = true
			replaceReturns(b)
		}
		for ; f.line <= skip && bytes.IndexByte(head.Bytes(), '\n') >= 0; f.line++ {
			head.Next(bytes.IndexByte(head.Bytes(), '\n') + 1)
		}
		lines = 0
		for line := range strings.Lines(view(head.Bytes())) {
			if !f.splitter.isComment(line, false) && trim(line) != "" {
				lines++
				if lines == headLines {
					break
				}
			}
		}
	}
	text := view(head.Bytes())
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.Count(first, "\x00") > 1 || strings.Count(text, "\x00") > len(text)/4:
		return "", fmt.Errorf("%s is not text (or is UTF-16 without a byte-order mark); %s", f.table.Name, remedy)
	case len(first) > maxLineBytes:
		return "", f.tooLong()
	case f.line <= skip:
		return "", diag.Errorf("%s has nothing below the %s that %v passes over", f.table.Name, table.Count(skip, f.table.Unit), diag.Option("skip"))
	}
	return text, nil
}

func (f *textFile) sampleHead(text string, opts table.Options) (separator byte, records []record, err error) {
	if opts.Separator != "" {
		separator, err = parseSeparator(opts.Separator)
	} else {
		separator, err = findSeparator(f.table, text, opts.Decimal)
	}
	if err == nil {
		records, err = sample(text, f.line, separator, celltext.SampleRows)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", f.table.Name, err)
	case text == "":
		err = fmt.Errorf("%s is empty", f.table.Name)
	case len(records) == 0:
		err = fmt.Errorf("%s is empty, apart from blank lines and comments", f.table.Name)
	}
	return separator, records, err
}

// fill appends up to n bytes of the file to buffer.
func (f *textFile) fill(buffer *bytes.Buffer, n int) error {
	_, err := io.CopyN(buffer, f.in, int64(n))
	if f.atEnd = errors.Is(err, io.EOF); err != nil && !f.atEnd {
		return f.table.ReadError(err)
	}
	if f.macLines {
		replaceReturns(buffer.Bytes())
	}
	return nil
}

func replaceReturns(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

func (f *textFile) tooLong() error {
	return fmt.Errorf("%s is past the limit of %d MiB for one row; look for a quotation mark that is never closed",
		f.table.Place(f.line), maxLineBytes>>20)
}

// view treats bytes as a string for as long as they do not change.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (f *textFile) read(wants []table.Want) table.Next {
	return func(b *table.Block) (func() error, error) {
		text, err := f.nextPiece(&b.Buffer)
		if err != nil {
			return nil, err
		}
		p := piece{file: f, text: text, first: f.line, lines: strings.Count(text, "\n"), last: f.atEnd}
		f.line += p.lines
		return func() error { return p.decode(b, wants) }, nil
	}
}

// nextPiece reads whole records into buffer. It holds some text back each time,
// so that any totals at the end of the file are all in the last piece.
func (f *textFile) nextPiece(buffer *bytes.Buffer) (string, error) {
	const heldBack = table.BlockBytes / 16
	if f.atEnd && len(f.unread) == 0 {
		return "", io.EOF
	}
	buffer.Reset()
	buffer.Grow(len(f.unread))
	buffer.Write(f.unread)
	for more := max(table.BlockBytes-len(f.unread), 2*heldBack); ; more = buffer.Len() {
		if !f.atEnd {
			if err := f.fill(buffer, more); err != nil {
				return "", err
			}
		}
		text := view(buffer.Bytes())
		end := len(text)
		if !f.atEnd {
			end = f.splitter.wholeRecords(text[:end-heldBack])
		}
		if end > 0 || f.atEnd {
			f.unread = append(f.unread[:0], text[end:]...)
			return text[:end], nil
		}
		if len(text) > maxLineBytes {
			return "", f.tooLong()
		}
	}
}
