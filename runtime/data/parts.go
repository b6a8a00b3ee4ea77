package data

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"msd/diag"
)

// Rows may be in parts that are read apart from one another. What Settle learns from one pass over all the files
// then comes from a census of each part.

var lagCall = regexp.MustCompile(`\blag\s*\(`)

// ForParts returns the request for any one part, which may be empty. It must first be SettledBy a census.
func (r Request) ForParts() (Request, error) {
	r.part = true
	if slices.ContainsFunc(r.formulas(), lagCall.MatchString) {
		return r, diag.Errorf("lag cannot reach from one part into another: store the lagged values as a column, or fit on one machine")
	}
	return r, r.validate()
}

// ForCensus returns the request of a reading that gives no rows, only their Summary.
func (r Request) ForCensus() Request {
	r.census, r.settled = true, true
	return r
}

// summaryAlone is take for a census, or an empty part.
func (r *reader) summaryAlone() *Set {
	r.store, r.summary.Levels, r.summary.Orders = store{}, map[string][]string{}, map[string][]string{}
	if r.summary.Rows == 0 {
		return &Set{Summary: r.summary}
	}
	for _, s := range slices.Concat(r.choice.sources...) {
		if s.labels != nil {
			r.summary.Levels[s.text], r.summary.Orders[s.text] = s.labels.levels(), s.labels.order
		}
	}
	if r.choice.cluster != nil {
		r.summary.ClusterNames = r.choice.cluster.labels.names
	}
	return &Set{Summary: r.summary}
}

// SettledBy returns the request with the levels, the clusters and the mean sampling weight of a census of all the parts.
func (r Request) SettledBy(census Summary) Request {
	levels := map[string][]string{}
	for factor, found := range census.Levels {
		levels[factor] = (&labels{names: found, order: census.Orders[factor]}).levels()
	}
	maps.Copy(levels, r.Levels)
	r.Levels, r.settled, r.meanWeight = levels, true, census.TotalWeight/float64(census.Rows)
	r.clusters = census.ClusterNames
	return r
}

// Join returns the summary of all the parts, which have the given names. It refuses parts that supplied different columns.
func Join(names []string, parts []Summary) (Summary, error) {
	first := max(0, slices.IndexFunc(parts, func(s Summary) bool { return s.Rows > 0 }))
	all, squares := parts[first], 0.0
	all.Files, all.Notes, all.Rows, all.Skipped, all.TotalWeight = nil, nil, 0, Skipped{}, 0
	levels, clusters := map[string]*labels{}, newLabels(nil)
	for k, part := range parts {
		if part.Rows > 0 && !reflect.DeepEqual(part.Variables, all.Variables) {
			return all, diag.Errorf("%s gives the columns %s, but %s gives %s: name the same ones for all with %v",
				names[first], all.columns(), names[k], part.columns(), bindOption)
		}
		all.Files, all.Rows, all.TotalWeight = append(all.Files, part.Files...), all.Rows+part.Rows, all.TotalWeight+part.TotalWeight
		all.Skipped.add(part.Skipped)
		all.note("", part.Notes...)
		if part.EffectiveRows > 0 {
			squares += part.TotalWeight * part.TotalWeight / part.EffectiveRows
		}
		for _, name := range part.ClusterNames {
			clusters.number(name)
		}
		for factor, found := range part.Levels {
			if levels[factor] == nil {
				levels[factor] = newLabels(nil)
			}
			for _, level := range found {
				levels[factor].number(level)
			}
		}
	}
	if squares > 0 {
		all.EffectiveRows = weightSums{all.TotalWeight, squares}.effective()
	}
	all.Levels, all.ClusterNames = maps.Clone(all.Levels), clusters.names
	for factor, found := range levels {
		if len(found.names) > maxLevels {
			return all, diag.Errorf("factor(%s) passes the limit of %d levels: if it is a measurement, write it without factor", factor, maxLevels)
		}
		all.Levels[factor] = found.names
	}
	whole := reader{summary: all}
	whole.summary.Files = names
	return all, whole.checkRows()
}

func (s Summary) columns() string {
	var lists []string
	for _, v := range s.Variables {
		lists = append(lists, "["+abridge(v.Columns, shownColumns)+"]")
	}
	return strings.Join(lists, " and ")
}
