package saved

// The covariance is nearly all of a large fit. Package json would scan it several times on one core,
// so it is read and written here, by rows and on all cores, and null stands for it in the rest.

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"

	"msd/internal/float"
	"msd/internal/parallel"
	"msd/internal/value"
)

const covarianceKey, null = "covariance", "null"

// A document is JSON from which the covariance may have been taken.
type document struct {
	text       []byte
	covariance value.Value
}

// findCovariance returns the offset just after that key of a JSON object. It reads little further.
func findCovariance(r io.Reader) (offset int, found bool) {
	decoder := json.NewDecoder(r)
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return 0, false
	}
	for {
		key, err := decoder.Token()
		if key == covarianceKey {
			return int(decoder.InputOffset()), true
		}
		if err != nil || key == json.Delim('}') || decoder.Decode(new(json.RawMessage)) != nil {
			return 0, false
		}
	}
}

// withoutCovariance takes out the value whose key ends at the offset. It leaves anything but a square matrix for package json to judge.
func withoutCovariance(text []byte, offset int) document {
	rows, rest := splitRows(text[offset:])
	n := len(rows)
	if n == 0 || n*n > len(text) {
		return document{text: text}
	}
	matrix := value.Value{Shape: []int{n, n}, Data: make([]float64, n*n)}
	if parallel.For(context.Background(), n, func(r int) error { return parseRow(matrix.Data[r*n:][:n], rows[r]) }) != nil {
		return document{text: text}
	}
	return document{slices.Concat(text[:offset], []byte(":"+null), rest), matrix}
}

// splitRows takes a colon and a list of lists from the start of the text, and returns what is within each, or nil.
func splitRows(text []byte) (rows [][]byte, rest []byte) {
	take := func(mark byte) (found bool) {
		text, found = bytes.CutPrefix(bytes.TrimSpace(text), []byte{mark})
		return found
	}
	if !take(':') || !take('[') {
		return nil, nil
	}
	for take('[') {
		row, after, _ := bytes.Cut(text, []byte{']'})
		rows, text = append(rows, row), after
		if take(']') {
			return rows, text
		}
		if !take(',') {
			break
		}
	}
	return nil, nil
}

var errNoRow = errors.New("this is not a row of the matrix")

// parseRow fills a row from numbers that are separated by commas.
func parseRow(row []float64, text []byte) error {
	for k := range row {
		word, rest, more := bytes.Cut(text, []byte{','})
		if more != (k < len(row)-1) {
			return errNoRow
		}
		text, word = rest, bytes.TrimSpace(word)
		if string(word) == null {
			row[k] = math.NaN()
			continue
		}
		x, err := strconv.ParseFloat(string(word), 64)
		if err != nil || !float.Finite(x) {
			return errNoRow
		}
		row[k] = x
	}
	return nil
}

// writeMatrix writes a matrix as its list of rows.
func writeMatrix(w io.Writer, matrix value.Value) error {
	const batch = 128 // rows whose text is held at once
	rows, texts := matrix.Shape[0], make([][]byte, batch)
	out := bufio.NewWriterSize(w, 1<<20)
	_ = out.WriteByte('[') // Flush reports the first error.
	for first := 0; first < rows; first += batch {
		texts = texts[:min(batch, rows-first)]
		err := parallel.For(context.Background(), len(texts), func(k int) error {
			texts[k] = matrix.Row(first + k).AppendJSON(texts[k][:0])
			return nil
		})
		if err != nil {
			return err
		}
		for k, text := range texts {
			if first+k > 0 {
				_ = out.WriteByte(',')
			}
			_, _ = out.Write(text)
		}
	}
	_ = out.WriteByte(']')
	return out.Flush()
}
