// Package table is the contract of a file format: it presents a file as named columns, read in
// blocks of rows that can be decoded in parallel. It knows nothing of models.
package table

import (
	"bytes"
	"io"

	"msd/plugin"
)

// StartBytes is how much of a file a Format is shown, to recognise it by.
const StartBytes = 512

// A Format is a plugin that reads one kind of file. It need not deal with gzip or pipes.
type Format struct {
	Name, Doc string

	// Recognise reports whether a file that starts with these bytes is in the format. Of several
	// that do, the last registered reads it. A Format without Recognise takes what is left.
	Recognise func(start []byte) bool

	// Open sets the Columns of t and says how to read its rows, most simply with t.SetRows.
	Open func(t *Table, file *File, opts Options) error

	Expansion int  // the bytes of numbers that a byte of file may hold, if more than 1
	Sheets    bool // whether Options.Sheet applies
}

// About implements plugin.Plugin.
func (f Format) About() plugin.Info { return plugin.Info{Kind: "format", Name: f.Name, Doc: f.Doc} }

// StartsWith recognises files by their first bytes.
func StartsWith(magic string) func(start []byte) bool {
	return func(start []byte) bool { return bytes.HasPrefix(start, []byte(magic)) }
}

// A File is the bytes of a file. A Format either reads them in order, or calls Whole once.
type File struct {
	io.Reader
	Size   int64                             // 0 if it is not known
	Whole  func() (*io.SectionReader, error) // for a format that must seek
	Remedy string                            // for a file that cannot be read: the formats to save it in
}
