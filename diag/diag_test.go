package diag_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/diag"
)

var shouted = diag.Spelling(func(s diag.Setting) string { return strings.ToUpper(s.Name + "=" + s.Value) })

func TestEachFrontEndSpellsSettings(t *testing.T) {
	message := diag.Errorf("row %d: use %v or %v", 3, diag.Set("statistic", "v"), diag.Option("drop-missing"))
	assert.EqualError(t, message, `row 3: use Statistic: "v" or DropMissing`)
	assert.Equal(t, "row 3: use STATISTIC=V or DROP-MISSING=", shouted.Text(message))
	assert.Equal(t, []diag.Setting{{Name: "statistic", Value: "v"}, {Name: "drop-missing"}}, message.Settings())
}

func TestSpellingReachesWrappedMessages(t *testing.T) {
	inner := diag.Errorf("%w: set %v", io.EOF, diag.Set("skip", "2"))
	err := errors.Join(errors.New("first"), diag.Errorf("reading: %w", fmt.Errorf("a.csv: %w", inner)))
	assert.Equal(t, "first\nreading: a.csv: EOF: set SKIP=2", shouted.Text(err))
	assert.ErrorIs(t, err, io.EOF)
}

func TestUsersTextStaysText(t *testing.T) {
	message := diag.Errorf("no column %s: use %v", "100%v Skip", diag.Option("skip"))
	assert.Equal(t, "no column 100%v Skip: use SKIP=", shouted.Text(message))
}

func TestList(t *testing.T) {
	assert.Equal(t, "a", diag.List("and", []string{"a"}))
	assert.Equal(t, "a, b or c", diag.List("or", []string{"a", "b", "c"}))
	assert.Equal(t, "a, b, c, d, e, f, g and 3 more", diag.List("and", strings.Split("abcdefghij", "")))
}
