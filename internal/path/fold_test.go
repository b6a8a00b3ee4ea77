package path

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/codegen"
	"msd/runtime/objective"
)

func TestFoldsKeepDependentRowsTogether(t *testing.T) {
	const n, clusters = 100, 10
	var numbers, labels []float64
	for row := range n {
		numbers, labels = append(numbers, float64(row)), append(labels, float64(row%clusters))
	}
	series := objective.Sample{Rows: codegen.Rows{N: n, Columns: map[string][][]float64{"x": {numbers}}}}
	clustered := objective.Sample{Rows: codegen.Rows{N: n, Columns: map[string][][]float64{objective.Cluster.Name: {labels}}}}
	for number := range folds {
		assert.Equal(t, numbers[number*n/folds:][:n/folds], fold{series, 1, true, number, true}.sample().Columns["x"][0])
		left, kept := fold{clustered, 1, false, number, true}.sample(), fold{clustered, 1, false, number, false}.sample()
		assert.Equal(t, []int{n / folds, n - n/folds}, []int{left.N, kept.N})
		assert.False(t, slices.ContainsFunc(left.Clusters(), func(label float64) bool { return slices.Contains(kept.Clusters(), label) }))
	}
}
