package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang/stats"
)

func TestAFewReplicatesCoverNearlyNinetyFivePercent(t *testing.T) {
	var table strings.Builder
	require.NoError(t, run(&table, 12, "300"))
	var shares []float64
	for _, match := range regexp.MustCompile(`([\d.]+)%`).FindAllStringSubmatch(table.String(), -1) {
		share, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		shares = append(shares, share)
	}
	require.Len(t, shares, 20)
	assert.GreaterOrEqual(t, stats.Median(shares, nil), 90.0)
}
