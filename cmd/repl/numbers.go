package repl

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"msd"
)

// The significant digits printed of an exact value, and of one that rests on a search.
const (
	exactDigits    = 15
	estimateDigits = 7
)

// formatNumber writes x to so many digits, or more if that keeps three decimals of a large number.
func formatNumber(x float64, digits int) string {
	size := math.Abs(x)
	if 1 < size && size < 1e15 {
		digits = max(digits, min(int(math.Log10(size))+4, exactDigits))
	}
	return strconv.FormatFloat(x+0, 'g', digits, 64) // adding 0 turns -0 into 0
}

var longDecimal = regexp.MustCompile(`\b\d+\.\d{4,}(e[-+]\d+)?`)

// shorten rounds the numbers in a formula that holds estimates.
func shorten(formula string) string {
	return longDecimal.ReplaceAllStringFunc(formula, func(number string) string {
		x, _ := strconv.ParseFloat(number, 64)
		return formatNumber(x, estimateDigits)
	})
}

// formatValue writes a value as the language would, with each row of a matrix on a line, after the indent.
func formatValue(v msd.Value, digits int, indent string) string {
	limit := 100 // items along an axis, past which the middle ones are left out
	if len(v.Shape) > 1 {
		limit = 12
	}
	return formatRows(v, digits, limit, indent)
}

func formatRows(v msd.Value, digits, limit int, indent string) string {
	if len(v.Shape) == 0 {
		return formatNumber(v.Float(), digits)
	}
	var items []string
	for k, n := 0, v.Shape[0]; k < n; k++ {
		if n > limit && k == limit-3 {
			items, k = append(items, fmt.Sprintf("… %d more …", n-limit+1)), n-2
		}
		items = append(items, formatRows(v.Row(k), digits, limit, indent+" "))
	}
	if len(v.Shape) == 1 {
		return "[" + strings.Join(items, ", ") + "]"
	}
	return "[" + strings.Join(items, ",\n "+indent) + "]"
}
