package table

import (
	"bufio"
	"encoding/csv"
	"io"
	"math"
	"strconv"
	"strings"
)

// A CSV writes lines of text and numbers that are safe to open in a spreadsheet.
type CSV struct {
	out  *csv.Writer
	line []string
}

// NewCSV returns a writer to w.
func NewCSV(w io.Writer) *CSV { return &CSV{out: csv.NewWriter(w)} }

// Text adds cells to the line. One that a spreadsheet would take for a formula gets an apostrophe first.
func (c *CSV) Text(cells ...string) *CSV {
	for _, cell := range cells {
		if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r\n") == 0 {
			cell = "'" + cell
		}
		c.line = append(c.line, cell)
	}
	return c
}

// Numbers adds cells with every digit. One that is not finite is left empty.
func (c *CSV) Numbers(cells ...float64) *CSV {
	for _, x := range cells {
		c.line = append(c.line, formatNumber(x))
	}
	return c
}

func formatNumber(x float64) string {
	size := math.Abs(x)
	switch {
	case !(size <= math.MaxFloat64):
		return ""
	case 1 <= size && size < 1e15:
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

// End ends the line.
func (c *CSV) End() {
	_ = c.out.Write(c.line) // Flush reports any error
	c.line = c.line[:0]
}

// Flush writes what is pending, and returns the first error so far.
func (c *CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

// WriteColumns writes CSV of numbers, with every digit, under a header. NaN is left empty. It is much faster than a CSV.
func WriteColumns(w io.Writer, names []string, columns [][]float64) error {
	out := bufio.NewWriterSize(w, 1<<16)
	header := NewCSV(out)
	header.Text(names...).End()
	if err := header.Flush(); err != nil {
		return err
	}
	var line []byte
	for row := range columns[0] {
		line = line[:0]
		for _, column := range columns {
			if !math.IsNaN(column[row]) {
				line = strconv.AppendFloat(line, column[row], 'g', -1, 64)
			}
			line = append(line, ',')
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
