// Package atomicfile writes output files whole or not at all, and never over
// an input.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// Check reports why Write would refuse path, so that a command can stop before
// a long computation. It leaves nothing behind.
func Check(path string, inputs []string) error {
	t, err := locate(path, inputs)
	if err != nil || t.inPlace() {
		return describe(path, err)
	}
	return describe(path, t.withTemporary(func(context.Context, *os.File) error { return nil }))
}

// Write replaces the file at path with what write produces. If write fails, the
// old file stays as it was. The same holds on Ctrl-C, SIGTERM or SIGHUP, which make the
// writer fail with an error that wraps [context.Canceled].
//
// A path that is the same file as one of inputs ("-" is standard input) is
// refused. Links are followed and permissions kept. Pipes, devices and the
// standard streams ("-" is standard output) cannot be replaced, so they are written in place.
func Write(path string, inputs []string, write func(io.Writer) error) error {
	t, err := locate(path, inputs)
	switch {
	case err != nil:
	case t.inPlace():
		err = t.stream(write)
	default:
		err = t.replace(write)
	}
	return describe(path, err)
}

// Text returns a function for Write that writes the text.
func Text(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

// A target is the place that an output goes to.
type target struct {
	path     string
	info     fs.FileInfo // nil for a new file
	standard io.Writer   // standard output or error, or nowhere, if the path leads to one
}

func locate(path string, inputs []string) (target, error) {
	if path == "" {
		return target{}, errors.New("the file name is empty")
	}
	if path == "-" {
		return target{standard: os.Stdout}, nil
	}
	if strings.EqualFold(path, os.DevNull) { // Windows' NUL cannot be told from other devices by its file information.
		return target{standard: io.Discard}, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return locateNew(path)
	case err != nil:
		return target{}, err
	case info.IsDir():
		return target{}, errors.New("it is a folder; name a file inside it")
	}
	for _, input := range inputs {
		if info.Mode().IsRegular() && os.SameFile(info, statInput(input)) {
			return target{}, fmt.Errorf("it is the input %s; choose another name", input)
		}
	}
	t := target{path: path, info: info}
	for _, f := range []*os.File{os.Stderr, os.Stdout} {
		if open, err := f.Stat(); err == nil && os.SameFile(info, open) {
			t.standard = f
		}
	}
	if t.inPlace() {
		return t, nil
	}
	if info.Mode().Perm()&0o222 == 0 {
		return target{}, errors.New("it is read-only")
	}
	t.path, err = filepath.EvalSymlinks(path)
	return t, err
}

// locateNew follows links to a file that does not exist yet.
func locateNew(path string) (target, error) {
	for {
		dir, _ := filepath.Split(path)
		if _, err := os.Stat(dir + "."); errors.Is(err, fs.ErrNotExist) {
			return target{}, fmt.Errorf("the folder %s does not exist", filepath.Clean(dir))
		}
		next, err := os.Readlink(path)
		if err != nil {
			return target{path: path}, nil
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + next
		}
	}
}

// statInput returns nil for an input that is not a file.
func statInput(path string) fs.FileInfo {
	if path == "-" {
		info, _ := os.Stdin.Stat()
		return info
	}
	info, _ := os.Stat(path)
	return info
}

func (t target) inPlace() bool {
	return t.standard != nil || t.info != nil && !t.info.Mode().IsRegular()
}

func (t target) stream(write func(io.Writer) error) error {
	if t.standard != nil {
		return buffered(t.standard, write)
	}
	f, err := os.OpenFile(t.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(buffered(f, write), f.Close())
}

func (t target) replace(write func(io.Writer) error) error {
	return t.withTemporary(func(ctx context.Context, f *os.File) error {
		if t.info != nil {
			_ = f.Chmod(t.info.Mode().Perm()) // Some file systems have no permissions.
		}
		err := buffered(f, write)
		if err == nil {
			err = errors.Join(f.Sync(), f.Close()) // Windows cannot rename an open file.
		}
		if err == nil && ctx.Err() == nil {
			return os.Rename(f.Name(), t.path)
		}
		return cmp.Or(ctx.Err(), err)
	})
}

// withTemporary lends use a new file beside the target. While that file exists,
// a signal cancels the context instead of ending the process.
func (t target) withTemporary(use func(context.Context, *os.File) error) error {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	dir, _ := filepath.Split(t.path)
	f, err := os.OpenFile(dir+".msdc-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	discard := func() { // Both fail harmlessly after a rename.
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
	defer discard()
	defer context.AfterFunc(ctx, discard)() // at once, which fails the next write, and since the process may end before use returns
	return use(ctx, f)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	b := bufio.NewWriterSize(w, 64<<10)
	if err := write(b); err != nil {
		return err
	}
	return b.Flush()
}

// describe names the user's path in err, in place of the temporary file's.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if own, ok := err.(*fs.PathError); ok { //nolint:errorlint // A wrapped one is about another file.
		err = own.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
