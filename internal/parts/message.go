package parts

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
)

// Format numbers the layout of requests and answers. Each is a line of text that gives its kind and format,
// a value in Go's gob encoding, and the SHA-256 digest of both.
const Format = 1

const (
	heading     = "msd %s %d\n"
	requestKind = "request"
	answerKind  = "sums"
)

type digest [sha256.Size]byte

// A request holds the merged answers to the one before it. The first holds a Setup.
type request struct {
	Previous digest
	Body     []byte
}

// An answer is what one part says to a request.
type answer struct {
	Fit, Request digest // of the first request, and of the one that it answers
	Round, Part  int
	Body         []byte
}

func encode[T any](value T) ([]byte, error) {
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(value)
	return buffer.Bytes(), err
}

func decode[T any](body []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(body)).Decode(&value)
	return value, err
}

func seal[T request | answer](kind string, value T) ([]byte, error) {
	body, err := encode(value)
	message := append(fmt.Appendf(nil, heading, kind, Format), body...)
	sum := sha256.Sum256(message)
	return append(message, sum[:]...), err
}

var errDamaged = errors.New("it is cut short or damaged")

// unseal returns errors that say what "it" is.
func unseal[T request | answer](kind string, message []byte) (value T, sum digest, err error) {
	if len(message) <= len(sum) {
		return value, sum, errDamaged
	}
	content, trailer := message[:len(message)-len(sum)], message[len(message)-len(sum):]
	reader, found, format := bytes.NewReader(message), "", 0
	_, err = fmt.Fscanf(reader, heading, &found, &format)
	sum = sha256.Sum256(content)
	switch {
	case err != nil || found != kind:
		return value, sum, fmt.Errorf("it is not an msd %s file", kind)
	case format != Format:
		return value, sum, fmt.Errorf("it has format %d, and this release of msd reads format %d", format, Format)
	case !bytes.Equal(sum[:], trailer):
		return value, sum, errDamaged
	}
	value, err = decode[T](message[len(message)-reader.Len():])
	return value, sum, err
}
