package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"msd/diag"
	"msd/internal/guard"
	"msd/runtime/data/table"
)

// A plan says how to turn the blocks of one table into batches.
type plan struct {
	table       *table.Table
	wants       []table.Want
	outputs     []output // each variable's columns, then the cluster, then the weights
	optional    int      // how many of the first outputs may be missing
	where       *formula
	cluster     *formula
	weighted    bool
	sampled     bool // whether the weights are sampling weights
	lagged      []lagged
	queues      map[string][][]cell
	watched     []int // wants that were left out of the data for starting without numbers
	dropMissing bool
}

// An output is a column of the table or the value of a formula.
type output struct {
	want    int
	formula *formula
	labels  *labels // if its values are labels
	name    string  // of such an output
}

// ordered reports whether a row depends on those before it, so that batches must be refined in turn.
func (p *plan) ordered() bool {
	return p.lagged != nil || slices.ContainsFunc(p.outputs, func(out output) bool { return out.labels != nil })
}

// lags reports whether a want holds cells of earlier rows.
func (p *plan) lags(want int) bool {
	return slices.ContainsFunc(p.lagged, func(in lagged) bool { return in.want == want })
}

func (p *plan) want(column int, asText bool) int {
	p.wants = append(p.wants, table.Want{Column: column, AsText: asText})
	return len(p.wants) - 1
}

// plan finds the chosen columns in t, which may be a later file than the first.
func (c *choice) plan(t *table.Table, req Request) (*plan, error) {
	p := &plan{table: t, weighted: c.weights != nil, sampled: req.SamplingWeights != "", queues: c.queues, dropMissing: req.DropMissing}
	if !c.table.Named && len(t.Columns) != len(c.table.Columns) {
		return nil, fmt.Errorf("%s has %s but %s has %d, and without headers they cannot be matched",
			t.Name, table.Count(len(t.Columns), "column"), c.table.Name, len(c.table.Columns))
	}
	if t.Shape != nil && c.table.Shape != nil && !slices.Equal(t.Shape, c.table.Shape) {
		return nil, fmt.Errorf("%s holds %d×%d matrices, but %s holds %d×%d ones", t.Name, t.Shape[0], t.Shape[1], c.table.Name, c.table.Shape[0], c.table.Shape[1])
	}
	if t.Named != c.table.Named && len(t.Columns)+len(c.table.Columns) > 2 {
		bare, named := t, c.table
		if t.Named {
			bare, named = named, bare
		}
		return nil, fmt.Errorf("%s has no header, so its columns cannot be matched with those of %s; add one", bare.Name, named.Name)
	}
	if req.observationIsOptional() {
		p.optional = len(c.sources[0])
	}
	index := newIndex(t)
	for _, sources := range c.sources {
		for _, s := range sources {
			if err := p.addOutput(c, index, s); err != nil {
				return nil, err
			}
		}
	}
	if c.cluster != nil {
		if err := p.addOutput(c, index, *c.cluster); err != nil {
			return nil, err
		}
		p.cluster = p.outputs[len(p.outputs)-1].formula
	}
	if c.weights != nil {
		if err := p.addOutput(c, index, *c.weights); err != nil {
			return nil, err
		}
	}
	for _, j := range c.empty {
		if j, err := c.locate(index, j); err == nil {
			p.watched = append(p.watched, p.want(j, false))
		}
	}
	if req.Where == "" {
		return p, nil
	}
	var err error
	p.where, err = p.compile(index, whereOption, req.Where, aTest)
	return p, err
}

func (p *plan) addOutput(c *choice, index *index, s source) error {
	if s.labels != nil {
		f, err := p.compileLabel(c, index, s)
		p.outputs = append(p.outputs, output{formula: f, labels: s.labels, name: s.text})
		return err
	}
	if s.column < 0 {
		f, err := p.compile(index, s.setting, s.text, aNumber)
		p.outputs = append(p.outputs, output{formula: f})
		return err
	}
	j, err := c.locate(index, s.column)
	p.outputs = append(p.outputs, output{want: p.want(j, false)})
	return err
}

// locate finds a column of the first table in another.
func (c *choice) locate(index *index, column int) (int, error) {
	t := index.table
	if t == c.table || !t.Named || !c.table.Named {
		return column, nil
	}
	name := c.table.Columns[column].Name
	j, err := index.find(name)
	if err == nil && j < 0 {
		err = fmt.Errorf("%s has no column %s, which %s supplied; it has %s", t.Name, spell(name), c.table.Name, listColumns(t, allColumns(t)))
	}
	return j, err
}

func (p *plan) compile(index *index, setting diag.Setting, text string, result resultKind) (*formula, error) {
	f, err := compile(index, setting, text, result)
	if err != nil {
		return nil, err
	}
	for i, in := range f.inputs {
		f.inputs[i].want = p.want(in.column, in.kind == table.Text)
		if in.lag > 0 {
			p.lagged = append(p.lagged, lagged{f.inputs[i], f})
		}
	}
	return f, nil
}

const (
	spareBlocks = 2  // one being read and one being stored, while every thread decodes
	maxBlocks   = 16 // bounds the memory on a machine with many threads
)

// run decodes and filters blocks in parallel, and passes them to use in order,
// on the caller's goroutine.
func (p *plan) run(ctx context.Context, use func(*batch) error) (err error) {
	defer guard.Recover(&err)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	inFlight := min(runtime.GOMAXPROCS(0)+spareBlocks, maxBlocks)
	free, started := make(chan *batch, inFlight), make(chan *batch, inFlight)
	for range inFlight {
		free <- &batch{plan: p, done: make(chan error, 1)}
	}
	go produce(ctx, p.table.Read(p.wants), free, started)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b := <-started:
			err := <-b.done
			if err == io.EOF { //nolint:errorlint // A wrapped one means a damaged file.
				return nil
			}
			if err == nil && p.ordered() {
				err = b.refine()
			}
			if err == nil {
				err = use(b)
			}
			if err != nil {
				return err
			}
			free <- b
		}
	}
}

// produce claims rows for each free batch in turn, and has them decoded on a goroutine of their own.
func produce(ctx context.Context, next table.Next, free <-chan *batch, started chan<- *batch) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case b := <-free:
			decode, err := b.claim(next)
			started <- b
			if err != nil {
				b.done <- err
				return
			}
			go func() { b.done <- b.process(decode) }()
		}
	}
}

func (b *batch) claim(next table.Next) (decode func() error, err error) {
	defer guard.Recover(&err)
	return next(&b.block)
}

func (b *batch) process(decode func() error) (err error) {
	defer guard.Recover(&err)
	if err := decode(); err != nil || b.plan.ordered() {
		return err
	}
	return b.refine()
}

// errDropped stands for a row that DropMissing removes.
var errDropped = errors.New("dropped")
