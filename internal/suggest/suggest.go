// Package suggest finds the name that a user most likely meant.
package suggest

import (
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Closest returns the candidate nearest to a misspelt name, if any is near:
// within one edit for every three characters, ignoring case and such variants
// of a letter as µ and μ. Of equally near candidates, the first wins.
func Closest(name string, candidates []string) (best string, ok bool) {
	word := fold(name)
	if len(word) > longestName {
		return "", false
	}
	limit := len(word) / 3
	for _, candidate := range candidates {
		other := fold(candidate)
		if candidate == name || max(len(word)-len(other), len(other)-len(word)) > limit {
			continue
		}
		if d := distance(word, other); d <= limit {
			best, ok, limit = candidate, true, d-1
		}
	}
	return best, ok
}

// Hint returns `; did you mean "sigma"?`, to end a message with, or nothing if
// no candidate is near.
func Hint(name string, candidates []string) string {
	if best, ok := Closest(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// longestName bounds the quadratic cost of distance.
const longestName = 100

func fold(s string) []rune { return []rune(strings.ToLower(norm.NFKC.String(s))) }

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := 1
			if a[i] == b[j] {
				change = 0
			}
			row[j+1] = min(last[j]+change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
