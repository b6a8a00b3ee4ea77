package syntax

import (
	"fmt"
	"slices"
)

// What people paste from papers, and type out of habit from other languages.

const (
	invisible    = "\u00ad\u200b\u200c\u200d\u2060\u2061\ufeff"
	superscripts = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
	doubleQuotes = `"“”`
	singleQuotes = `'‘’`
	quotes       = doubleQuotes + singleQuotes

	longestSymbol = 3 // bytes

	transposeHint = "write transpose(A) for a transpose, and dot(a, b) for the product of two vectors"
)

// spellings maps the symbols that have one clear meaning to the language's own.
var spellings = map[string]string{
	"**": "^", "%*%": "@", ".*": "*", "./": "/", ".^": "^", ":=": "=", "←": "=", "&": "and", "&&": "and",
	"−": "-", "–": "-", "—": "-", "‐": "-", "‑": "-", "×": "*", "∗": "*", "÷": "/", "∕": "/", "⁄": "/",
	"≤": "<=", "≥": ">=", "≠": "!=", "（": "(", "）": ")", "，": ",", "：": ":", "＝": "=",
}

// foreignSymbols says what to write for the others.
var foreignSymbols = map[string]string{
	"·":   "write * to multiply, or dot(a, b)",
	"⋅":   "write * to multiply, or dot(a, b)",
	"√":   "write sqrt(x)",
	"∑":   "write sum(x), or sum(x[i] for i in 1..d)",
	"∏":   "write prod(x), or prod(x[i] for i in 1..d)",
	"∞":   "write inf, as in interval(0, inf)",
	"⊤":   transposeHint,
	"|":   `write abs(x) for |x|, and "or" between tests`,
	"||":  `write norm(x) for ||x||, and "or" between tests`,
	"‖":   "write norm(x)",
	"{":   "group with ( ), and write a function as fn f(x) = expression",
	"}":   "group with ( ), and write a function as fn f(x) = expression",
	"//":  "a comment starts with #, and / divides",
	"/*":  "a comment starts with #",
	"%":   "a comment starts with #, and there is no remainder operator",
	"%o%": "write outer(a, b)",
	"~":   "write the log-density itself, as in logp = -(x - mu)^2 / 2",
	"+=":  "write all the terms in one statement, as in logp = a + b",
	"-=":  "write all the terms in one statement, as in logp = a - b",
	"?":   "write where(test, a, b)",
	"!":   "write lgamma(n + 1) for the log of a factorial, and != for unequal",
	"=<":  "write <=",
	"=>":  "write >=",
	"...": "a range is written 1..3",
	"…":   "a range is written 1..3",
	";":   "separate entries with commas, and write a matrix by rows, as in [[1, 0], [0, 1]]",
	"$":   "declare each column as data or given, and use its name alone",
	"\\":  `write names without it, and solve(A, b) for A \ b`,
}

var libraries = []string{"np", "numpy", "jnp", "jax", "math", "Math", "torch", "tf", "scipy", "sp", "special", "stats"}

// dottedName explains first.second.
func dottedName(first, second string) string {
	switch {
	case slices.Contains(libraries, first) && second == "linalg":
		return fmt.Sprintf(`functions need no prefix: leave out "%s.linalg."`, first)
	case slices.Contains(libraries, first):
		return fmt.Sprintf(`functions need no prefix: write %s, without "%s."`, second, first)
	case second == "T":
		return fmt.Sprintf("write transpose(%s) for %[1]s.T", first)
	}
	return fmt.Sprintf("a name cannot contain a dot: write %s_%s for a name, or %[2]s(%[1]s) to call a function", first, second)
}
