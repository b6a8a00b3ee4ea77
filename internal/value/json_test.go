package value

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSON(t *testing.T) {
	for text, want := range map[string]Value{
		"null":                    {},
		" -1.5e2 ":                Number(-150),
		"[ ]":                     {Shape: []int{0}},
		"[ [1, 2 ,3],\n[4,5,6] ]": {[]int{2, 3}, []float64{1, 2, 3, 4, 5, 6}},
		"[[[1, 2]], [[3, 4]]]":    {[]int{2, 1, 2}, []float64{1, 2, 3, 4}},
	} {
		var got Value
		require.NoError(t, json.Unmarshal([]byte(text), &got))
		assert.Equal(t, want, got, text)
	}
	var gap Value
	require.NoError(t, json.Unmarshal([]byte("[1, null]"), &gap))
	assert.True(t, math.IsNaN(gap.Data[1]))
	assert.Equal(t, "[1,null]", string(gap.AppendJSON(nil)))

	for text, want := range map[string]error{
		`"1"`: errNoValue, `["],"]`: errNoValue, `[{"a": 1}]`: errNoValue, "true": errNoValue, "1e999": errNoValue, "[[[[[1]]]]]": errNoValue,
		"[[1], [1, 2]]": errRagged, "[1, [1]]": errRagged,
	} {
		assert.ErrorIs(t, json.Unmarshal([]byte(text), new(Value)), want, text)
	}
}
