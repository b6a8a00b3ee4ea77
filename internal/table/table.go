// Package table lays out columns: for a terminal, and as CSV, Markdown and LaTeX.
package table

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const gap = "  "

// Format returns the rows as lines, with the first column set to the left and the others to the right.
func Format(rows [][]string) string {
	var text strings.Builder
	widths := widthsOf(rows)
	for _, row := range rows {
		line := ""
		for k, cell := range row {
			padding := strings.Repeat(" ", widths[k]-width(cell))
			if k == 0 {
				line = oneLine(cell) + padding
			} else {
				line += gap + padding + oneLine(cell)
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// Blocks splits rows of one length into runs of columns that fit a line. Each repeats the first column, and leaves out rows that it has nothing in.
func Blocks(rows [][]string, lineWidth int) (blocks [][][]string) {
	widths := widthsOf(rows)
	for from, to := 1, 1; from < len(widths); from = to {
		used := widths[0]
		for to < len(widths) && (to == from || used+len(gap)+widths[to] <= lineWidth) {
			used += len(gap) + widths[to]
			to++
		}
		var block [][]string
		for _, row := range rows {
			if strings.Join(row[from:to], "") != "" {
				block = append(block, slices.Concat(row[:1], row[from:to]))
			}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func widthsOf(rows [][]string) (widths []int) {
	for _, row := range rows {
		for k, cell := range row {
			if k == len(widths) {
				widths = append(widths, 0)
			}
			widths[k] = max(widths[k], width(cell))
		}
	}
	return widths
}

// terminal measures text alike in every locale.
var terminal runewidth.Condition

func width(cell string) int { return terminal.StringWidth(oneLine(cell)) }
