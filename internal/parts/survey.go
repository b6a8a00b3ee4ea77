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
	"msd/internal/stream"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Part yields its rows in chunks, or as one if they are wanted whole.
type Part func(ctx context.Context, request data.Request, whole bool, yield func(*data.Set) error) (data.Summary, error)

// A Survey is what the first rounds learn of all the parts.
type Survey struct {
	Pilot   *stream.Reservoir
	Head    codegen.Rows // the first rows of the first part
	Count   float64      // of observations, with repeats
	Summary data.Summary
	Parts   []Extent
}

// An Extent says which rows a part holds.
type Extent struct {
	Name        string
	First, Rows int
	Checksum    uint64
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

// Survey counts the rows and draws the pilot, the first time that it is called. That takes one round, with one before it
// if factors or sampling weights need a census, and one after it if the parts differ so much in size that equal quotas gave too few rows.
func (s *Source) Survey(request data.Request, seed uint64) (*Survey, error) {
	if s.survey != nil {
		return s.survey, nil
	}
	if err := s.settle(request); err != nil {
		return nil, err
	}
	survey, err := s.draw(seed, func(int) float64 { return 1 / float64(len(s.replica.Names)) })
	if err == nil && survey.Pilot.Thin() {
		counted := survey
		survey, err = s.draw(seed, func(k int) float64 { return float64(counted.Parts[k].Rows) / float64(counted.Summary.Rows) })
	}
	s.survey = survey
	return survey, err
}

func (s *Source) settle(request data.Request) error {
	request, needsCensus, err := request.ForParts()
	s.request = request
	if err != nil || !needsCensus {
		return err
	}
	census, err := ask(s.replica, func(ctx context.Context, number int, part Part) (data.Summary, error) {
		return s.read(ctx, number, part, request.ForCensus(), nil)
	}, func(parts []data.Summary) (data.Summary, error) { return data.Join(s.replica.Names, parts) })
	s.request = request.SettledBy(census)
	return err
}

// draw surveys each part, which sends rows up to a quota that follows its share. All are then thinned to one chance.
func (s *Source) draw(seed uint64, share func(number int) float64) (*Survey, error) {
	const spare = 2 // since a reservoir may be only half full
	return ask(s.replica, func(ctx context.Context, number int, part Part) (_ *Survey, err error) {
		survey := &Survey{Pilot: stream.NewReservoir(seed, number+1, min(1, spare*share(number)))}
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
		survey.Parts = []Extent{extent}
		return survey, err
	}, func(parts []*Survey) (*Survey, error) { return s.join(seed, parts) })
}

func (s *Source) join(seed uint64, parts []*Survey) (_ *Survey, err error) {
	all, summaries := &Survey{Pilot: stream.NewReservoir(seed, 0, 1), Head: parts[0].Head}, make([]data.Summary, len(parts))
	for k, part := range parts {
		summaries[k] = part.Summary
	}
	if all.Summary, err = data.Join(s.replica.Names, summaries); err != nil {
		return nil, err
	}
	for _, part := range parts {
		part.Parts[0].First = all.Pilot.Seen
		all.Parts, all.Count = append(all.Parts, part.Parts[0]), all.Count+part.Count
		all.Pilot.Merge(part.Pilot)
	}
	if all.Head.N == 0 {
		all.Head = stream.Head(all.Pilot.Rows)
	}
	return all, nil
}

// add counts rows into the extent. The checksum ignores their order, which may change when a lost part is computed again.
func (e *Extent) add(rows codegen.Rows) {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio, which mixes bits well
	hashes := make([]uint64, rows.N)
	for _, name := range slices.Sorted(maps.Keys(rows.Columns)) {
		for _, column := range rows.Columns[name] {
			for row, x := range column {
				hashes[row] = bits.RotateLeft64((hashes[row]^math.Float64bits(x))*odd, 29) * odd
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
	part := s.Parts[sort.Search(len(s.Parts), func(k int) bool { return s.Parts[k].First > row })-1]
	place := fmt.Sprintf("%s row %d", part.Name, row-part.First+1)
	if skipped := s.Summary.Skipped; skipped.Filtered+skipped.Missing+skipped.ZeroWeight > 0 {
		place += " of those used"
	}
	return place
}

// PlaceInPilot is Place for a row of the Pilot.
func (s *Survey) PlaceInPilot(row int) string { return s.Place(s.Pilot.Numbers[row]) }
