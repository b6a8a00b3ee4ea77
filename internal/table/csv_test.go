package table

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCSVHoldsNoFormula(t *testing.T) {
	var text strings.Builder
	out := NewCSV(&text)
	out.Text("=1+1", " @a", "-b", "K[2, 1]", "").Numbers(-1.5, math.NaN(), 1e6, 1e-7).End()
	require.NoError(t, out.Flush())
	assert.Equal(t, `'=1+1,' @a,'-b,"K[2, 1]",,-1.5,,1000000,1e-07`+"\n", text.String())
}
