package table

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/width"
)

// A notation says how a column writes its numbers. It matters for cells such as
// 1,234 and 1.234, which have one value in London and another in Berlin.
type notation uint8

const (
	undecided    notation = iota // 1.234 is a fraction, and 1,234 is refused
	decimalPoint                 // 1,234.5
	decimalComma                 // 1.234,5
	disputed                     // both 1.234 and 1,234 are refused
	trueFalse
)

// read returns a cell's value: NaN if it is missing, or the Unreadable NaN.
func (n notation) read(cell string) float64 {
	if n <= decimalPoint {
		if v, ok := parsePlain(cell); ok {
			return v
		}
	}
	if IsMissing(cell) {
		return math.NaN()
	}
	if v, ok := n.parse(cell); ok {
		return v
	}
	return math.Float64frombits(unreadableBits)
}

func (n notation) parse(cell string) (float64, bool) {
	switch n {
	case decimalPoint:
		return parseLocal(cell, '.')
	case decimalComma:
		return parseLocal(cell, ',')
	case trueFalse:
		if v, ok := parseBoolean(cell); ok {
			return v, true
		}
	}
	point, pointOK := parseLocal(cell, '.')
	comma, commaOK := parseLocal(cell, ',')
	if !pointOK {
		return comma, commaOK
	}
	return point, !commaOK || point == comma
}

// parsePlain is strconv.ParseFloat without Go's underscores. It overflows to infinity.
func parsePlain(s string) (float64, bool) {
	v, err := strconv.ParseFloat(s, 64)
	return v, (err == nil || errors.Is(err, strconv.ErrRange)) && strings.IndexByte(s, '_') < 0
}

// parseLocal reads a number with the given decimal mark. It accepts separators
// between thousands, a typographic minus, full-width digits and Fortran's 1D+3.
func parseLocal(cell string, mark rune) (float64, bool) {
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
	return parsePlain(string(plain))
}

// parseWord reads the spellings of infinity and NaN.
func parseWord(cell string) (float64, bool) {
	if len(cell) > len("+infinity") || !strings.ContainsAny(cell, "nN") {
		return 0, false
	}
	return parsePlain(cell)
}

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
	return isSpreadsheetError(cell)
}

func isSpreadsheetError(cell string) bool {
	switch cell {
	case "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!":
		return true
	}
	return false
}

// A class is what a cell looks like before its column is understood.
type class uint8

const (
	missing class = iota
	number
	decorated // a number with a currency, a per cent sign, brackets or a bound
	boolean
	word
	classes
)

const decorations = "$€£¥%()<>≤≥=~*- \u00a0"

func classify(cell string) class {
	if IsMissing(cell) {
		return missing
	}
	if isNumber(cell) {
		return number
	}
	if bare := strings.Trim(cell, decorations); bare != cell && isNumber(bare) {
		return decorated
	}
	if _, ok := parseBoolean(cell); ok {
		return boolean
	}
	return word
}

var wrappedNumber = pattern(`^[^\d\pL]{0,3}\d+[.,]\d+\D{0,6}$`)

// HoldsNumber reports whether a cell of text is a fraction with a bracket or a unit, such as "[1.5" or "2,5 kg".
func HoldsNumber(cell string) bool { return wrappedNumber().MatchString(cell) }

func isNumber(cell string) bool {
	if _, ok := parseLocal(cell, '.'); ok {
		return true
	}
	_, ok := parseLocal(cell, ',')
	return ok
}

// isValue reports whether a cell of this class belongs in a row, not a header.
func (c class) isValue() bool { return c != missing && c != word }

// integer reads a cell written as a bare whole number.
func integer(cell string) (int, bool) {
	if strings.ContainsAny(cell, ".,") { // Spares the cost of an error.
		return 0, false
	}
	n, err := strconv.Atoi(cell)
	return n, err == nil
}

// WhyUnreadable explains an Unreadable cell and says what to do about it.
func WhyUnreadable(cell string) string {
	switch classify(cell) {
	case number:
		point, pointOK := parseLocal(cell, '.')
		comma, commaOK := parseLocal(cell, ',')
		if pointOK && commaOK {
			return "could be " + strconv.FormatFloat(point, 'f', -1, 64) + " (--decimal .) or " +
				strconv.FormatFloat(comma, 'f', -1, 64) + " (--decimal ,); say which"
		}
		return "does not use the decimal mark of the rest of the column; correct it, or name the mark with --decimal"
	case decorated:
		return "is not a plain number; write it like -1234.5, without brackets, symbols or a trailing sign"
	default:
		return "is not a number; correct it, write NA and use --drop-missing, or start the line with # if it is a remark"
	}
}

// pattern compiles a regular expression on first use, to keep start-up quick.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
