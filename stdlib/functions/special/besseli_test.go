package special_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/stdlib/functions/special"
)

// The values are log(ive(ν, x)) - ν log x, from SciPy.
func TestReducedBesselI(t *testing.T) {
	for _, c := range []struct{ nu, x, want float64 }{
		{0, 0.5, -0.43845028081451864},
		{0, 29.9, -2.6136146894449044},
		{0, 30.1, -2.616976791048818},
		{0, 1e6, -7.826693687186747},
		{1, 1e-8, -0.6931471905599444},
		{1, 12, -4.678957574878649},
		{-0.7, 3, -0.7479292911273708},
		{-0.7, 45, -0.1603029847551536},
		{2.5, 29, -11.126054429699593},
		{2.5, 700, -20.576468313835687},
		{25, 16, -88.97158114645163},
		{25, 17, -89.68035143250341},
		{383, 900, -2690.004768436521},
		{60, 1, -231.21290603205696},
	} {
		assert.InEpsilon(t, c.want, special.ReducedBesselI(c.nu, c.x), 1e-13, c)
	}
}
