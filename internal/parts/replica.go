// Package parts fits rows that are in parts on other machines, between which only sums travel.
//
// A fit is a function of its pilot, a random draw from all the parts, and of the sums of its passes. So every machine
// can run a Replica of it. A replica takes the sums of each pass from the requests that it has been given, and waits at
// the first pass for which it has none. There it can Answer for any part, by running that very pass on the part's rows, or
// Merge the answers of all parts into the next request. No formula travels, and no method needs to know of parts:
// a pass only declares what it keeps, as a codegen.Tally.
package parts

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
)

// A Setup is the first request of a fit.
type Setup[T any] struct {
	Names []string // of the parts
	Task  T
	Nonce string // so that no other fit has the same requests
}

// Begin returns the first request of a fit, from which any machine can repeat the task.
func Begin[T any](names []string, task T) ([]byte, error) {
	if len(names) == 0 {
		return nil, errors.New("there are no parts: give at least one")
	}
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return nil, fmt.Errorf("the part %s is named twice: name each once", name)
		}
		seen[name] = true
	}
	body, err := encode(Setup[T]{names, task, rand.Text()})
	if err != nil {
		return nil, err
	}
	return seal(requestKind, request{Body: body})
}

// A Replica is one machine's copy of a fit. It is not safe for concurrent use, and is spent once a call is cancelled.
type Replica struct {
	Names []string

	first, last digest
	round       int      // the number of requests
	unread      [][]byte // the bodies of those that the fit has not reached

	ctx     context.Context
	cancel  func()
	resume  func() (*question, bool)
	stop    func()
	wait    func(*question) bool // nil unless the fit is running
	pending *question
	failure error // of a fit that has ended
}

// A question is what a waiting fit asks of each part, with the way to merge the answers.
type question struct {
	answer func(ctx context.Context, number int, part Part) ([]byte, error)
	merge  func(answers [][]byte) ([]byte, error)
}

// Open returns the replica of a fit, given its first request and the function that carries out its task.
func Open[T any](first []byte, fit func(context.Context, T, *Replica) error) (*Replica, error) {
	opened, sum, err := unseal[request](requestKind, first)
	if err != nil {
		return nil, err
	}
	if opened.Previous != (digest{}) {
		return nil, errors.New("it is not the first request of a fit")
	}
	setup, err := decode[Setup[T]](opened.Body)
	if err != nil {
		return nil, err
	}
	r := &Replica{Names: setup.Names, first: sum, last: sum, round: 1}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.resume, r.stop = iter.Pull(func(wait func(*question) bool) {
		r.wait = wait
		r.failure = fit(r.ctx, setup.Task, r)
		r.wait = nil
	})
	return r, nil
}

// Close ends a fit that is still waiting.
func (r *Replica) Close() { r.stop() }

// Round returns the number of requests so far.
func (r *Replica) Round() int { return r.round }

// Add takes the next request.
func (r *Replica) Add(message []byte) error {
	next, sum, err := unseal[request](requestKind, message)
	if err != nil {
		return err
	}
	if next.Previous != r.last {
		return fmt.Errorf("it does not follow request %d of this fit", r.round)
	}
	r.last, r.round, r.unread = sum, r.round+1, append(r.unread, next.Body)
	return nil
}

// Advance runs the fit as far as the requests allow. It reports whether the fit has ended, and then returns its error.
func (r *Replica) Advance(ctx context.Context) (ended bool, err error) {
	defer context.AfterFunc(ctx, r.cancel)()
	if r.pending == nil || len(r.unread) > 0 {
		r.pending, _ = r.resume()
	}
	return r.pending == nil, r.failure
}

var errEnded = errors.New("the fit has ended, and asks for no more sums")

// reach advances to the question of the last request.
func (r *Replica) reach(ctx context.Context) error {
	ended, err := r.Advance(ctx)
	if ended && err == nil {
		return errEnded
	}
	return err
}

// Answer answers the last request for a part, counted from 0.
func (r *Replica) Answer(ctx context.Context, number int, part Part) ([]byte, error) {
	if number < 0 || number >= len(r.Names) {
		return nil, fmt.Errorf("there is no part %d: give a number from 1 to %d", number+1, len(r.Names))
	}
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, r.cancel)()
	body, err := r.pending.answer(ctx, number, part)
	if err != nil {
		return nil, err
	}
	return seal(answerKind, answer{r.first, r.last, r.round, number, body})
}

// Merge takes each part's answer to the last request, in the order of the Names, and adds and returns the next request.
func (r *Replica) Merge(ctx context.Context, messages [][]byte) ([]byte, error) {
	if len(messages) != len(r.Names) {
		return nil, fmt.Errorf("the fit has %d parts, and %d have answered: give one answer for each", len(r.Names), len(messages))
	}
	bodies := make([][]byte, len(messages))
	for k, message := range messages {
		var err error
		if bodies[k], err = r.admit(k, message); err != nil {
			return nil, fmt.Errorf("the answer of part %d (%s) cannot be used, since %w: sum that part again", k+1, r.Names[k], err)
		}
	}
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	body, err := r.pending.merge(bodies)
	if err != nil {
		return nil, err
	}
	next, err := seal(requestKind, request{r.last, body})
	if err != nil {
		return nil, err
	}
	return next, r.Add(next)
}

func (r *Replica) admit(number int, message []byte) ([]byte, error) {
	a, _, err := unseal[answer](answerKind, message)
	switch {
	case err != nil:
		return nil, err
	case a.Fit != r.first:
		return nil, errors.New("it belongs to another fit")
	case a.Round != r.round:
		return nil, fmt.Errorf("it is for round %d, and this is round %d", a.Round, r.round)
	case a.Request != r.last:
		return nil, errors.New("it is for a request that has since been replaced")
	case a.Part != number:
		return nil, fmt.Errorf("it repeats that of part %d", a.Part+1)
	}
	return a.Body, nil
}

var errOutOfReach = errors.New("this needs all the rows, which are in parts elsewhere: save the fit, and use it on rows that are here")

// ask returns the merged answers of all the parts. The fit waits here until a request brings them.
func ask[A, M any](r *Replica, answer func(context.Context, int, Part) (A, error), merge func([]A) (M, error)) (merged M, err error) {
	q := &question{
		answer: func(ctx context.Context, number int, part Part) ([]byte, error) {
			a, err := answer(ctx, number, part)
			if err != nil {
				return nil, err
			}
			return encode(a)
		},
		merge: func(bodies [][]byte) (_ []byte, err error) {
			answers := make([]A, len(bodies))
			for k, body := range bodies {
				if answers[k], err = decode[A](body); err != nil {
					return nil, err
				}
			}
			m, err := merge(answers)
			if err != nil {
				return nil, err
			}
			return encode(m)
		},
	}
	if len(r.unread) == 0 && (r.wait == nil || !r.wait(q)) {
		return merged, errOutOfReach
	}
	body := r.unread[0]
	r.unread = r.unread[1:]
	return decode[M](body)
}
