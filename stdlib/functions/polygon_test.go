package functions

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/spatial/r2"
)

// star returns the corners of a jagged polygon, row by row.
func star(corners int, direction float64, random *rand.Rand) (entries []float64) {
	for k := range corners {
		sin, cos := math.Sincos(direction * 2 * math.Pi * float64(k) / float64(corners))
		radius := 1 + 0.5*math.Sin(14*math.Pi*float64(k)/float64(corners)) + 0.1*random.Float64()
		entries = append(entries, radius*cos, radius*sin)
	}
	return entries
}

// The size is the least distance to any edge, and the sign the parity of the edges that a ray crosses.
func TestPolygonIsTheSignedDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for corners, direction := range map[int]float64{3: 1, 10: -1, 300: 1, 501: -1} {
		entries := star(corners, direction, random)
		outline, err := newOutline(append(entries, entries[:2]...))
		require.NoError(t, err)
		index := newStrips(outline)
		assert.Zero(t, index.side(r2.Vec{X: entries[2], Y: entries[3]}))
		for range 500 {
			p, least, sign := r2.Vec{X: random.NormFloat64(), Y: random.NormFloat64()}, math.Inf(1), -1.0
			for k := range corners {
				next := (k + 1) % corners
				a, b := r2.Vec{X: entries[2*k], Y: entries[2*k+1]}, r2.Vec{X: entries[2*next], Y: entries[2*next+1]}
				edge := r2.Sub(b, a)
				along := min(max(r2.Dot(r2.Sub(p, a), edge)/r2.Norm2(edge), 0), 1)
				least = min(least, r2.Norm(r2.Sub(p, r2.Add(a, r2.Scale(along, edge)))))
				if (a.Y > p.Y) != (b.Y > p.Y) && p.X < a.X+(p.Y-a.Y)/edge.Y*edge.X {
					sign = -sign
				}
			}
			assert.InDelta(t, sign*least, outline.Nearest(p.X, p.Y)[0], 1e-12)
			assert.Equal(t, sign, index.side(p))
			assert.Negative(t, index.side(r2.Vec{X: 1e20 * p.X, Y: p.Y}))
			assert.Negative(t, outline.Nearest(1e20*p.X, 1e20*p.Y)[0])
		}
	}
}

func TestPolygonMustBeSimple(t *testing.T) {
	_, err := newOutline([]float64{0, 0, 2, 2, 1, 0, 0, 1})
	require.ErrorContains(t, err, "corners 1 and 3 meet")
	_, err = newOutline([]float64{0, 0, 1, 1, 2, 2})
	require.ErrorContains(t, err, "no finite area")
}

func BenchmarkPolygon(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	outline, err := newOutline(star(500, 1, random))
	require.NoError(b, err)
	for b.Loop() {
		outline.Nearest(2*random.Float64()-1, 2*random.Float64()-1)
	}
}
