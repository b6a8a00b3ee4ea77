package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"

	"msd/internal/float"
)

// maxRank is that of the intervals of an array of matrices.
const maxRank = 4

var (
	errNoValue = errors.New("a value must be a finite number, a list of numbers or a list of rows")
	errRagged  = errors.New("the rows of a matrix must have the same length")
)

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// AppendJSON appends the value's JSON, which the model language reads too.
func (v Value) AppendJSON(text []byte) []byte {
	if len(v.Shape) == 0 {
		return Real(v.Float()).appendJSON(text)
	}
	text = append(text, '[')
	for k := range v.Shape[0] {
		if k > 0 {
			text = append(text, ',')
		}
		if len(v.Shape) == 1 {
			text = Real(v.Data[k]).appendJSON(text)
		} else {
			text = v.Row(k).AppendJSON(text)
		}
	}
	return append(text, ']')
}

// UnmarshalJSON implements json.Unmarshaler, in one pass over text that must be valid JSON.
func (v *Value) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*v = Value{}
		return nil
	}
	p := parser{text: text}
	shape, err := p.value(maxRank)
	if err == nil {
		*v = Value{shape, p.entries}
	}
	return err
}

// A parser collects the numbers of nested lists.
type parser struct {
	text    []byte // that is left
	entries []float64
}

// value reads a number, or a list of at most the given rank, and returns its shape.
func (p *parser) value(rank int) ([]int, error) {
	if rank == 0 || !p.take('[') {
		return nil, p.number()
	}
	var first []int
	count := 0
	for ; !p.take(']'); count++ {
		shape, err := p.value(rank - 1)
		switch {
		case err != nil:
			return nil, err
		case count == 0:
			first = shape
		case !slices.Equal(shape, first):
			return nil, errRagged
		}
		p.take(',')
	}
	return append([]int{count}, first...), nil
}

// take skips spaces, and then the mark if it is next.
func (p *parser) take(mark byte) (found bool) {
	p.text, found = bytes.CutPrefix(bytes.TrimSpace(p.text), []byte{mark})
	return found
}

func (p *parser) number() (err error) {
	end := 0
	for end < len(p.text) && p.text[end] != ',' && p.text[end] != ']' {
		end++
	}
	word := bytes.TrimSpace(p.text[:end])
	x := math.NaN()
	if string(word) != "null" {
		x, err = strconv.ParseFloat(string(word), 64)
	}
	if err != nil {
		return errNoValue
	}
	p.text, p.entries = p.text[end:], append(p.entries, x)
	return nil
}

// A Real is a number that JSON holds as null if it is not finite.
type Real float64

// MarshalJSON implements json.Marshaler.
func (x Real) MarshalJSON() ([]byte, error) { return x.appendJSON(nil), nil }

func (x Real) appendJSON(text []byte) []byte {
	if !float.Finite(float64(x)) {
		return append(text, "null"...)
	}
	return strconv.AppendFloat(text, float64(x), 'g', -1, 64)
}

// UnmarshalJSON implements json.Unmarshaler.
func (x *Real) UnmarshalJSON(text []byte) error {
	*x = Real(math.NaN())
	return json.Unmarshal(text, (*float64)(x))
}
