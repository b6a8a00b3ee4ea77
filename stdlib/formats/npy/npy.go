// Package npy reads the arrays that NumPy saves.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"msd/internal/celltext"
	"msd/internal/float"
	"msd/runtime/data/table"
)

// maxHeaderBytes is far more than the header of a plain array takes.
const maxHeaderBytes = 1 << 20

// Plugin returns the format.
func Plugin() table.Format {
	return table.Format{
		Name:      "npy",
		Doc:       "A vector, a matrix or a stack of matrices saved by NumPy.",
		Recognise: table.StartsWith("\x93NUMPY"),
		Open:      open,
	}
}

// An array is a table of fixed-size numbers. Its columns run over all axes but the first, the last one fastest.
type array struct {
	table      *table.Table
	body       *io.SectionReader
	rows, cols int
	depth      int // the length of the third axis, or 1
	fortran    bool
	swapped    bool // whether the byte order is not this machine's
	element
}

// An element is a type of number.
type element struct {
	size int
	bits int // 0 for whole numbers
	// gather sets dst[i] to element number first + i·stride of raw.
	gather func(dst []float64, raw []byte, first, stride int)
}

var elements = map[string]element{
	"f8": {8, 64, gather[float64]}, "f4": {4, 32, gather[float32]}, "f2": {2, 16, gatherHalves},
	"i8": {8, 0, gather[int64]}, "i4": {4, 0, gather[int32]}, "i2": {2, 0, gather[int16]}, "i1": {1, 0, gather[int8]},
	"u8": {8, 0, gather[uint64]}, "u4": {4, 0, gather[uint32]}, "u2": {2, 0, gather[uint16]}, "u1": {1, 0, gather[uint8]},
	"b1": {1, 0, gather[uint8]},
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
	header, err := readHeader(file)
	if err != nil {
		return t.Damaged(".npy", err)
	}
	descr, order, shape := descrEntry().FindStringSubmatch(header), orderEntry().FindStringSubmatch(header), shapeEntry().FindStringSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return t.Damaged(".npy", errors.New("its header cannot be read"))
	}
	start, dtype := int64(len(header)), descr[1]
	f := &array{table: t, body: io.NewSectionReader(file, start, file.Size()-start), fortran: order[1] == "True"}
	f.element = elements[strings.TrimLeft(dtype, "<>|=")]
	if f.size == 0 {
		return fmt.Errorf("%s holds values of type %s; save a plain array of real numbers, as in np.save(file, a.astype(float))",
			t.Name, table.Quote(dtype))
	}
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	f.swapped = dtype[0] == '>' && littleEndian || dtype[0] == '<' && !littleEndian

	lengths := strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' })
	if len(lengths) == 0 || len(lengths) > 3 {
		return fmt.Errorf("%s has %d dimensions; save an array of one, two or three, with the observations along the first", t.Name, len(lengths))
	}
	sizes := []int{0, 1, 1}
	for axis, length := range lengths {
		sizes[axis], _ = strconv.Atoi(length) // Past the range of int it gives the largest.
	}
	widest := max(sizes[1], sizes[2])
	if widest > table.MaxColumns {
		return t.TooWide(widest)
	}
	f.rows, f.cols, f.depth = sizes[0], sizes[1]*sizes[2], sizes[2]
	if len(lengths) == 3 {
		t.Shape = sizes[1:]
	}
	numbers := f.body.Size() / int64(f.size)
	switch {
	case f.cols > table.MaxColumns:
		return t.TooWide(f.cols)
	case f.cols == 0:
		return fmt.Errorf("%s is empty: its shape is (%s)", t.Name, shape[1])
	case int64(f.rows) > numbers/int64(f.cols):
		return fmt.Errorf("%s is cut short: its header claims %d × %d numbers, but it holds %d; save or copy it again", t.Name, f.rows, f.cols, numbers)
	case numbers > int64(f.rows)*int64(f.cols):
		t.Note("only the first array was read, and more bytes follow it")
	}
	t.Columns = table.UnnamedColumns(f.cols)
	for j := range t.Columns {
		t.Columns[j].Bits = f.bits
	}
	t.SetRows(f.rows, f.cols*f.size, f.decode)
	return nil
}

// The header is a Python dictionary of three entries, in any order.
var (
	descrEntry = celltext.Pattern(`['"]descr['"]\s*:\s*['"]?(\[.*\]|[^'"]+)`)
	orderEntry = celltext.Pattern(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = celltext.Pattern(`['"]shape['"]\s*:\s*[(\[]([\d\sL,]*)[)\]]`)
)

// readHeader returns all that comes before the first number.
func readHeader(file *io.SectionReader) (string, error) {
	var prefix [12]byte // magic, version, length of the dictionary
	if _, err := file.ReadAt(prefix[:], 0); err != nil {
		return "", err
	}
	size := 12 + int64(binary.LittleEndian.Uint32(prefix[8:]))
	if prefix[6] == 1 {
		size = 10 + int64(binary.LittleEndian.Uint16(prefix[8:]))
	}
	if size > min(file.Size(), maxHeaderBytes) {
		return "", fmt.Errorf("its header claims %d bytes", size)
	}
	header := make([]byte, size)
	_, err := file.ReadAt(header, 0)
	return string(header), err
}

func (f *array) decode(b *table.Block, wants []table.Want) error {
	row := int64(b.First - 1)
	if !f.fortran && f.cols > 1 {
		raw, err := f.read(scratch(b, b.N*f.cols*f.size), row*int64(f.cols))
		for k, w := range wants {
			f.gather(b.Numbers[k], raw, w.Column, f.cols)
		}
		return err
	}
	for k, w := range wants {
		dst := b.Numbers[k]
		raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 8*len(dst))
		if f.bits != 64 {
			raw = scratch(b, b.N*f.size)
		}
		stored := w.Column%f.depth*(f.cols/f.depth) + w.Column/f.depth // Fortran's last axis is the slowest.
		if _, err := f.read(raw, int64(stored)*int64(f.rows)+row); err != nil {
			return err
		}
		if f.bits != 64 {
			f.gather(dst, raw, 0, 1)
		}
	}
	return nil
}

// read fills raw with the elements from number first on, in this machine's byte order.
func (f *array) read(raw []byte, first int64) ([]byte, error) {
	if n, err := f.body.ReadAt(raw, first*int64(f.size)); n < len(raw) {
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
