package symbolic

import (
	"cmp"
	"math"
	"math/bits"
)

// An ID is a 128-bit digest of a formula's structure. Equal formulas have equal
// IDs in every run, so they are shared without a global table and sort the same way.
type ID struct{ a, b uint64 }

func (id ID) word(w uint64) ID {
	high, low := bits.Mul64(id.a^w^0x243f6a8885a308d3, 0x9e3779b97f4a7c15)
	a := (high ^ low) + id.b
	high, low = bits.Mul64(id.b+w^0x13198a2e03707344, 0xd1342543de82ef95)
	return ID{a, high ^ low ^ bits.RotateLeft64(a, 29)}
}

func (id ID) integer(k int) ID { return id.word(uint64(k)) }

func (id ID) number(x float64) ID { return id.word(math.Float64bits(x)) }

func (id ID) join(other ID) ID { return id.word(other.a).word(other.b) }

func (id ID) text(s string) ID {
	for _, r := range s {
		id = id.integer(int(r))
	}
	return id.integer(len(s))
}

func (id ID) indices(at []Index) ID {
	for _, i := range at {
		id = id.integer(i.id).integer(i.Size).integer(i.Offset)
		if i.table != nil {
			id = id.join(i.table.id)
		}
	}
	return id
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.a, other.a), cmp.Compare(id.b, other.b))
}
