package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Open opens a file, or standard input for "-". The format is told from the
// content, never from the name.
func Open(ctx context.Context, path string, opts Options) (*Table, error) {
	t := &Table{Name: path, Unit: "row"}
	if err := t.open(ctx, path, opts); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) open(ctx context.Context, path string, opts Options) error {
	if path == "-" {
		t.Name = "standard input"
		return t.openStream(ctx, os.Stdin, nil, opts)
	}
	f, err := os.Open(path)
	if err != nil {
		return t.unreadable(err)
	}
	t.closers = append(t.closers, f.Close)
	info, err := f.Stat()
	switch {
	case err != nil:
		return t.unreadable(err)
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name the data files in it", path)
	case !info.Mode().IsRegular():
		return t.openStream(ctx, f, nil, opts)
	}
	return t.openStream(ctx, f, io.NewSectionReader(f, 0, info.Size()), opts)
}

// openStream reads from r. If whole is not nil, it holds the same bytes.
func (t *Table) openStream(ctx context.Context, r io.Reader, whole *io.SectionReader, opts Options) error {
	in := bufio.NewReader(r)
	if startsWith(in, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return t.damaged("gzip", err)
		}
		in, whole = bufio.NewReader(unzipped), nil
	}
	for _, f := range foreignFormats {
		if startsWith(in, f.magic) {
			return fmt.Errorf("%s is %s, which cannot be read; %s", t.Name, f.name, f.remedy)
		}
	}
	if opts.Sheet != "" && !startsWith(in, zipMagic) {
		return fmt.Errorf("%s is not an .xlsx workbook, so --sheet does not apply", t.Name)
	}
	var openBinary func(*io.SectionReader, Options) error
	switch {
	case startsWith(in, npyMagic):
		openBinary = t.openNumPy
	case startsWith(in, parquetMagic+"\x15"): // The first page follows; PAR1 alone may be a column's name.
		openBinary = t.openParquet
	case startsWith(in, zipMagic):
		openBinary = t.openWorkbook
	default:
		t.Unit = "line"
		var size int64
		if whole != nil {
			size = whole.Size()
		}
		return t.openText(in, size, opts)
	}
	if whole == nil {
		var err error
		if whole, err = t.spool(ctx, in); err != nil {
			return err
		}
	}
	return openBinary(whole, opts)
}

const zipMagic = "PK\x03\x04"

const (
	saveAgain = "save the data as CSV, .xlsx, Parquet or .npy"
	unpack    = "unpack it first, or compress it with gzip"
)

var foreignFormats = [...]struct{ magic, name, remedy string }{
	{"\xd0\xcf\x11\xe0", "an old .xls workbook or one with a password", saveAgain},
	{"\x89HDF", "an HDF5 file", saveAgain},
	{"ARROW1", "an Arrow or Feather file", saveAgain},
	{"MATLAB 5.0 MAT", "a MATLAB file", saveAgain},
	{"X\n\x00\x00", "an R .rds file", saveAgain},
	{"RDX3\n", "an R workspace", saveAgain},
	{"BZh91AY", "compressed with bzip2", unpack},
	{"\xfd7zXZ", "compressed with xz", unpack},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", unpack},
}

func startsWith(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // A read error comes back with the next read.
	return bytes.Equal(start, []byte(magic))
}

// spool copies a stream to a temporary file, for formats that need to seek.
func (t *Table) spool(ctx context.Context, r io.Reader) (*io.SectionReader, error) {
	f, err := os.CreateTemp("", "msdc-*")
	if err != nil {
		return nil, fmt.Errorf("cannot unpack %s: %w", t.Name, err)
	}
	// Unix lets the name go at once, so that not even a kill leaves it behind.
	if remove := func() error { return os.Remove(f.Name()) }; remove() != nil {
		t.closers = append(t.closers, remove)
	}
	t.closers = append(t.closers, f.Close)
	for size := int64(0); size <= maxSpoolBytes; {
		n, err := io.CopyN(f, r, blockBytes)
		size += n
		if errors.Is(err, io.EOF) {
			return io.NewSectionReader(f, 0, size), nil
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, t.unreadable(err)
		}
	}
	return nil, fmt.Errorf("%s is past the limit of %d GiB for a binary file that is piped or gzipped; give it as a plain file",
		t.Name, maxSpoolBytes>>30)
}

func (t *Table) unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is cut short; save or copy it again", t.Name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == t.Name {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", t.Name, err)
}
