package serve

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unsafe"

	"msd"
)

// maxHeader is below the length that any four letters spell, so that text sent by mistake is refused and not waited for.
const maxHeader = 1 << 29

// buffers are the numbers that follow a header.
type buffers [][]float64

// An array stands in a header for one of the frame's buffers, whose numbers run row by row.
type array struct {
	Buffer int   `json:"buffer"`
	Shape  []int `json:"shape"`
}

// add appends a value's numbers, which it shares.
func (b *buffers) add(v msd.Value) array {
	*b = append(*b, v.Data)
	return array{len(*b) - 1, append([]int{}, v.Shape...)}
}

func (b buffers) value(a array) (msd.Value, error) {
	if a.Buffer < 0 || a.Buffer >= len(b) {
		return msd.Value{}, fmt.Errorf("the frame has no buffer %d", a.Buffer)
	}
	size := 1.0 // which cannot overflow
	for _, n := range a.Shape {
		size *= float64(max(n, 0))
	}
	if size != float64(len(b[a.Buffer])) {
		return msd.Value{}, fmt.Errorf("buffer %d has %d numbers, which do not fill the shape %v", a.Buffer, len(b[a.Buffer]), a.Shape)
	}
	return msd.Value{Shape: a.Shape, Data: b[a.Buffer]}, nil
}

// bytesOf returns the memory of the numbers. Every processor that msd is released for is little-endian, as frames are.
func bytesOf(numbers []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 8*len(numbers))
}

func readCount(r io.Reader) (int, error) {
	var count int32
	err := binary.Read(r, binary.LittleEndian, &count)
	if count < 0 {
		return 0, errors.New("a frame holds a negative length")
	}
	return int(count), err
}

func readFrame(r io.Reader) (header []byte, b buffers, err error) {
	length, err := readCount(r)
	if err != nil {
		return nil, nil, err
	}
	if length > maxHeader {
		return nil, nil, errors.New("the input is not a frame: this command is for the Python and R packages, and docs/protocol.md describes it")
	}
	header = make([]byte, length)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, nil, err
	}
	count, err := readCount(r)
	for err == nil && len(b) < count {
		if length, err = readCount(r); err == nil {
			b = append(b, make([]float64, length))
			_, err = io.ReadFull(r, bytesOf(b[len(b)-1]))
		}
	}
	return header, b, err
}

func writeFrame[Header any](w *bufio.Writer, header Header, b buffers) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	// Flush reports the first write that failed.
	writeCount := func(count int) { _ = binary.Write(w, binary.LittleEndian, int32(count)) }
	writeCount(len(text))
	_, _ = w.Write(text)
	writeCount(len(b))
	for _, numbers := range b {
		writeCount(len(numbers))
		_, _ = w.Write(bytesOf(numbers))
	}
	return w.Flush()
}
