package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
)

// Each list of spellings holds formulas that agree on the domain, with X for the observation.
type spellings []string

// A family is a domain with rows on its singular points, and the parts from which its models are drawRows.
type family struct {
	domain     string
	row        func(*rand.Rand) []float64
	hasUnits   bool
	base       spellings // the statistic of the first parameter, which makes a density
	statistics []spellings
	diffusions []spellings
}

var families = []family{
	{
		domain: "real", hasUnits: true, row: func(r *rand.Rand) []float64 { return []float64{roundedNormal(r)} },
		base: spellings{"-X^2", "-X * X", "1 - (X + 1) * (X - 1)"},
		statistics: []spellings{
			{"sin(X) / X", "where(X == 0, 1, sin(X) / X)", "2 * sin(X / 2) * cos(X / 2) / X"},
			{"(1 - cos(X)) / X^2", "2 * (sin(X / 2) / X)^2", "1 / X^2 - cos(X) / X^2"},
			{"X / (1 - exp(-X))", "X + X / expm1(X)", "X * exp(X) / (exp(X) - 1)"},
			{"tanh(X)", "2 * sigmoid(2 * X)", "sinh(X) / cosh(X)"},
			{"abs(X)", "sqrt(X^2)", "max(X, -X)"},
		},
		diffusions: []spellings{{"1"}, {"1 / (1 + X^2)", "1 - X^2 / (X^2 + 1)"}},
	},
	{
		domain: "positive", hasUnits: true, row: func(r *rand.Rand) []float64 { return []float64{math.Round(4*(r.ExpFloat64()+r.ExpFloat64())) / 4} },
		base: spellings{"-X", "-X^2 / X", "log(exp(-X))"},
		statistics: []spellings{
			{"log(X)", "log(3 * X)", "log(X^2) / 2", "-log(1 / X)"},
			{"log(1 - exp(-X))", "log(-expm1(-X))", "log(exp(X) - 1) - X"},
			{"sqrt(X)", "X / sqrt(X)", "exp(log(X) / 2)"},
			{"log1p(X) / X", "log(1 + X) / X", "where(X > 0, log1p(X) / X, 1)"},
		},
		diffusions: []spellings{{"X"}, {"X / (1 + X)", "1 - 1 / (1 + X)"}, {"1 - exp(-X)", "-expm1(-X)"}, {"sqrt(X)", "X / sqrt(X)"}},
	},
	{
		domain: "interval(0, 1)", row: func(r *rand.Rand) []float64 { return []float64{math.Round(4*(r.Float64()+r.Float64())) / 8} },
		base: spellings{"log(X)", "log(X - X^2) - log(1 - X)"},
		statistics: []spellings{
			{"log(1 - X)", "log1p(-X)", "log(1 - X^2) - log(1 + X)"},
			{"X^2", "(X - 1)^2 + 2 * X"},
		},
		diffusions: []spellings{{"X * (1 - X)", "X - X^2", "1 / 4 - (X - 1 / 2)^2"}},
	},
	{
		domain: "simplex[3]", row: sparseProportions,
		base: spellings{"log(X[3])", "log(1 - X[1] - X[2])", "log(X[3] / sum(X))", "log(1 - sum(X[1..2]))"},
		statistics: []spellings{
			{"log(X[1] * X[2])", "log(X[1]) + log(X[2])", "sum(log(X[1..2])) * sum(X)"},
			{"X[1] * X[2]", "X[1] * (1 - X[1] - X[3])", "X[1] * X[2] * sum(X)"},
			{"sum(log(1 - X))", "log(X[1] + X[2]) + log(X[1] + X[3]) + log(X[2] + X[3])"},
		},
		diffusions: []spellings{{
			"diag(X) - outer(X, X) / sum(X)", "diag(X) - outer(X, X)", "sum(X) * diag(X) - outer(X, X)", "diag(X) @ (eye(3) - outer([1, 1, 1], X))",
		}},
	},
}

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

// spell writes a model in a random order, with a factor taken out or not, and for data in the given unit.
func spell(random *rand.Rand, domain string, statistics []spellings, diffusion spellings, unit float64) string {
	var terms []string
	for _, k := range random.Perm(len(statistics)) {
		form := pick(random, []string{"a%d * (%s)", "(%[2]s) * a%[1]d", "-(3 * a%d) * (%s) / -3"})
		terms = append(terms, fmt.Sprintf(form, k, pick(random, statistics[k])))
	}
	text := "data x: " + domain + "\n"
	for _, k := range random.Perm(len(statistics)) {
		text += fmt.Sprintf("param a%d: real\n", k)
	}
	logp := pick(random, []string{strings.Join(terms, " + "), "(2 * " + strings.Join(terms, " + 2 * ") + ") / 2"})
	text += "logp = " + logp + "\ndiffusion = " + pick(random, diffusion)
	return strings.ReplaceAll(text, "X", fmt.Sprintf("(x / %v)", unit))
}

// Models that mean the same give the same estimate, or are both refused.
func TestEquivalentSpellings(t *testing.T) {
	const models, spellingsOfEach, rows = 32, 3, 120
	fitted := 0
	for seed := range uint64(models) {
		random := rand.New(rand.NewPCG(seed, 1))
		f := families[int(seed)%len(families)]
		statistics, diffusion := []spellings{f.base, pick(random, f.statistics)}, pick(random, f.diffusions)
		options := msd.Options{Method: pick(random, []string{"dsm", "dsm", "dksd"})}
		var first *msd.Fit
		var firstText string
		var firstErr error
		for k := range spellingsOfEach {
			unit := 1.0
			if f.hasUnits && k > 0 {
				unit = pick(random, []float64{1, 1e-3, 250})
			}
			text := spell(random, f.domain, statistics, diffusion, unit)
			model, err := msd.Compile("model.msd", text)
			require.NoError(t, err, text)
			fit, err := model.Fit(t.Context(), drawRows(seed, rows, func(r *rand.Rand) []float64 {
				row := f.row(r)
				row[0] *= unit
				return row
			}), options)
			if k == 0 {
				first, firstText, firstErr = fit, text, err
				continue
			}
			both := fmt.Sprintf("%s of\n%s\n%v\nand\n%s\n%v", options.Method, firstText, firstErr, text, err)
			if assert.Equal(t, firstErr == nil, err == nil, both) && err == nil {
				sameEstimate(t, first, fit, both)
				fitted++
			}
		}
	}
	assert.Greater(t, fitted, models, "most models are valid")
}
