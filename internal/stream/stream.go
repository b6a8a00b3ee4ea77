// Package stream serves files with more rows than fit in memory, a chunk at a time, as often as they are needed.
//
// The first pass also surveys them: it counts the rows, and keeps a pilot for starting
// values and checks. The pilot is drawn from all the rows, so that their order does not matter.
package stream

import (
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"sort"
	"sync"
	"unsafe"

	"msd/codegen"
	"msd/internal/dependence"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Source reads its files once in each call of Batches. Set its fields between passes only.
type Source struct {
	Paths   []string
	Request data.Request

	// Admit, if set, checks each chunk, and may change it. It reports whether a row is on the domain's boundary.
	Admit func(ctx context.Context, rows codegen.Rows, place func(row int) string) (onBoundary bool, err error)
	// Progress, if set, is told how many rows a pass has read.
	Progress func(pass, rows int)
	// Keep is a number of values. If the files turn out to hold no more, later passes take them from memory.
	Keep int

	mutex  sync.Mutex // one pass at a time, which bounds the memory
	passes int
	survey *Survey
	sums   []uint32 // a checksum of each chunk of the first pass
}

// A Survey is what one pass learns of the rows.
type Survey struct {
	Pilot      Reservoir
	Head       codegen.Rows // the first of all
	Count      float64      // of observations, with repeats
	Summary    data.Summary
	OnBoundary bool

	chunks []*data.Set // without their values
	firsts []int       // the number of each chunk's first row
	kept   []codegen.Rows
}

// Rows returns the variables of a set, with its weights and clusters, as a sample's rows.
func Rows(set *data.Set) codegen.Rows {
	rows := codegen.Rows{N: set.N, Columns: maps.Clone(set.Values)}
	if set.Weights != nil {
		rows.Columns[objective.Weight.Name] = [][]float64{set.Weights}
	}
	if set.Summary.SamplingWeights != "" {
		rows.Columns[objective.Sampled.Name] = [][]float64{set.Weights}
	}
	if set.Clusters != nil {
		rows.Columns[objective.Cluster.Name] = [][]float64{set.Clusters}
	}
	return rows
}

// First returns the first chunk, and reads little more.
func (s *Source) First(ctx context.Context) (first *data.Set, err error) {
	enough := errors.New("enough")
	_, err = data.Scan(ctx, s.Paths, s.Request, func(chunk *data.Set) error {
		first = chunk
		return enough
	})
	if first != nil {
		return first, nil
	}
	return nil, err
}

// Survey returns what the first pass found, and makes that pass if none has been made.
func (s *Source) Survey(ctx context.Context) (*Survey, error) {
	var err error
	if s.survey == nil {
		err = s.Batches(ctx, func(codegen.Rows) error { return nil })
	}
	return s.survey, err
}

// Batches implements codegen.Source.
func (s *Source) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.survey == nil {
		return s.firstPass(ctx, yield)
	}
	for _, rows := range s.survey.kept {
		if err := yield(rows); err != nil {
			return err
		}
	}
	if s.survey.kept != nil {
		return nil
	}
	summary, err := s.pass(ctx, func(_ *data.Set, rows codegen.Rows, _ bool) error { return yield(rows) })
	if err == nil && summary.Rows != s.survey.Summary.Rows {
		return errChanged
	}
	return err
}

var errChanged = errors.New("the data changed during the fit: fit a copy that nothing is writing to")

func checksum(rows codegen.Rows) (sum uint32) {
	for _, name := range slices.Sorted(maps.Keys(rows.Columns)) {
		for _, column := range rows.Columns[name] {
			sum = crc32.Update(sum, crc32.IEEETable, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(column))), 8*len(column)))
		}
	}
	return sum
}

func (s *Source) pass(ctx context.Context, yield func(chunk *data.Set, rows codegen.Rows, onBoundary bool) error) (data.Summary, error) {
	s.passes++
	read, chunks := 0, 0
	return data.Scan(ctx, s.Paths, s.Request, func(chunk *data.Set) (err error) {
		rows, onBoundary := Rows(chunk), false
		if s.survey == nil {
			s.sums = append(s.sums[:chunks], checksum(rows))
		} else if chunks == len(s.sums) || s.sums[chunks] != checksum(rows) {
			return errChanged
		}
		chunks++
		if s.Admit != nil {
			if onBoundary, err = s.Admit(ctx, rows, chunk.Place); err != nil {
				return err
			}
		}
		if read += rows.N; s.Progress != nil {
			s.Progress(s.passes, read)
		}
		return yield(chunk, rows, onBoundary)
	})
}

func (s *Source) firstPass(ctx context.Context, yield func(codegen.Rows) error) (err error) {
	survey := &Survey{}
	survey.Summary, err = s.pass(ctx, func(chunk *data.Set, rows codegen.Rows, onBoundary bool) error {
		if survey.Pilot.Next == 0 {
			survey.Head = Head(rows)
		}
		places := *chunk
		places.Values, places.Weights, places.Clusters = nil, nil, nil
		survey.chunks, survey.firsts = append(survey.chunks, &places), append(survey.firsts, survey.Pilot.Next)
		survey.Count += objective.Sample{Rows: rows}.Observed()
		survey.OnBoundary = survey.OnBoundary || onBoundary
		survey.Pilot.Add(rows)
		if survey.Pilot.Next*objective.Width(rows) <= s.Keep {
			survey.kept = append(survey.kept, rows)
		} else if survey.kept != nil {
			survey.kept = nil
			runtime.GC() // or the heap would first grow to twice what was kept
		}
		return yield(rows)
	})
	if err == nil {
		s.survey = survey
	}
	return err
}

// Head returns a copy of enough of the first rows to show whether they are a series.
func Head(rows codegen.Rows) codegen.Rows {
	first := make([]int, min(rows.N, dependence.SerialRows))
	for row := range first {
		first[row] = row
	}
	return rows.Pick(first)
}

// Place says where a row, counted from 0 over all the files, came from.
func (s *Survey) Place(row int) string {
	chunk := sort.SearchInts(s.firsts, row+1) - 1
	return s.chunks[chunk].Place(row - s.firsts[chunk])
}

// PlaceInPilot is Place for a row of the Pilot.
func (s *Survey) PlaceInPilot(row int) string { return s.Place(s.Pilot.Thinning.Row(row)) }
