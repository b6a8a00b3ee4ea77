package data

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"msd/runtime/data/table"
)

// The most names that a list shows, so that it stays about a line long.
const shownFiles, shownSources, shownColumns = 4, 12, 20

// A Summary says what was read and what was left out.
type Summary struct {
	Files           []string            `json:"files,omitempty"`
	Variables       []Binding           `json:"variables"`
	Where           string              `json:"where,omitempty"`
	Weights         string              `json:"weights,omitempty"`
	SamplingWeights string              `json:"sampling_weights,omitempty"`
	EffectiveRows   float64             `json:"effective_rows,omitempty"` // the equally weighted rows that would give a mean as precisely
	TotalWeight     float64             `json:"-"`                        // of the sampling weights
	Cluster         string              `json:"cluster,omitempty"`
	Clusters        int                 `json:"clusters,omitempty"`
	ClusterNames    []string            `json:"-"` // in a census, in the order of their numbers
	Levels          map[string][]string `json:"-"` // of each factor, by its argument
	Orders          map[string][]string `json:"-"` // in a census, of the levels of each factor that has its own
	Rows            int                 `json:"rows"`
	Skipped         Skipped             `json:"skipped"`
	// Notes are choices made in reading the files that the user may want to check.
	Notes []string `json:"notes,omitempty"`
}

// A Binding names each column of a variable: by the column or the formula that it took, or a factor's level as in "Diet=2".
type Binding struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Shape   []int    `json:"shape,omitempty"` // if the file says that the columns are a matrix, row by row
}

// Shapes returns the Shape of each variable.
func (s Summary) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for _, v := range s.Variables {
		shapes[v.Name] = v.Shape
	}
	return shapes
}

// ColumnNames returns the names of each variable's columns. One that only gives a place, as col3 does, or x2 as the second of x, is "".
func (s Summary) ColumnNames() map[string][]string {
	all := map[string][]string{}
	for _, v := range s.Variables {
		names, numbered := slices.Clone(v.Columns), true
		for k, name := range names {
			stem := strings.TrimRight(name, "0123456789")
			number, _ := strconv.Atoi(name[len(stem):])
			numbered = numbered && stem == v.Name && number == k+1
			if name == table.PositionalName(number-1) {
				names[k] = ""
			}
		}
		if !numbered {
			all[v.Name] = names
		}
	}
	return all
}

// Skipped counts the lines and rows that were not used, apart from headers.
type Skipped struct {
	Blank      int `json:"blank"`
	Comment    int `json:"comment"` // titles and units too
	Filtered   int `json:"filtered"`
	Missing    int `json:"missing"`
	ZeroWeight int `json:"zero_weight"`
	NoLag      int `json:"no_lag,omitempty"`
}

func (s *Skipped) add(t Skipped) {
	s.Blank += t.Blank
	s.Comment += t.Comment
	s.Filtered += t.Filtered
	s.Missing += t.Missing
	s.ZeroWeight += t.ZeroWeight
	s.NoLag += t.NoLag
}

// String lists the counts that are not zero.
func (s Skipped) String() string {
	var parts []string
	add := func(n int, noun, rest string) {
		if n > 0 {
			parts = append(parts, table.Count(n, noun)+rest)
		}
	}
	add(s.Blank, "blank line", "")
	add(s.Comment, "comment or title line", "")
	add(s.Filtered, "row", " by the filter")
	add(s.Missing, "row", " with missing values")
	add(s.ZeroWeight, "row", " of weight 0")
	add(s.NoLag, "row", " with no earlier row for a lag")
	return strings.Join(parts, ", ")
}

// String gives a line on what was used, one on what was skipped if anything
// was, and one for each note.
func (s Summary) String() string {
	used := table.Count(s.Rows, "row")
	if len(s.Files) > 0 {
		used += " of " + abridge(s.Files, shownFiles)
	}
	var sources []string
	for _, v := range s.Variables {
		switch {
		case len(v.Columns) == 0:
			sources = append(sources, "no "+v.Name)
		case v.Shape != nil:
			sources = append(sources, fmt.Sprintf("%s = a %d×%d matrix", v.Name, v.Shape[0], v.Shape[1]))
		case len(v.Columns) > 1:
			sources = append(sources, fmt.Sprintf("%s = [%s]", v.Name, abridge(v.Columns, shownSources)))
		case slices.Contains(v.Columns, v.Name):
			sources = append(sources, "column "+v.Name)
		default:
			sources = append(sources, v.Name+" = "+strings.Join(v.Columns, ""))
		}
	}
	if s.Weights != "" {
		sources = append(sources, "weights = "+s.Weights)
	}
	if s.SamplingWeights != "" {
		sources = append(sources, fmt.Sprintf("sampling weights = %s, worth %.0f equal rows", s.SamplingWeights, s.EffectiveRows))
	}
	if s.Cluster != "" {
		sources = append(sources, table.Count(s.Clusters, "cluster")+" by "+s.Cluster)
	}
	lines := []string{used + ": " + strings.Join(sources, "; ")}
	skipped := s.Skipped.String()
	if skipped != "" {
		lines = append(lines, "skipped "+skipped)
	}
	return strings.Join(append(lines, s.Notes...), "\n")
}

// note keeps the first notes only, since many files may each bring the same one.
func (s *Summary) note(file string, notes ...string) {
	const most = 10
	for _, note := range notes {
		if file != "" {
			note = file + ": " + note
		}
		if len(s.Notes) < most {
			s.Notes = append(s.Notes, note)
		}
	}
}

// abridge joins names, leaving out the middle if there are more than most.
func abridge(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, ..., %s (%d in all)", strings.Join(names[:most-2], ", "), names[len(names)-1], len(names))
}
