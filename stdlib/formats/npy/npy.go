// Package npy reads the arrays that NumPy saves.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"codeberg.org/sbinet/npyio/npy"

	"msd/internal/float"
	"msd/runtime/data/table"
)

// maxHeaderBytes is far more than the header of a plain array takes.
const maxHeaderBytes = 1 << 20

// Plugin returns the format.
func Plugin() table.Format {
	return table.Format{
		Name:      "npy",
		Doc:       "A vector or a matrix saved by NumPy.",
		Recognise: table.StartsWith("\x93NUMPY"),
		Open:      open,
	}
}

// An array is a matrix of fixed-size numbers. The library reads the header;
// the numbers are read here, since it offers only the whole array at once.
type array struct {
	table      *table.Table
	body       *io.SectionReader
	rows, cols int
	fortran    bool
	swapped    bool // whether the byte order is not this machine's
	element
}

// An element is a type of number.
type element struct {
	size   int
	native bool // whether it is float64
	// gather sets dst[i] to element number first + i·stride of raw.
	gather func(dst []float64, raw []byte, first, stride int)
}

func elementOf(code string) (element, bool) {
	e, ok := map[string]element{
		"f8": {8, true, gather[float64]}, "f4": {4, false, gather[float32]}, "f2": {2, false, gatherHalves},
		"i8": {8, false, gather[int64]}, "i4": {4, false, gather[int32]}, "i2": {2, false, gather[int16]}, "i1": {1, false, gather[int8]},
		"u8": {8, false, gather[uint64]}, "u4": {4, false, gather[uint32]}, "u2": {2, false, gather[uint16]}, "u1": {1, false, gather[uint8]},
		"b1": {1, false, gather[uint8]},
	}[code]
	return e, ok
}

type scalar interface {
	float64 | float32 | int64 | int32 | int16 | int8 | uint64 | uint32 | uint16 | uint8
}

func gather[T scalar](dst []float64, raw []byte, first, stride int) {
	var zero T
	src := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/int(unsafe.Sizeof(zero)))
	for i := range dst {
		dst[i] = float64(src[first])
		first += stride
	}
}

func gatherHalves(dst []float64, raw []byte, first, stride int) {
	gather[uint16](dst, raw, first, stride)
	for i, bits := range dst {
		dst[i] = float.FromHalf(int(bits))
	}
}

func open(t *table.Table, in *table.File, _ table.Options) error {
	file, err := in.Whole()
	if err != nil {
		return err
	}
	header, start, err := readHeader(file)
	if err != nil {
		return t.Damaged(".npy", err)
	}
	f := &array{table: t, body: io.NewSectionReader(file, start, file.Size()-start), fortran: header.Descr.Fortran}
	dtype := strings.Trim(header.Descr.Type, `'"`)
	var ok bool
	f.element, ok = elementOf(strings.TrimLeft(dtype, "<>|="))
	if !ok {
		return fmt.Errorf("%s holds values of type %s; save a plain array of real numbers, as in np.save(file, a.astype(float))",
			t.Name, table.Quote(dtype))
	}
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	f.swapped = dtype[0] == '>' && littleEndian || dtype[0] == '<' && !littleEndian

	shape := header.Descr.Shape
	if len(shape) == 0 || len(shape) > 2 {
		return fmt.Errorf("%s has %d dimensions; save a vector, or a matrix with one observation a row", t.Name, len(shape))
	}
	f.rows, f.cols = shape[0], append(shape, 1)[1]
	switch {
	case f.cols > table.MaxColumns:
		return t.TooWide(f.cols)
	case f.cols < 1 || f.rows < 0:
		return fmt.Errorf("%s is empty: its shape is %v", t.Name, shape)
	case int64(f.rows) > f.body.Size()/int64(f.cols*f.size):
		return fmt.Errorf("%s is cut short: its header claims %d × %d numbers, but it holds %d; save or copy it again",
			t.Name, f.rows, f.cols, f.body.Size()/int64(f.size))
	case f.body.Size() > int64(f.rows*f.cols*f.size):
		t.Note("only the first array was read, and more bytes follow it")
	}
	t.Columns = table.UnnamedColumns(f.cols)
	t.SetRows(f.rows, f.cols*f.size, f.decode)
	return nil
}

// readHeader also returns the offset of the first number.
func readHeader(file *io.SectionReader) (header npy.Header, start int64, err error) {
	var prefix [12]byte // magic, version, length of the header
	if _, err := file.ReadAt(prefix[:], 0); err != nil {
		return header, 0, err
	}
	start = 12 + int64(binary.LittleEndian.Uint32(prefix[8:]))
	if prefix[6] == 1 {
		start = 10 + int64(binary.LittleEndian.Uint16(prefix[8:]))
	}
	if start > min(file.Size(), maxHeaderBytes) {
		return header, 0, fmt.Errorf("its header claims %d bytes", start)
	}
	if prefix[6] == 3 {
		prefix[6] = 2 // The same layout, but the library does not know it.
	}
	err = table.Try(func() error {
		r, err := npy.NewReader(io.MultiReader(bytes.NewReader(prefix[:]), io.NewSectionReader(file, 12, start)))
		if err == nil {
			header = r.Header
		}
		return err
	})
	if err != nil {
		err = errors.New("its header cannot be read")
	}
	return header, start, err
}

func (f *array) decode(b *table.Block, wants []table.Want) error {
	row := b.First - 1
	if !f.fortran && f.cols > 1 {
		raw, err := f.read(scratch(b, b.N*f.cols*f.size), row*f.cols)
		for k, w := range wants {
			f.gather(b.Numbers[k], raw, w.Column, f.cols)
		}
		return err
	}
	for k, w := range wants {
		dst := b.Numbers[k]
		raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 8*len(dst))
		if !f.native {
			raw = scratch(b, b.N*f.size)
		}
		if _, err := f.read(raw, w.Column*f.rows+row); err != nil {
			return err
		}
		if !f.native {
			f.gather(dst, raw, 0, 1)
		}
	}
	return nil
}

// read fills raw with the elements from number first on, in this machine's byte order.
func (f *array) read(raw []byte, first int) ([]byte, error) {
	if n, err := f.body.ReadAt(raw, int64(first*f.size)); n < len(raw) {
		return raw, f.table.ReadError(err)
	}
	if f.swapped {
		for element := range slices.Chunk(raw, f.size) {
			slices.Reverse(element)
		}
	}
	return raw, nil
}

// scratch returns n bytes that the block keeps from one use to the next.
func scratch(b *table.Block, n int) []byte {
	b.Buffer.Grow(n)
	return b.Buffer.AvailableBuffer()[:n]
}
