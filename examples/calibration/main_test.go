package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachLineIsPrinted(t *testing.T) {
	var table strings.Builder
	require.NoError(t, levels(&table, 1))
	require.NoError(t, coverages(&table, 1))
	assert.Equal(t, 4+len(contests)+len(trials), strings.Count(table.String(), "\n"))
	assert.NotContains(t, table.String(), "NaN")
}
