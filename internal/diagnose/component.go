package diagnose

// A mixture has spurious minima, in which a component narrows onto a few rows that happen to lie close together or near
// a plane. Nothing need shrink without limit on the way there, so these are recognised by the point itself.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/mixture"
	"msd/symbolic"
)

// A holding is what one component takes of the rows.
type holding struct {
	rows      float64
	gain      float64 // in the sum of logp, over the mixture without it
	sharpness float64 // the sum over those rows of its squared score
}

// narrowComponent recognises a component that holds few rows, is far sharper than the others, and gains no more than chance might give.
func (d diagnosis) narrowComponent(ctx context.Context) (Verdict, error) {
	const sharperThanOthers = 4 // in the mean squared score: half as wide
	if !d.Minimum() || d.Model.Data.Space.Discrete || d.Sample.Stream != nil {
		return Verdict{}, nil
	}
	terms := mixture.Components(d.Model)
	if terms == nil {
		return Verdict{}, nil
	}
	size := mixture.SizeOf(len(d.Theta), len(terms), d.Model.Data.Size())
	held, scores, err := d.holdings(ctx, terms, size.EnoughRows())
	var all holding
	for _, h := range held {
		all.rows, all.sharpness = all.rows+h.rows, all.sharpness+h.sharpness
	}
	for k, h := range held {
		sharp := h.sharpness/h.rows > sharperThanOthers*(all.sharpness-h.sharpness)/(all.rows-h.rows)
		if sharp && size.ByChance(h.rows, h.gain, all.rows) && scores[k].Body.Parametric {
			return fail(Collapse, "component %d of the mixture has narrowed onto about %.0f rows, too few for its parameters, which is no estimate. "+
				"Use fewer components, other starting values or none, or a scale that the components share", k+1, math.Ceil(h.rows)), nil
		}
	}
	return Verdict{}, err
}

// holdings returns those of the components, with their scores. It returns none as soon as each is seen to hold enough rows.
func (d diagnosis) holdings(ctx context.Context, terms []symbolic.Expr, enough float64) (held []holding, scores []symbolic.Tensor, err error) {
	const blockRows = 2048
	count := len(terms)
	outputs := make([]symbolic.Tensor, 2*count)
	for k, term := range terms {
		score := symbolic.Gradient(term, d.Model.Data.Var)[0]
		outputs[k], outputs[count+k], scores = symbolic.Scalar(term), symbolic.Scalar(symbolic.Dot(score, score)), append(scores, score)
	}
	program, err := codegen.CompileMap(outputs...)
	if err != nil {
		return nil, nil, err
	}
	held = make([]holding, count)
	values, weights, logs := d.Layout.Values(d.Theta), d.Sample.Weights(), make([]float64, count)
	for first := 0; first < d.Sample.N; first += blockRows {
		columns, err := program.Run(ctx, values, d.Sample.Slice(first, min(first+blockRows, d.Sample.N)))
		if err != nil {
			return nil, nil, err
		}
		for row := range columns[0] {
			weight := 1.0
			if weights != nil {
				weight = weights[first+row]
			}
			for k := range logs {
				logs[k] = columns[k][row]
			}
			logp := floats.LogSumExp(logs)
			for k := range held {
				share := math.Exp(logs[k] - logp)
				held[k].rows += weight * share
				held[k].gain -= weight * math.Log1p(-min(share, 1))
				held[k].sharpness += weight * share * columns[count+k][row]
			}
		}
		if !slices.ContainsFunc(held, func(h holding) bool { return h.rows < enough }) {
			return nil, nil, nil
		}
	}
	return held, scores, nil
}
