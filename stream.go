package msd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/symbolic"
)

// MaxLoad is the most bytes of files that are read into memory unasked. A compressed file counts four times.
const MaxLoad = 256 << 20

// maxKept is the most numbers that are kept from the first pass over large files, to spare the others.
const maxKept = 40 << 20

// errNeedsMemory is wrapped by the reasons why a fit cannot stream.
var errNeedsMemory = errors.New("cannot be streamed")

// streams reports whether to try reading the data in passes.
func (m *Model) streams(d Data, choice Choice) bool {
	if choice != "" || d.Matrix != nil || d.held != nil {
		return choice == Yes && d.Matrix == nil && len(d.Files) > 0
	}
	request := data.Request{Formats: plugin.All[data.Format](m.registry)}
	return data.Size(d.Files, request) > MaxLoad && data.Rereadable(d.Files)
}

// prepareStream is Prepare for data that stays in its files.
func (m *Model) prepareStream(ctx context.Context, d Data, options Options) (*Problem, error) {
	request, err := m.request(d, options.Set)
	if err != nil {
		return nil, err
	}
	if !data.Rereadable(d.Files) {
		return nil, fmt.Errorf("standard input or a pipe %w, since it can be read only once: save it to a file, or leave out --stream", errNeedsMemory)
	}
	source := &stream.Source{Paths: d.Files, Request: request, Seed: options.Seed, Progress: func(pass, rows int) {
		options.report(Event{Stage: fmt.Sprintf("pass %d over the data, row %d", pass, rows)})
	}}
	early, err := m.begin(ctx, d, options, source)
	if err != nil {
		return nil, err
	}
	survey, err := source.Survey(ctx)
	if err != nil {
		return nil, err
	}
	p, err := m.newProblem(d, options, objective.Sample{Rows: survey.Part, Stream: source})
	if err != nil {
		return nil, err
	}
	p.Summary, p.place, p.survey = survey.Summary, survey.Place, survey
	if early == nil {
		if _, err := validity.Admit(ctx, p.Model, survey.Part, survey.PlaceInPart); err != nil {
			return nil, err
		}
		source.Admit = p.admit
	}
	if err := p.chooseMethod(); err != nil {
		return nil, err
	}
	switch err := p.checkStream(); {
	case err != nil:
		return nil, err
	case survey.OnBoundary:
		return p, p.takeLimits(ctx, p.Start())
	case early != nil && early.Estimator.Name == p.Estimator.Name:
		p.Objective = early.Objective.On(p.Sample)
		return p, nil
	}
	return p, p.build(ctx)
}

// begin builds the problem on the first rows, so that an exponential family can take its sums during the
// survey and needs no pass of its own. It returns nil if those rows do not serve, as when a start is their sd of 0.
func (m *Model) begin(ctx context.Context, d Data, options Options, source *stream.Source) (*Problem, error) {
	first, err := source.First(ctx)
	if err != nil {
		return nil, err
	}
	p, unusable := m.newProblem(d, options, objective.Sample{Rows: stream.Rows(first), Stream: source})
	if unusable != nil {
		return nil, nil
	}
	if _, err := p.admit(ctx, p.Sample.Rows, first.Place); err != nil {
		return nil, err
	}
	source.Admit, p.options.NoChecks = p.admit, true // the checks wait for a fair part of the rows
	if err := p.chooseMethod(); err != nil {
		return nil, err
	}
	if err := p.checkStream(); err != nil {
		return nil, err
	}
	if err := p.build(ctx); err != nil {
		return nil, err
	}
	_, onePass := p.Objective.(objective.OnePass)
	if again := !onePass || options.StdErr != No; again && options.Stream != Yes {
		source.Keep = maxKept
	}
	if onePass {
		_, err = p.Objective.Evaluate(ctx, p.Start(), nil)
	}
	return p, err
}

func (p *Problem) admit(ctx context.Context, rows codegen.Rows, place func(int) string) (bool, error) {
	return validity.Admit(ctx, p.Model, rows, place)
}

// checkStream refuses what needs all the rows at once: a kernel, or a statistic of them in anything but a start.
func (p *Problem) checkStream() error {
	if p.Estimator.UsesKernel {
		return fmt.Errorf("%s compares pairs of rows, so its data %w: leave out --stream, take fewer rows with --where, or use --method dsm",
			p.Estimator.Name, errNeedsMemory)
	}
	for _, c := range p.Model.Consts {
		if !c.FromData {
			continue
		}
		value := Value{Shape: c.Value.Shape(), Data: symbolic.Evaluate(c.Value, nil)}
		moved := Value{Shape: value.Shape, Data: slices.Clone(value.Data)}
		for k, x := range moved.Data {
			moved.Data[k] = 1.001*x + 1e-9
		}
		if other, err := p.modelWith(c.Name, moved); err != nil || !sameFit(p.Model, other) {
			example := "VALUE"
			if len(value.Shape) == 0 {
				example = fmt.Sprintf("%.4g (its value on some of the rows)", value.Float())
			}
			return fmt.Errorf("%w\nthis model %w as it is: give the const, as in --set %s=%s, or leave out --stream",
				c.Span.Errorf("%s is a statistic of all the rows, which are never in memory together", c.Name), errNeedsMemory, c.Name, example)
		}
	}
	return p.checkStreamedTypes()
}

// checkStreamedTypes refuses a bound such as that of interval(0, max(x)), which changes when the rows do.
func (p *Problem) checkStreamedTypes() error {
	moved := objective.Sample{Rows: p.Sample.Subsample(min(1000, (p.Sample.N+1)/2), 0).Rows}
	moved.Columns = maps.Clone(moved.Columns)
	for _, v := range append([]lang.Variable{p.Model.Data}, p.Model.Given...) {
		columns := codegen.NewColumns(v.Size(), moved.N)
		for k, column := range moved.Columns[v.Name] {
			floats.ScaleTo(columns[k], 1+1e-9, column)
		}
		moved.Columns[v.Name] = columns
	}
	if other, err := p.source.file.Elaborate(inputsOf(moved, p.options)); err == nil && !sameFit(p.Model, other) {
		return fmt.Errorf("a model with a statistic of the rows in a type %w: put a number in its place, or leave out --stream", errNeedsMemory)
	}
	return nil
}

// modelWith elaborates the model again, with one const replaced.
func (p *Problem) modelWith(name string, value Value) (*lang.Model, error) {
	options := p.options
	options.Set = withConst(options.Set, name, value)
	return p.source.file.Elaborate(inputsOf(p.Sample, options))
}

func withConst(set map[string]string, name string, value Value) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, set)
	changed[name] = string(value.AppendJSON(nil))
	return changed
}

// sameObjective reports whether two models have the same density, diffusion and types.
func sameObjective(a, b *lang.Model) bool {
	return a.LogP.Same(b.LogP) && (a.Diffusion == nil || sameTensor(*a.Diffusion, *b.Diffusion)) &&
		a.Data.Space.Low == b.Data.Space.Low && a.Data.Space.High == b.Data.Space.High &&
		slices.EqualFunc(a.Params, b.Params, func(p, q lang.Param) bool { return p.Type == q.Type && slices.Equal(p.Shape, q.Shape) })
}

// sameFit reports whether two models differ in their starts at most.
func sameFit(a, b *lang.Model) bool {
	return sameObjective(a, b) && (a.Penalty == nil || a.Penalty.Same(*b.Penalty)) &&
		slices.EqualFunc(a.Reports, b.Reports, func(r, s lang.Named) bool { return sameTensor(r.Value, s.Value) })
}

func sameTensor(a, b symbolic.Tensor) bool { return a.Entry().Same(b.Entry()) }

// Count returns the number of observations, with repeats. Of streamed data, the Sample's Rows are only a part.
func (p *Problem) Count() float64 {
	if p.survey != nil {
		return p.survey.Count
	}
	return p.Sample.Count()
}

// placeInMemory says where one of the Sample's Rows came from.
func (p *Problem) placeInMemory(row int) string {
	if p.survey != nil {
		return p.survey.PlaceInPart(row)
	}
	return p.place(row)
}
