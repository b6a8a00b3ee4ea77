package stream

import (
	"msd/codegen"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// A Reservoir gathers the pilot of rows that come in batches. Whenever it is full, it drops half of its rows.
type Reservoir struct {
	Rows     codegen.Rows
	Thinning stats.Thinning
	Next     int // the number, among all, of the next row
	Total    int // of all the rows. Only a reservoir that begins at the first can do without it.
}

// Add sees the next rows.
func (r *Reservoir) Add(rows codegen.Rows) {
	needed := objective.ToPilot(max(r.Total, r.Next+rows.N), rows)
	r.Rows = objective.Thin(r.Rows, 0, needed-r.Thinning)
	r.Merge(Reservoir{Rows: objective.Thin(rows, r.Next, needed), Thinning: needed})
	r.Next += rows.N
}

// Merge takes the pilot of the rows that come next. Both must have the same Total.
func (r *Reservoir) Merge(other Reservoir) {
	if r.Rows.Columns == nil {
		r.Rows.Columns = map[string][][]float64{}
	}
	for name, columns := range other.Rows.Columns {
		if r.Rows.Columns[name] == nil {
			r.Rows.Columns[name] = make([][]float64, len(columns))
		}
		for k, column := range columns {
			r.Rows.Columns[name][k] = append(r.Rows.Columns[name][k], column...)
		}
	}
	r.Rows.N += other.Rows.N
	r.Thinning = max(r.Thinning, other.Thinning)
}

// Sample returns the sample of which this is the pilot.
func (r *Reservoir) Sample(all codegen.Source, observations float64) objective.Sample {
	return objective.Sample{Rows: r.Rows, Thinning: r.Thinning, Stream: all, Streamed: observations}
}
