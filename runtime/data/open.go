package data

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"msd/diag"
	"msd/internal/guard"
	"msd/runtime/data/table"
)

// A Format is a plugin that reads one kind of file.
type Format = table.Format

const (
	gzipMagic     = "\x1f\x8b"
	gzipExpansion = 4        // the bytes of numbers that a compressed byte may hold
	maxSpoolBytes = 16 << 30 // of a temporary copy, so that an endless pipe does not fill the disk
)

// Size estimates how many bytes of numbers the files hold. Pipes, and files that cannot be read, count as none.
func Size(paths []string, req Request) (size int64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if path != "-" && err == nil && info.Mode().IsRegular() {
			size += info.Size() * int64(req.expansion(path))
		}
	}
	return size
}

// expansion passes over errors, which reading the file will report.
func (r Request) expansion(path string) int {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	start, _, _ := peek(f)
	_ = f.Close() // Nothing was written.
	if bytes.HasPrefix(start, []byte(gzipMagic)) {
		return gzipExpansion
	}
	format, _ := r.format(path, start)
	return max(1, format.Expansion)
}

// open opens a file, or standard input for "-". It gives way to ctx even while a terminal or a
// pipe has nothing to say.
func (r Request) open(ctx context.Context, path string) (*table.Table, error) {
	t := &table.Table{Name: path, Unit: "row"}
	opened := make(chan error)
	go func() {
		err := r.openPath(ctx, t, path)
		if err != nil {
			t.Close()
		}
		select {
		case opened <- err:
		case <-ctx.Done():
			t.Close()
		}
	}()
	select {
	case err := <-opened:
		return t, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r Request) openPath(ctx context.Context, t *table.Table, path string) (err error) {
	defer guard.Recover(&err)
	if path == "-" {
		t.Name = "standard input"
		return r.openStream(ctx, t, os.Stdin, nil)
	}
	f, err := os.Open(path)
	if err != nil {
		return t.ReadError(err)
	}
	t.OnClose(f.Close)
	info, err := f.Stat()
	switch {
	case err != nil:
		return t.ReadError(err)
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name the data files in it", path)
	case !info.Mode().IsRegular():
		return r.openStream(ctx, t, f, nil)
	}
	return r.openStream(ctx, t, f, io.NewSectionReader(f, 0, info.Size()))
}

// openStream hands a stream to its format. If whole is not nil, it holds the same bytes.
func (r Request) openStream(ctx context.Context, t *table.Table, stream io.Reader, whole *io.SectionReader) error {
	start, in, err := peek(stream)
	if bytes.HasPrefix(start, []byte(gzipMagic)) {
		unzipped, gzipErr := gzip.NewReader(in)
		if gzipErr != nil {
			return t.Damaged("gzip", gzipErr)
		}
		whole = nil
		start, in, err = peek(unzipped)
	}
	if err != nil {
		return t.ReadError(err)
	}
	format, err := r.format(t.Name, start)
	if err != nil {
		return err
	}
	if r.Sheet != "" && !format.Sheets {
		return diag.Errorf("%s is not a workbook, so %v does not apply", t.Name, diag.Option("sheet"))
	}
	file := &table.File{Reader: in, Remedy: r.remedy()}
	file.Whole = func() (*io.SectionReader, error) { return spool(ctx, t, in) }
	if whole != nil {
		file.Size = whole.Size()
		file.Whole = func() (*io.SectionReader, error) { return whole, nil }
	}
	return format.Open(t, file, r.options())
}

// peek returns the start of a stream, and a reader of all of it. A stream that has ended is not
// read again, since a terminal would wait for more.
func peek(stream io.Reader) (start []byte, all io.Reader, err error) {
	start, err = io.ReadAll(io.LimitReader(stream, table.StartBytes))
	if len(start) < table.StartBytes {
		return start, bytes.NewReader(start), err
	}
	return start, io.MultiReader(bytes.NewReader(start), stream), err
}

// format tells the format of a file from its first bytes, never from its name.
func (r Request) format(name string, start []byte) (Format, error) {
	for _, f := range slices.Backward(r.Formats) {
		if f.Recognise != nil && f.Recognise(start) {
			return f, nil
		}
	}
	for magic, what := range map[string]string{
		"\xd0\xcf\x11\xe0": "an old .xls workbook or one with a password", "\x89HDF": "an HDF5 file", "ARROW1": "an Arrow or Feather file",
		"MATLAB 5.0 MAT": "a MATLAB file", "X\n\x00\x00": "an R .rds file", "RDX3\n": "an R workspace",
	} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return Format{}, fmt.Errorf("%s is %s, which cannot be read; %s", name, what, r.remedy())
		}
	}
	for magic, tool := range map[string]string{"BZh91AY": "bzip2", "\xfd7zXZ": "xz", "\x28\xb5\x2f\xfd": "zstd"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return Format{}, fmt.Errorf("%s is compressed with %s, which cannot be read; unpack it first, or compress it with gzip", name, tool)
		}
	}
	for _, f := range slices.Backward(r.Formats) {
		if f.Recognise == nil {
			return f, nil
		}
	}
	return Format{}, fmt.Errorf("%s is in none of the request's Formats", name)
}

func (r Request) remedy() string { return "save the data as " + diag.List("or", r.formatNames()) }

func (r Request) formatNames() (names []string) {
	for _, f := range r.Formats {
		names = append(names, f.Name)
	}
	return names
}

// spool copies a stream to a temporary file, for formats that need to seek.
func spool(ctx context.Context, t *table.Table, stream io.Reader) (*io.SectionReader, error) {
	f, err := os.CreateTemp("", "msdc-*")
	if err != nil {
		return nil, fmt.Errorf("cannot unpack %s: %w", t.Name, err)
	}
	// Unix lets the name go at once, so that not even a kill leaves it behind.
	if err := os.Remove(f.Name()); err != nil {
		t.OnClose(func() error { return os.Remove(f.Name()) })
	}
	t.OnClose(f.Close)
	for size := int64(0); size <= maxSpoolBytes; {
		n, err := io.CopyN(f, stream, table.BlockBytes)
		size += n
		if errors.Is(err, io.EOF) {
			return io.NewSectionReader(f, 0, size), nil
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, t.ReadError(err)
		}
	}
	return nil, fmt.Errorf("%s is past the limit of %d GiB for a binary file that is piped or gzipped; give it as a plain file",
		t.Name, maxSpoolBytes>>30)
}
