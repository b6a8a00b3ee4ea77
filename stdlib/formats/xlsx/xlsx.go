// Package xlsx reads a sheet of an Excel workbook.
package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
	"msd/stdlib/formats/delimited"
)

const (
	maxWorkbookBytes = 1 << 30              // unpacked
	widthCells       = table.BlockBytes / 8 // the cells that decide the width: more than the text reader samples
	leastShortDate   = 1000                 // a smaller number shown as 1/2 is a fraction, not a date
	firstTrueDate    = 61                   // 1 March 1900: smaller numbers are times of day or durations
)

// Plugin returns the format.
func Plugin() table.Format {
	return table.Format{
		Name:      "xlsx",
		Doc:       "A sheet of an Excel workbook.",
		Recognise: table.StartsWith("PK\x03\x04"), // as any zip archive does
		Sheets:    true,
		Open:      open,
	}
}

// open passes a sheet through the text reader, so that titles, headers
// and totals are found by the same rules in both.
func open(t *table.Table, in *table.File, opts table.Options) error {
	file, err := in.Whole()
	if err != nil {
		return err
	}
	if err := checkArchive(t, file, in.Remedy); err != nil {
		return err
	}
	if opts.Decimal == "," {
		return diag.Errorf("%s is a workbook, so %v does not apply; convert any cells of text to numbers", t.Name, diag.Set("decimal", ","))
	}
	var s sheet
	err = table.Try(func() (err error) {
		s.book, err = excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: maxWorkbookBytes})
		if s.book == nil {
			return err
		}
		t.OnClose(s.book.Close)
		props, propsErr := s.book.GetWorkbookProps()
		s.from1904 = props.Date1904 != nil && *props.Date1904
		return cmp.Or(err, propsErr)
	})
	if err != nil {
		return t.Damaged(".xlsx", err)
	}
	if s.name, err = chooseSheet(t, s.book, opts.Sheet); err != nil {
		return err
	}
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(table.Try(func() error { return s.writeCSV(w) }))
	}()
	t.OnClose(func() error {
		defer func() { <-done }()
		return r.Close()
	})
	opts.Separator, opts.Decimal, opts.Comments = ",", ".", cmp.Or(opts.Comments, "no")
	return delimited.Open(t, &table.File{Reader: r, Remedy: in.Remedy}, opts)
}

func checkArchive(t *table.Table, file *io.SectionReader, remedy string) error {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return t.Damaged(".xlsx", err)
	}
	var size uint64
	isWorkbook := false
	for _, f := range archive.File {
		const deflateLimit = 1032 // bytes from one byte
		if f.UncompressedSize64 <= maxWorkbookBytes && f.UncompressedSize64 > deflateLimit*min(f.CompressedSize64, uint64(file.Size())) {
			return t.Damaged(".xlsx", fmt.Errorf("part %s claims more bytes than it can hold", table.Quote(f.Name)))
		}
		size += min(f.UncompressedSize64, maxWorkbookBytes+1)
		isWorkbook = isWorkbook || strings.HasPrefix(f.Name, "xl") && strings.HasSuffix(f.Name, ".xml")
	}
	switch {
	case !isWorkbook:
		return fmt.Errorf("%s is a zip archive (or .npz, .ods or .xlsb), not an .xlsx workbook; unpack it, or %s", t.Name, remedy)
	case size > maxWorkbookBytes:
		return fmt.Errorf("%s unpacks to more than the limit of %d GiB for a workbook; save the sheet as CSV", t.Name, maxWorkbookBytes>>30)
	}
	return nil
}

// chooseSheet takes the sheet asked for, or else the first visible one with numbers.
func chooseSheet(t *table.Table, book *excelize.File, asked string) (string, error) {
	names := book.GetSheetList()
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = table.Quote(name)
	}
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, asked) })
	if n, err := strconv.Atoi(asked); err == nil && i < 0 {
		i = n - 1
	}
	switch {
	case len(names) == 0:
		return "", t.Damaged(".xlsx", errors.New("it has no sheets"))
	case asked != "" && (i < 0 || i >= len(names)):
		return "", fmt.Errorf("%s has no sheet %s; it has %s", t.Name, table.Quote(asked), strings.Join(quoted, ", "))
	case len(names) == 1:
		return names[0], nil
	case asked == "":
		i = max(0, slices.IndexFunc(names, func(name string) bool { return showsNumbers(book, name) }))
		t.Note("the sheets are %s; the sheet option chooses another", strings.Join(quoted, ", "))
	}
	t.Name += " sheet " + quoted[i]
	return names[i], nil
}

func showsNumbers(book *excelize.File, name string) (found bool) {
	visible, _ := book.GetSheetVisible(name)
	if !visible {
		return false
	}
	_ = table.Try(func() error { // A sheet that cannot be read shows nothing.
		rows, err := book.Rows(name)
		if err != nil {
			return err
		}
		for i := 0; i < celltext.SampleRows && !found && rows.Next(); i++ {
			cells, _ := rows.Columns(excelize.Options{RawCellValue: true})
			found = slices.ContainsFunc(cells, func(cell string) bool { return celltext.Classify(cell) == celltext.Number })
		}
		return rows.Close()
	})
	return found
}

type sheet struct {
	book     *excelize.File
	name     string
	from1904 bool
}

// writeCSV writes a line for each row, all as wide as the widest of the first rows.
func (s sheet) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	var pending [][]string
	width, seen := 1, 0
	flush := func() error {
		for _, cells := range pending {
			if len(cells) > 0 {
				cells = append(cells, make([]string, max(0, width-len(cells)))...)[:width]
			}
			if err := out.Write(cells); err != nil {
				return err
			}
		}
		pending = pending[:0]
		return nil
	}
	err := s.eachRow(func(cells []string) error {
		pending = append(pending, cells)
		if seen > widthCells {
			return flush()
		}
		width, seen = max(width, len(cells)), seen+len(cells)
		return nil
	})
	if err == nil {
		err = flush()
	}
	out.Flush()
	return cmp.Or(err, out.Error())
}

// eachRow reads the sheet twice over: what a cell stores has all its digits, but
// only what it shows tells a date or a truth value from a number.
func (s sheet) eachRow(use func(cells []string) error) (err error) {
	stored, err := s.book.Rows(s.name)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, stored.Close()) }()
	shown, err := s.book.Rows(s.name)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, shown.Close()) }()
	for stored.Next() && shown.Next() {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		looks, looksErr := shown.Columns()
		if err := cmp.Or(err, looksErr); err != nil {
			return err
		}
		for j, cell := range cells {
			if j < len(looks) && looks[j] != cell {
				cell = s.interpret(cell, looks[j])
			}
			cells[j] = strings.ReplaceAll(strings.ReplaceAll(cell, "\n", " "), "\r", " ")
		}
		if err := use(cells); err != nil {
			return err
		}
	}
	return cmp.Or(stored.Error(), shown.Error())
}

var (
	dateLook = celltext.Pattern(`(?i)\d[-/.]\d+[-/.]\d|\d:\d|\d[年月]|\b(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\b`)
	// 1/2 is a fraction if the cell holds a small number, and a date if not.
	shortDateLook = celltext.Pattern(`^\d+[-/]\d+$`)
)

// interpret returns dates as ISO 8601 text, and leaves numbers unrounded.
func (s sheet) interpret(stored, shown string) string {
	v, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	if celltext.Classify(shown) == celltext.Boolean {
		return shown
	}
	_, plain := celltext.ParsePlain(shown)
	if plain || !dateLook().MatchString(shown) && (v < leastShortDate || !shortDateLook().MatchString(shown)) {
		return stored
	}
	date, err := excelize.ExcelDateToTime(v, s.from1904)
	if err != nil || v < firstTrueDate {
		return shown
	}
	return celltext.FormatDate(date)
}
