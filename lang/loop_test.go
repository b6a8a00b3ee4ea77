package lang_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/lang/syntax"
	"msd/symbolic"
)

// In these forms, each # is to be a number, each $ a vector of 3, and each ~ a position in one.
var forms = map[rune][]string{
	'#': {"(# + #)", "(# * #)", "((# - 2)^2)", "sin(#)", "$[~]", "A[1, ~]", "dot($, $)", "sum($)", "max($)", "prod($)", "logsumexp($)",
		"norm($)", "where(# > 1.1, #, #)", "sum($[1..~])", "sum($[k] * # for k in 1..~)", "outer($, $)[~, ~]", "diag($)[~, ~]",
		"offdiag(outer($, $))[~, ~]", "trace(outer($, $))", "diff(#, x[~])", "laplacian(#, x)", "div($, x)", "(beta^~)", "f(#)",
		"logdet(eye(3) + diag($^2))", "besselk(~ / 3, 1 + #^2)", "matern52($, 0.1, ~)", "concat(#, $)[1 + ~]", "mean(beta * $)"},
	'$': {"($ + $)", "(# * $)", "[#, #, #]", "tanh($)", "A[2]", "[$[k] * # for k in 1..3]", "(outer($, $) @ $)", "outer($, $)[:, ~]",
		"grad(#, x)", "$[[~, ~, ~]]", "eye(3)[~]", "((~..5)[2] * $)", "solve(eye(3) * 2 + outer(x, x) * ~, $)", "((1.1 + sin($))^~)"},
}

var leaves = map[rune][]string{'#': {"§", "beta", "x[§]", "1.5"}, '$': {"x", "A[1]", "[1, 2, §]"}, '~': {"§", "§", "(4 - §)", "2"}}

func randomFormula(random *rand.Rand, text string, depth int) string {
	var b strings.Builder
	for _, r := range text {
		choices := leaves[r]
		if depth > 0 && forms[r] != nil {
			choices = forms[r]
		}
		if choices == nil {
			b.WriteRune(r)
		} else {
			b.WriteString(randomFormula(random, choices[random.IntN(len(choices))], depth-1-random.IntN(2)))
		}
	}
	return b.String()
}

func TestLoopsEqualTheirTurns(t *testing.T) {
	f, random := parse(t, scope), rand.New(rand.NewPCG(3, 4))
	run := func(text string) ([]float64, error) {
		x, err := syntax.ParseExpr("input", text)
		require.NoError(t, err)
		value, err := f.Evaluate(lang.Inputs{}, x)
		if err != nil {
			return nil, err
		}
		return symbolic.Evaluate(value, point), nil
	}
	for range 500 {
		body := randomFormula(random, "#", 4)
		var turns []string
		for i := range 3 {
			turns = append(turns, strings.ReplaceAll(body, "§", fmt.Sprint(i+1)))
		}
		want, err := run("[" + strings.Join(turns, ", ") + "]")
		require.NoError(t, err)
		if slices.ContainsFunc(want, math.IsNaN) { // such as the gradient of a norm at 0
			continue
		}
		got, err := run("[" + strings.ReplaceAll(body, "§", "i") + " for i in 1..3]")
		require.NoError(t, err)
		for k := range want {
			require.InDelta(t, want[k], got[k], 1e-9*max(1, math.Abs(want[k])), body)
		}
	}
}
