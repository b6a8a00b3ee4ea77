package gosource_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/codegen/gosource"
)

func TestPackageName(t *testing.T) {
	for folder, want := range map[string]string{"Student-T": "studentt", "func": "model", "main": "model", "2d": "model", "模型": "model"} {
		assert.Equal(t, want, gosource.PackageName(folder))
	}
}
