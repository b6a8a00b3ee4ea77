package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"msd"
	"msd/internal/atomicfile"
)

// A writer writes a result in one format.
type writer = func(io.Writer) error

// A result can be written in every format. Unless it is a jsonWriter it is its own JSON, and unless it is a csvWriter its table is its CSV.
type result interface{ Table() msd.Table }

type (
	jsonWriter interface{ WriteJSON(io.Writer) error }
	csvWriter  interface{ WriteCSV(io.Writer) error }
	// A textWriter is a result whose String may leave out entries, as no file does.
	textWriter interface{ WriteText(io.Writer) error }
)

// outputFlags say how and where a result is written.
type outputFlags struct {
	JSON   bool   `help:"Print the result as JSON." group:"Output"`
	Output string `short:"o" placeholder:"FILE" help:"Write the whole result to a file: as JSON if its name ends in .json, and a table as .csv, .md or .tex." group:"Output"`
}

// format returns the extension of the format that is asked for.
func (o outputFlags) format() string {
	if o.JSON {
		return ".json"
	}
	return strings.ToLower(filepath.Ext(o.Output))
}

func (o outputFlags) wantsJSON() bool { return o.format() == ".json" }

// print writes a result in the format that is asked for.
func (o outputFlags) print(j *job, r result) error {
	return writeOutput(j.env, o.Output, j.inputs, writerOf(r, o.format(), o.Output != ""))
}

// printText writes a result that is no table, as JSON or else as text.
func (o outputFlags) printText(e *env, r fmt.Stringer, inputs []string) error {
	if o.wantsJSON() {
		return writeOutput(e, o.Output, inputs, asJSON(r))
	}
	return writeOutput(e, o.Output, inputs, atomicfile.Text(r.String()))
}

// tableFlags are outputFlags for a result that can be printed as CSV too, and drawn.
type tableFlags struct {
	JSON   bool   `xor:"format" help:"Print the result as JSON."`
	CSV    bool   `xor:"format" help:"Print the result as CSV."`
	Output string `short:"o" placeholder:"FILE" help:"Write the whole result to a file: as JSON if its name ends in .json, and a table as .csv, .md or .tex."`
	Plot   string `placeholder:"FILE.svg" help:"Save a figure too, as .svg or .png."`
}

func (f tableFlags) print(j *job, r result) error {
	if f.CSV {
		return writeOutput(j.env, f.Output, j.inputs, csvOf(r))
	}
	return outputFlags{f.JSON, f.Output}.print(j, r)
}

func writerOf(r result, format string, toFile bool) writer {
	switch format {
	case ".json":
		if own, ok := r.(jsonWriter); ok {
			return own.WriteJSON
		}
		return asJSON(r)
	case ".csv":
		return csvOf(r)
	case ".md":
		return r.Table().WriteMarkdown
	case ".tex":
		return r.Table().WriteLaTeX
	}
	if whole, ok := r.(textWriter); ok && toFile {
		return whole.WriteText
	}
	if text, ok := r.(fmt.Stringer); ok {
		return atomicfile.Text(text.String())
	}
	return csvOf(r)
}

func csvOf(r result) writer {
	if own, ok := r.(csvWriter); ok {
		return own.WriteCSV
	}
	return r.Table().WriteCSV
}

func asJSON[T any](result T) writer {
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
}

// writeOutput writes to a file, or without a path to standard output.
func writeOutput(e *env, path string, inputs []string, write writer) error {
	if path == "" {
		return write(e.stdout)
	}
	return atomicfile.Write(path, inputs, write)
}
