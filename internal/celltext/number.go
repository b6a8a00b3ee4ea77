// Package celltext reads cells that are stored as text: which are numbers, dates or missing
// values, and what the first cells of a column say about it. The file formats share it.
package celltext

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"msd/diag"
	"msd/runtime/data/table"
)

// A Notation says how a column writes its numbers. It matters for cells such as
// 1,234 and 1.234, which have one value in London and another in Berlin.
type Notation uint8

// The notations.
const (
	Undecided    Notation = iota // 1.234 is a fraction, and 1,234 is refused
	DecimalPoint                 // 1,234.5
	DecimalComma                 // 1.234,5
	Disputed                     // both 1.234 and 1,234 are refused
	TrueFalse
)

// Read returns a cell's value: NaN if it is missing, or the Unreadable NaN.
func (n Notation) Read(cell string) float64 {
	if n <= DecimalPoint {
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
	return table.Unreadable()
}

func (n Notation) parse(cell string) (float64, bool) {
	switch n {
	case DecimalPoint:
		return ParseLocal(cell, '.')
	case DecimalComma:
		return ParseLocal(cell, ',')
	case TrueFalse:
		if v, ok := ParseBoolean(cell); ok {
			return v, true
		}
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

// ParseBoolean reads true and false as 1 and 0.
func ParseBoolean(cell string) (float64, bool) {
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
	return IsSpreadsheetError(cell)
}

// IsSpreadsheetError reports whether a cell shows a failed formula.
func IsSpreadsheetError(cell string) bool {
	switch cell {
	case "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!":
		return true
	}
	return false
}

// A Class is what a cell looks like before its column is understood.
type Class uint8

// The classes of cell, and their number.
const (
	Missing Class = iota
	Number
	Decorated // a number with a currency, a per cent sign, brackets or a bound
	Boolean
	Word
	Classes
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
	if bare != cell && IsNumber(bare) {
		return Decorated
	}
	if _, ok := ParseBoolean(cell); ok {
		return Boolean
	}
	return Word
}

var wrappedNumber = Pattern(`^[^\d\pL]{0,3}\d+[.,]\d+\D{0,6}$`)

// HoldsNumber reports whether a cell of text is a fraction with a bracket or a unit, such as "[1.5" or "2,5 kg".
func HoldsNumber(cell string) bool { return wrappedNumber().MatchString(cell) }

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

// Integer reads a cell written as a bare whole number.
func Integer(cell string) (int, bool) {
	if strings.ContainsAny(cell, ".,") { // Spares the cost of an error.
		return 0, false
	}
	n, err := strconv.Atoi(cell)
	return n, err == nil
}

// Pattern compiles a regular expression on first use, to keep start-up quick.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// WhyUnreadable explains a cell that could not be read as a number, and says what to do about it.
func WhyUnreadable(cell string) error {
	switch Classify(cell) {
	case Number:
		point, pointOK := ParseLocal(cell, '.')
		comma, commaOK := ParseLocal(cell, ',')
		if pointOK && commaOK {
			return diag.Errorf("could be %s (%v) or %s (%v); say which",
				strconv.FormatFloat(point, 'f', -1, 64), diag.Set("decimal", "."), strconv.FormatFloat(comma, 'f', -1, 64), diag.Set("decimal", ","))
		}
		return diag.Errorf("does not use the decimal mark of the rest of the column; correct it, or name the mark with %v", diag.Option("decimal"))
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
