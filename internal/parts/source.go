package parts

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/float"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Source is the rows of all the parts, as the fit of a Replica sees them. Call Survey first.
type Source struct {
	// Admit checks each chunk, and may change it. It reports whether a row is on the domain's boundary.
	Admit func(ctx context.Context, rows codegen.Rows, place func(row int) string) (onBoundary bool, err error)
	// OnBoundary says that some row is known to lie there. The pass that first finds one fails, and the fit must begin again.
	OnBoundary bool

	replica *Replica
	request data.Request
	survey  *Survey
	whole   bool // whether each part is one batch
	again   bool
	totals  map[string][]float64 // of SumAll, by name
}

// NewSource returns the rows of a replica's parts.
func NewSource(r *Replica) *Source { return &Source{replica: r, totals: map[string][]float64{}} }

var errBoundary = errors.New("some rows lie on the boundary of the domain")

// Again reports, once, that a pass has failed only because it set OnBoundary.
func (s *Source) Again() bool {
	again := s.again
	s.again = false
	return again
}

// SumAll serves lang.Inputs. It takes a round for each new name.
func (s *Source) SumAll(name string, size int, add func(sums []float64, batch lang.Batch) error) ([]float64, error) {
	if s.totals[name] != nil {
		return s.totals[name], nil
	}
	total, err := ask(s.replica, func(ctx context.Context, number int, part Part) ([]float64, error) {
		sums, first := make([]float64, size), s.survey.Parts[number].First.Row
		_, err := s.read(ctx, number, part, s.request, func(chunk *data.Set, _ codegen.Rows) error {
			batch := lang.Batch{Columns: chunk.Values, Weights: chunk.Weights, First: first}
			first += chunk.N
			return add(sums, batch)
		})
		return sums, err
	}, func(parts [][]float64) ([]float64, error) {
		total := make([]float64, size)
		for _, sums := range parts {
			floats.Add(total, sums)
		}
		return total, nil
	})
	s.totals[name] = total
	return total, err
}

// sums are the tallies of a pass over some parts.
type sums struct {
	Tallies    [][]float64
	Signature  float64
	OnBoundary bool
}

// probeRows of the pilot are enough to tell one pass from another.
const probeRows = 256

// Batches implements codegen.Source. It yields the rows of whichever parts this replica is asked to answer for, and
// returns with the tallies of all.
func (s *Source) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	p := pass{Source: s, tallies: codegen.Tallies(ctx), yield: yield}
	if len(p.tallies) == 0 {
		return errOutOfReach
	}
	if s.again {
		return errBoundary
	}
	before := p.take()
	if err := yield(objective.Sample{Rows: s.survey.Pilot.Rows}.Subsample(probeRows, 0).Rows); err != nil {
		return err
	}
	p.probe = p.take()
	for k, tally := range p.tallies {
		p.probe.Signature += float64(len(p.probe.Tallies[k]))
		if _, noisy := tally.(codegen.Noisy); !noisy {
			p.probe.Signature += signature(p.probe.Tallies[k])
		}
	}
	all, err := ask(s.replica, p.answer, p.merge)
	switch {
	case err != nil:
		return err
	case all.OnBoundary && !s.OnBoundary:
		s.OnBoundary, s.again = true, true
		return errBoundary
	case !p.matches(all):
		return diverged("this machine")
	}
	p.take() // what a failed answer may have left
	p.add(before)
	p.add(all)
	return nil
}

type pass struct {
	*Source
	tallies []codegen.Tally
	yield   func(codegen.Rows) error
	probe   sums // over the same few rows in every replica
}

func (p *pass) take() (taken sums) {
	for _, tally := range p.tallies {
		taken.Tallies = append(taken.Tallies, tally.Take())
	}
	taken.Signature = p.probe.Signature
	return taken
}

func (p *pass) add(other sums) {
	for k, tally := range p.tallies {
		if len(other.Tallies[k]) > 0 { // It may take its size from the first batch.
			tally.Merge(other.Tallies[k])
		}
	}
}

func (p *pass) answer(ctx context.Context, number int, part Part) (sums, error) {
	p.take()
	want, onBoundary := p.survey.Parts[number], false
	seen, next := Extent{Name: want.Name, First: want.First}, want.First
	_, err := p.read(ctx, number, part, p.request, func(chunk *data.Set, rows codegen.Rows) error {
		seen.add(rows)
		touches, err := p.Admit(ctx, rows, chunk.Place)
		onBoundary = onBoundary || touches
		if err != nil {
			return err
		}
		return p.yield(next.Number(rows))
	})
	if err == nil && seen != want {
		err = changed(want.Name)
	}
	taken := p.take()
	taken.OnBoundary = onBoundary
	return taken, err
}

func (p *pass) merge(parts []sums) (sums, error) {
	p.take()
	for k, part := range parts {
		if !p.matches(part) {
			return sums{}, diverged("the machine that summed " + p.replica.Names[k])
		}
		p.add(part)
	}
	all := p.take()
	all.OnBoundary = slices.ContainsFunc(parts, func(part sums) bool { return part.OnBoundary })
	return all, nil
}

// signature condenses sums to a number that shows a relative change in any but the negligible ones.
func signature(sums []float64) (total float64) {
	const negligible = 1e-4 // of the largest, so that one which is 0 but for rounding does not count
	sums = slices.DeleteFunc(slices.Clone(sums), func(x float64) bool { return !float.Finite(x) })
	floor := math.SmallestNonzeroFloat64
	for _, x := range sums {
		floor = max(floor, negligible*math.Abs(x))
	}
	for _, x := range sums {
		total += math.Log1p(math.Abs(x)/floor) + math.Log(floor)/float64(len(sums))
	}
	return total
}

// matches reports whether another replica made the same pass. Processors may differ in their last digits.
func (p *pass) matches(other sums) bool {
	const rounding = 1e-8
	size := 1
	for _, tally := range p.probe.Tallies {
		size += len(tally)
	}
	return len(other.Tallies) == len(p.tallies) && math.Abs(other.Signature-p.probe.Signature) <= rounding*math.Sqrt(float64(size))
}

func diverged(machine string) error {
	return fmt.Errorf("the search took another course on %s than on the others: begin again with the same build of msd on all, "+
		"and if their processors differ, the same MSD_BACKEND", machine)
}
