// Package table lays out text in columns for a terminal.
package table

import (
	"strings"
	"unicode/utf8"
)

// Format returns the rows as lines, with the first column set to the left and the others to the right.
func Format(rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for k, cell := range row {
			if k == len(widths) {
				widths = append(widths, 0)
			}
			widths[k] = max(widths[k], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		line := ""
		for k, cell := range row {
			padding := strings.Repeat(" ", widths[k]-utf8.RuneCountInString(cell))
			if k == 0 {
				line = cell + padding
			} else {
				line += "  " + padding + cell
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}
