// Package delimited reads text whose cells are set apart by commas, tabs, semicolons, bars or spaces.
//
// The top of the file shows the separator (separator.go), the header (header.go) and the decimal
// mark. The rest is cut into pieces of whole records, which are decoded in parallel (piece.go).
// A line that holds data is used as written, or reading stops and names the setting that settles it.
package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

const (
	maxLineBytes      = 8 << 20 // bounds the memory that a quotation mark left open can take
	headLines         = 20      // enough to get past the titles, however long the rows are
	returnsPerNewline = 4       // with more, a lone CR ends the lines, and any LF is inside a cell
	rowMargin         = 1.1     // on the estimate of the rows, so that one allocation usually holds them
	rowGrowth         = 4       // how many times longer than the first the later rows may be
)

// Plugin returns the format, which takes the files that no other recognises.
func Plugin() table.Format {
	return table.Format{
		Name: "csv",
		Doc:  "Text separated by commas, tabs, semicolons, bars or spaces.",
		Open: func(t *table.Table, file *table.File, opts table.Options) error {
			t.Unit = "line"
			return Open(t, file, opts)
		},
	}
}

// A textFile hands out delimited text in pieces that end at the end of a record.
type textFile struct {
	layout
	in       io.Reader
	atEnd    bool
	macLines bool         // whether a lone CR ends each line
	unread   bytes.Buffer // read from in, but not handed out
	line     int          // the line at which unread starts
}

// Open reads the top of a text file, and describes its table.
func Open(t *table.Table, file *table.File, opts table.Options) error {
	f := &textFile{layout: layout{table: t, opts: opts}, in: transform.NewReader(file, unicode.BOMOverride(transform.Nop)), line: 1}
	head, err := f.readHead()
	if err != nil {
		return err
	}
	first, rest, _ := strings.Cut(head, "\n")
	if strings.Count(first, "\x00") > 1 || strings.Count(head, "\x00") > len(head)/4 {
		return fmt.Errorf("%s is not text (or is UTF-16 without a byte-order mark); %s", t.Name, file.Remedy)
	}
	hint := excelHint().FindStringSubmatch(first)
	if hint != nil {
		f.opts.Separator, head = cmp.Or(opts.Separator, hint[1]), rest
		f.skipTo(f.line + 1)
	}
	start, err := f.find(head, f.line)
	if err != nil {
		return err
	}
	f.skipTo(start)
	rows := f.unread.Bytes()
	t.Read, t.AllText = f.read, true
	t.NoRows = f.atEnd && len(bytes.Trim(rows, " \t\r\n,;")) == 0
	t.Rows = int(rowMargin * float64(file.Size) * float64(bytes.Count(rows, []byte{'\n'})+1) / float64(len(rows)+1))
	t.Fewest = t.Rows / rowGrowth
	return nil
}

// excelHint matches the line that tells Excel the separator.
var excelHint = celltext.Pattern(`^"?sep=(.)"?[,;]*\r?$`)

// readHead passes over the lines that the user skips, and returns enough whole lines to show the layout.
func (f *textFile) readHead() (string, error) {
	for lines := 0; lines < headLines && !f.atEnd && f.unread.Len() <= maxLineBytes; {
		if err := f.fill(&f.unread, max(table.BlockBytes, f.unread.Len())); err != nil {
			return "", err
		}
		head := view(f.unread.Bytes())
		if strings.Count(head, "\r") > returnsPerNewline*strings.Count(head, "\n") {
			f.macLines = true
			replaceReturns(f.unread.Bytes())
		}
		f.skipTo(f.opts.Skip + 1)
		lines = 0
		for line := range strings.Lines(view(f.unread.Bytes())) {
			if !strings.HasPrefix(line, "# ") && trim(line) != "" {
				lines++
			}
			if lines == headLines {
				break
			}
		}
	}
	head := f.unread.String()
	if f.atEnd {
		head = dropLines(head, f.opts.SkipLast)
	} else {
		head = head[:strings.LastIndexByte(head, '\n')+1]
	}
	switch {
	case head == "" && !f.atEnd:
		return "", f.tooLong()
	case f.line <= f.opts.Skip:
		return "", diag.Errorf("%s has nothing below the %s that %v passes over", f.table.Name, table.Count(f.opts.Skip, f.table.Unit), diag.Option("skip"))
	}
	return toUTF8(head), nil
}

// skipTo counts and drops the lines above the given one, as far as they have been read.
func (f *textFile) skipTo(line int) {
	for ; f.line < line; f.line++ {
		skipped, _, whole := strings.Cut(view(f.unread.Bytes()), "\n")
		switch {
		case !whole && (!f.atEnd || skipped == ""):
			return
		case strings.Trim(skipped, " \t\r,;") == "":
			f.table.Skipped.Blank++
		case f.line != f.header.line:
			f.table.Skipped.Comment++
		}
		f.unread.Next(len(skipped) + 1)
	}
}

// fill appends up to n bytes of the file to buffer.
func (f *textFile) fill(buffer *bytes.Buffer, n int) error {
	if f.atEnd {
		return nil
	}
	buffer.Grow(n + bytes.MinRead)
	_, err := io.CopyN(buffer, f.in, int64(n))
	f.atEnd = errors.Is(err, io.EOF)
	if err != nil && !f.atEnd {
		return f.table.ReadError(err)
	}
	if f.macLines {
		replaceReturns(buffer.Bytes())
	}
	return nil
}

func replaceReturns(text []byte) {
	copy(text, bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'}))
}

// toUTF8 takes each line that is not UTF-8 for Windows-1252, which Excel saves. No look at the
// top of a file could tell them apart, since the first accent may come anywhere.
func toUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var all strings.Builder
	decoder := charmap.Windows1252.NewDecoder()
	for line := range strings.Lines(text) {
		if !utf8.ValidString(line) {
			line, _ = decoder.String(line) // Every byte has a meaning.
		}
		all.WriteString(line)
	}
	return all.String()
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
		first, lines := f.line, strings.Count(text, "\n")
		f.line += lines
		b.Reset(wants, first, min(lines, len(text)/len(f.table.Columns))+1)
		b.Last = f.atEnd
		return func() error { return f.decode(toUTF8(text), b, wants) }, nil
	}
}

// nextPiece reads whole records into buffer. It holds some back each time, so that the last
// piece has all the lines that may be summaries, or that the user skips.
func (f *textFile) nextPiece(buffer *bytes.Buffer) (string, error) {
	if f.atEnd && f.unread.Len() == 0 {
		return "", io.EOF
	}
	buffer.Reset()
	_, _ = f.unread.WriteTo(buffer) // A buffer takes everything.
	for {
		if err := f.fill(buffer, max(table.BlockBytes-buffer.Len(), buffer.Len()/2)); err != nil {
			return "", err
		}
		text := view(buffer.Bytes())
		if f.atEnd {
			return dropLines(text, f.opts.SkipLast), nil
		}
		if strings.LastIndexByte(text, '\n') < len(text)-maxLineBytes {
			return "", f.tooLong()
		}
		lines := dropLines(text, table.LastRows+f.opts.SkipLast)
		end := f.splitter().wholeRecords(lines)
		if end > 0 {
			f.unread.WriteString(text[end:])
			return text[:end], nil
		}
		if len(lines) > maxLineBytes {
			return "", f.tooLong()
		}
	}
}

// dropLines cuts off the last n lines that hold anything.
func dropLines(text string, n int) string {
	for ; n > 0 && text != ""; n-- {
		text = text[:strings.LastIndexByte(strings.TrimRight(text, " \t\r\n,;"), '\n')+1]
	}
	return text
}
