// Package celltext reads cells that are stored as text: which are numbers, dates or missing
// values, and what the first cells of a column say about it. The file formats share it.
package celltext

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"msd/diag"
	"msd/runtime/data/table"
)

// A Notation says how a table writes its numbers. It matters for cells such as
// 1,234 and 1.234, which have one value in London and another in Berlin.
type Notation uint8

// The notations.
const (
	Undecided    Notation = iota // 1.234 is a fraction, and 1,234 is refused
	DecimalPoint                 // 1,234.5
	DecimalComma                 // 1.234,5
	Disputed                     // both 1.234 and 1,234 are refused
)

// EitherMark is a decimal mark for a workbook: its numbers have points, whatever its cells of text suggest.
const EitherMark = "either"

// Uncomputed stands for a formula whose value a workbook does not store.
const Uncomputed = "=formula"

// NotationOf returns the notation of the given decimal mark, or else the one that the cells show.
// Semicolons between cells speak for decimal commas, but not so firmly that 5.120 is taken for 5120.
func NotationOf(cells []string, mark string, semicolons bool) Notation {
	point, comma, dots := mark == ".", mark == ",", false
	for i := 0; i < len(cells) && mark == ""; i++ {
		hasDot := strings.Contains(cells[i], ".")
		if strings.Contains(cells[i], ",") || hasDot && !point {
			_, pointOK := ParseLocal(cells[i], '.')
			_, commaOK := ParseLocal(cells[i], ',')
			point, comma, dots = point || pointOK && !commaOK, comma || commaOK && !pointOK, dots || hasDot && commaOK
		}
	}
	switch {
	case point && !comma:
		return DecimalPoint
	case !point && (comma || semicolons && !dots):
		return DecimalComma
	case comma || semicolons:
		return Disputed
	}
	return Undecided
}

// Read returns a cell's value: NaN if it is missing, or the Unreadable NaN.
func (n Notation) Read(cell string) float64 {
	if n <= DecimalPoint && cell != "" && cell[0] <= '9' {
		if v, ok := ParsePlain(cell); ok {
			return v
		}
	}
	if IsMissing(cell) {
		return math.NaN()
	}
	if v, ok := n.parse(cell); ok {
		return v
	}
	if v, ok := parseBoolean(cell); ok {
		return v
	}
	return table.Unreadable()
}

func (n Notation) parse(cell string) (float64, bool) {
	switch n {
	case DecimalPoint:
		return ParseLocal(cell, '.')
	case DecimalComma:
		return ParseLocal(cell, ',')
	}
	point, pointOK := ParseLocal(cell, '.')
	comma, commaOK := ParseLocal(cell, ',')
	if !pointOK {
		return comma, commaOK
	}
	return point, !commaOK || point == comma
}

// ParsePlain is strconv.ParseFloat without Go's underscores. It overflows to infinity.
func ParsePlain(s string) (float64, bool) {
	v, err := strconv.ParseFloat(s, 64)
	return v, (err == nil || errors.Is(err, strconv.ErrRange)) && strings.IndexByte(s, '_') < 0
}

// ParseLocal reads a number with the given decimal mark. It accepts separators
// between thousands, a typographic minus, full-width digits and Fortran's 1D+3.
func ParseLocal(cell string, mark rune) (float64, bool) {
	plain := make([]byte, 0, 32)
	whole := true // still before the mark and the exponent
	digits := 0   // since the last separator
	var separator rune
	groupsFit := func() bool { return !whole || separator == 0 || digits == 3 }
	for i, r := range cell {
		if r > 0xff00 && width.LookupRune(r).Kind() == width.EastAsianFullwidth {
			r = width.LookupRune(r).Narrow()
		}
		switch {
		case '0' <= r && r <= '9':
			digits++
		case r == '+' || r == '-':
		case r == '−' || r == '–':
			r = '-'
		case r == mark, r == 'e', r == 'E', (r == 'D' || r == 'd') && strings.ContainsAny(cell[i:], "+-"):
			if !groupsFit() {
				return 0, false
			}
			whole = false
			if r == mark {
				r = '.'
			} else {
				r = 'e'
			}
		case whole && strings.ContainsRune(",.'’ \u00a0\u202f\u2009", r):
			first := separator == 0 && 1 <= digits && digits <= 3 && plain[len(plain)-digits] != '0'
			if !first && (r != separator || digits != 3) {
				return 0, false
			}
			digits, separator = 0, r
			continue
		default:
			return parseWord(cell)
		}
		plain = append(plain, byte(r))
	}
	if !groupsFit() {
		return 0, false
	}
	return ParsePlain(string(plain))
}

// parseWord reads the spellings of infinity and NaN.
func parseWord(cell string) (float64, bool) {
	if len(cell) > len("+infinity") || !strings.ContainsAny(cell, "nN") {
		return 0, false
	}
	return ParsePlain(cell)
}

// parseBoolean reads true and false as 1 and 0.
func parseBoolean(cell string) (float64, bool) {
	if strings.EqualFold(cell, "true") {
		return 1, true
	}
	return 0, strings.EqualFold(cell, "false")
}

// IsMissing reports whether a cell is a way to write a missing value.
func IsMissing(cell string) bool {
	switch cell {
	case "", "NA", "na", "N/A", "n/a", "n.a.", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT",
		"NULL", "null", "None", "missing", `\N`, ".", "?", "-", "--", "–", "—":
		return true
	}
	return cell[0] == '#' && StartsWithError(cell)
}

var spreadsheetError = Pattern(`^#(N/A|DIV/0!|NAME\?|NV|GETTING_DATA|[A-Z]{3,}!)($|[\s,;|])`)

// StartsWithError reports whether text starts with a failed formula, such as #DIV/0!.
func StartsWithError(text string) bool { return spreadsheetError().MatchString(text) }

// A Class is what a cell looks like before its column is understood.
type Class uint8

// The classes of cell.
const (
	Missing Class = iota
	Number
	Decorated // a number with a currency, a per cent sign, brackets or a bound
	Boolean
	Word
)

const decorations = "$€£¥%()<>≤≥=~*- \u00a0"

// Classify tells what a cell looks like.
func Classify(cell string) Class {
	if IsMissing(cell) {
		return Missing
	}
	if IsNumber(cell) {
		return Number
	}
	bare := strings.Trim(cell, decorations)
	if bare != cell && IsNumber(bare) || cell == Uncomputed {
		return Decorated
	}
	if _, ok := parseBoolean(cell); ok {
		return Boolean
	}
	return Word
}

// Classes classifies each cell.
func Classes(cells []string) []Class {
	classes := make([]Class, len(cells))
	for j, cell := range cells {
		classes[j] = Classify(cell)
	}
	return classes
}

// Words returns the cells that are words.
func Words(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return Classify(cell) != Word })
}

// IsNumber reports whether either decimal mark makes a number of the cell.
func IsNumber(cell string) bool {
	if _, ok := ParseLocal(cell, '.'); ok {
		return true
	}
	_, ok := ParseLocal(cell, ',')
	return ok
}

// IsValue reports whether a cell of this class belongs in a row, not a header.
func (c Class) IsValue() bool { return c != Missing && c != Word }

// Pattern compiles a regular expression on first use, to keep start-up quick.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// WhyUnreadable explains a cell that could not be read as a number, and says what to do about it.
func WhyUnreadable(cell string) error {
	if cell == Uncomputed {
		return errors.New("has no stored value; open the workbook in a spreadsheet program, and save it")
	}
	switch Classify(cell) {
	case Number:
		point, pointOK := ParseLocal(cell, '.')
		comma, commaOK := ParseLocal(cell, ',')
		if pointOK && commaOK {
			return diag.Errorf("could be %s (%v) or %s (%v); say which",
				strconv.FormatFloat(point, 'f', -1, 64), diag.Set("decimal", "."), strconv.FormatFloat(comma, 'f', -1, 64), diag.Set("decimal", ","))
		}
		return diag.Errorf("does not use the decimal mark of the rest of the table; correct it, or name the mark with %v", diag.Option("decimal"))
	case Decorated:
		return errors.New("is not a plain number; write it like -1234.5, without brackets, symbols or a trailing sign")
	default:
		return diag.Errorf("is not a number; correct it, write NA and use %v, or start the line with # if it is a remark", diag.Option("drop-missing"))
	}
}

// FormatDate writes a date as ISO 8601 text, which sorts by time.
func FormatDate(date time.Time) string {
	return strings.TrimSuffix(date.UTC().Format("2006-01-02 15:04:05.999999999"), " 00:00:00")
}
