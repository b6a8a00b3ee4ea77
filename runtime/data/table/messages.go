package table

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
)

// Quote shows a user's text in a message, shortened and with controls escaped.
func Quote(s string) string {
	const longest = 60
	short := fmt.Sprintf("%.*s", longest, s)
	if len(short) < len(s) {
		return strconv.Quote(short) + "..."
	}
	return strconv.Quote(s)
}

// Count writes "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Try runs a library's decoder, whose panic means a damaged file and not a fault to report.
func Try(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return decode()
}

// Damaged reports a file that is not valid in the named format.
func (t *Table) Damaged(format string, cause error) error {
	return fmt.Errorf("%s is damaged, is cut short or is not a valid %s file (%w); save or copy it again", t.Name, format, cause)
}

// TooWide reports more than MaxColumns.
func (t *Table) TooWide(columns int) error {
	return fmt.Errorf("%s has %d columns, and the limit is %d; each observation must be a row, so transpose it if they are columns",
		t.Name, columns, MaxColumns)
}

// ReadError reports a failure to read the file.
func (t *Table) ReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is cut short; save or copy it again", t.Name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == t.Name {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", t.Name, err)
}
