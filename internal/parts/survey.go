package parts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"msd/codegen"
	"msd/diag"
	"msd/internal/float"
	"msd/internal/stream"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Part yields its rows in chunks, or as one if they are wanted whole.
type Part func(ctx context.Context, request data.Request, whole bool, yield func(*data.Set) error) (data.Summary, error)

// A Survey is what the first rounds learn of all the parts.
type Survey struct {
	Pilot   stream.Reservoir
	Head    codegen.Rows // the first rows of the first part
	Count   float64      // of observations, with repeats
	Summary data.Summary
	Parts   []Extent
}

// An Extent says which rows a part holds.
type Extent struct {
	Name     string
	First    objective.Position
	Rows     int
	Checksum uint64
}

// read yields the chunks of a part that have rows. Its errors name the part.
func (s *Source) read(ctx context.Context, number int, part Part, request data.Request, yield func(*data.Set, codegen.Rows) error) (data.Summary, error) {
	summary, err := part(ctx, request, s.whole, func(chunk *data.Set) error {
		if chunk.N == 0 {
			return nil
		}
		return yield(chunk, stream.Rows(chunk))
	})
	name := s.replica.Names[number]
	if err != nil && !strings.Contains(err.Error(), name) {
		err = diag.Errorf("%s: %w", name, err)
	}
	return summary, err
}

// Survey takes two rounds, the first time that it is called. A census gives each row its number among all, by which the pilot is then drawn.
func (s *Source) Survey(request data.Request) (*Survey, error) {
	if s.survey != nil {
		return s.survey, nil
	}
	request, err := request.ForParts()
	if err != nil {
		return nil, err
	}
	counted, err := s.count(request)
	if err != nil {
		return nil, err
	}
	s.request = request.SettledBy(counted.Summary)
	s.survey, err = ask(s.replica, func(ctx context.Context, number int, part Part) (*Survey, error) {
		return s.draw(ctx, counted, number, part)
	}, s.join)
	return s.survey, err
}

// A census is a reading of every part that keeps no rows.
type census struct {
	Summary data.Summary
	Bounds  []int // the number of each part's first row, and then that of all the rows
}

func (s *Source) count(request data.Request) (census, error) {
	return ask(s.replica, func(ctx context.Context, number int, part Part) (data.Summary, error) {
		return s.read(ctx, number, part, request.ForCensus(), nil)
	}, func(parts []data.Summary) (census, error) {
		bounds := []int{0}
		for k, part := range parts {
			bounds = append(bounds, bounds[k]+part.Rows)
		}
		all, err := data.Join(s.replica.Names, parts)
		return census{all, bounds}, err
	})
}

// draw surveys one part.
func (s *Source) draw(ctx context.Context, counted census, number int, part Part) (_ *Survey, err error) {
	survey := &Survey{Pilot: stream.Reservoir{Next: counted.Bounds[number], Total: counted.Summary.Rows}}
	extent := Extent{Name: s.replica.Names[number]}
	survey.Summary, err = s.read(ctx, number, part, s.request, func(_ *data.Set, rows codegen.Rows) error {
		if number == 0 && extent.Rows == 0 {
			survey.Head = stream.Head(rows)
		}
		extent.add(rows)
		survey.Count += objective.Sample{Rows: rows}.Observed()
		survey.Pilot.Add(rows)
		return nil
	})
	if err == nil && survey.Pilot.Next != counted.Bounds[number+1] {
		err = changed(extent.Name)
	}
	survey.Parts = []Extent{extent}
	return survey, err
}

func changed(part string) error {
	return fmt.Errorf("%s changed during the fit: fit a copy that gives the same rows each time it is read", part)
}

func (s *Source) join(parts []*Survey) (_ *Survey, err error) {
	all, summaries := &Survey{Head: parts[0].Head}, make([]data.Summary, len(parts))
	for k, part := range parts {
		summaries[k] = part.Summary
	}
	if all.Summary, err = data.Join(s.replica.Names, summaries); err != nil {
		return nil, err
	}
	for _, part := range parts {
		extent := part.Parts[0]
		extent.First = objective.Position{Row: part.Pilot.Next - extent.Rows, Observation: int(all.Count)}
		all.Parts, all.Count = append(all.Parts, extent), all.Count+part.Count
		all.Pilot.Merge(part.Pilot)
	}
	if all.Head.N == 0 {
		all.Head = stream.Head(all.Pilot.Rows)
	}
	return all, nil
}

// add counts rows into the extent. The checksum ignores their order, which may change when a lost part is computed again.
func (e *Extent) add(rows codegen.Rows) {
	hashes := make([]uint64, rows.N)
	for _, name := range slices.Sorted(maps.Keys(rows.Columns)) {
		for _, column := range rows.Columns[name] {
			for row, x := range column {
				hashes[row] = bits.RotateLeft64((hashes[row]^math.Float64bits(x))*float.Golden, 29) * float.Golden
			}
		}
	}
	for _, hash := range hashes {
		e.Checksum += hash
	}
	e.Rows += rows.N
}

// Place says where a row, counted from 0 over all the parts, came from.
func (s *Survey) Place(row int) string {
	part := s.Parts[sort.Search(len(s.Parts), func(k int) bool { return s.Parts[k].First.Row > row })-1]
	place := fmt.Sprintf("%s row %d", part.Name, row-part.First.Row+1)
	if skipped := s.Summary.Skipped; skipped.Filtered+skipped.Missing+skipped.ZeroWeight > 0 {
		place += " of those used"
	}
	return place
}

// PlaceInPilot is Place for a row of the Pilot.
func (s *Survey) PlaceInPilot(row int) string { return s.Place(s.Pilot.Thinning.Row(row)) }
