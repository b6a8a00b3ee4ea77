package xlsx

import (
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"msd/internal/celltext"
	"msd/runtime/data/table"
)

const (
	maxRows, maxColumns = 1 << 20, 1 << 14     // of a sheet, in Excel
	widthCells          = table.BlockBytes / 8 // the cells that decide the width: more than the text reader samples
)

// writeCSV writes a line for each row, all as wide as the widest of the first rows.
func (b *workbook) writeCSV(w io.Writer, sheet string) error {
	out := csv.NewWriter(w)
	var pending [][]string
	width, seen := 1, 0
	flush := func() (err error) {
		for _, cells := range pending {
			if len(cells) > 0 {
				cells = append(cells, make([]string, max(0, width-len(cells)))...)[:width]
			}
			err = cmp.Or(err, out.Write(cells))
		}
		pending = pending[:0]
		return err
	}
	err := b.eachRow(sheet, func(cells []string) error {
		pending = append(pending, cells)
		if seen > widthCells {
			return flush()
		}
		width, seen = max(width, len(cells)), seen+len(cells)
		return nil
	})
	return cmp.Or(err, flush(), out.WriteAll(nil))
}

// eachRow passes on the text of each row's cells, up to the last that is not empty.
func (b *workbook) eachRow(sheet string, use func(cells []string) error) error {
	return b.read(sheet, func(d *xml.Decoder) error {
		for line := 1; ; {
			token, err := d.Token()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if start, ok := token.(xml.StartElement); ok && start.Name.Local == "row" {
				line, err = b.readRow(d, start, line, use)
			}
			if err != nil {
				return err
			}
		}
	})
}

// readRow passes on a row, after any that the sheet leaves out from the given line on. It returns the next line.
func (b *workbook) readRow(d *xml.Decoder, start xml.StartElement, line int, use func(cells []string) error) (int, error) {
	var row struct {
		Line  int    `xml:"r,attr"`
		Cells []cell `xml:"c"`
	}
	err := d.DecodeElement(&row, &start)
	for ; err == nil && line < min(row.Line, maxRows); line++ {
		err = use(nil)
	}
	if err != nil {
		return 0, err
	}
	var cells []string
	column := 0
	for _, c := range row.Cells {
		column = cmp.Or(columnOf(c.Place), column+1)
		text, err := b.text(c)
		if err != nil || column <= len(cells) || column > maxColumns {
			return 0, fmt.Errorf("cell %s in row %d is not valid", table.Quote(c.Place), line)
		}
		if text != "" {
			cells = append(append(cells, make([]string, column-1-len(cells))...), oneLine.Replace(text))
		}
	}
	return line + 1, use(cells)
}

var oneLine = strings.NewReplacer("_x000D_", "", "\n", " ", "\r", " ")

// columnOf returns 28 for AB5.
func columnOf(place string) (column int) {
	for _, letter := range strings.TrimRight(place, "0123456789") {
		column = min(26*column+int(letter-'A')+1, maxColumns+1)
	}
	return column
}

type cell struct {
	Place   string   `xml:"r,attr"`
	Type    string   `xml:"t,attr"`
	Style   int      `xml:"s,attr"`
	Value   string   `xml:"v"`
	Formula *string  `xml:"f"`
	Inline  richText `xml:"is"`
}

type richText struct {
	Plain string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

func (r richText) String() string { return r.Plain + strings.Join(r.Runs, "") }

// text returns what a cell stores: numbers with all their digits, and dates as ISO 8601.
func (b *workbook) text(c cell) (string, error) {
	switch {
	// Programs that cannot compute formulas store nothing, or 0 with a request to recalculate.
	case c.Formula != nil && (c.Value == "" && c.Type != "str" || c.Value == "0" && b.Calculation.Pending):
		return celltext.Uncomputed, nil
	case c.Type == "inlineStr" || c.Value == "":
		return c.Inline.String(), nil
	case c.Type == "s":
		i, err := strconv.Atoi(c.Value)
		if err != nil || i < 0 || i >= len(b.Strings) {
			return "", strconv.ErrRange
		}
		return b.Strings[i].String(), nil
	case c.Type == "b":
		truth, err := strconv.ParseBool(c.Value)
		return strconv.FormatBool(truth), err
	case c.Type == "d":
		date, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(c.Value, "Z"))
		if err == nil { // A bare day or time is as it should be.
			return celltext.FormatDate(date), nil
		}
	case (c.Type == "" || c.Type == "n") && b.isDate[c.Style]:
		days, err := strconv.ParseFloat(c.Value, 64)
		return b.formatDays(days), err
	}
	return c.Value, nil
}

func (b *workbook) formatDays(days float64) string {
	const millisecondsPerDay, leapDay = 24 * 60 * 60 * 1000, 60 // Excel counts a 29 February 1900.
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if b.Properties.From1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < leapDay {
		epoch = epoch.AddDate(0, 0, 1)
	}
	date := time.UnixMilli(epoch.UnixMilli() + int64(math.Round(days*millisecondsPerDay))).UTC()
	if 0 <= days && days < 1 {
		return date.Format("15:04:05.999")
	}
	return celltext.FormatDate(date)
}

type numberFormat struct {
	ID   int    `xml:"numFmtId,attr"`
	Code string `xml:"formatCode,attr"`
}

var (
	// The parts of a format code that stand for no part of the value, and fractions of seconds.
	literals = celltext.Pattern(`"[^"]*"|[\\_*].|\[[^hms\]][^\]]*\]|\[magenta\]|general|standard|s\]?\.0+`)
	dateCode = celltext.Pattern(`^[^0#?]*[ymdhs][^0#?]*$`)
)

// dateStyles tells the styles of dates and times by their format codes. ECMA-376, 18.8.30, lists those built in.
func dateStyles(styles, formats []numberFormat) map[int]bool {
	codes, isDate := map[int]string{}, map[int]bool{}
	for _, f := range formats {
		codes[f.ID] = literals().ReplaceAllString(strings.ToLower(f.Code), "")
	}
	for i, style := range styles {
		id := style.ID
		code, custom := codes[id]
		isDate[i] = dateCode().MatchString(code) ||
			!custom && (14 <= id && id <= 22 || 27 <= id && id <= 36 || 45 <= id && id <= 47 || 50 <= id && id <= 58 || 71 <= id && id <= 81)
	}
	return isDate
}
