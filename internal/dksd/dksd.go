// Package dksd is the objective of the diffusion kernel Stein discrepancy: the mean over pairs of rows of
//
//	k⁰(x, y) = φ(x)ᵀ G(x, y) φ(y),    φ = (b, m),    b = mᵀs + ∇·m,
//
// where G holds only the kernel and its derivatives. With ψᵢ = Σⱼ Gᵢⱼ φⱼ and J = ∂φ/∂θ, the sum over pairs is
// Σ φ·ψ, its gradient is 2 Σ Jᵀψ, its Hessian is 2 Σ (Jᵀ G J + ψ·∇²φ), and row i's gradient is Jᵢᵀψᵢ + φᵢᵀ(G J)ᵢ.
// So the pair loops, in package pairs, know nothing of the model, and the model's loops nothing of pairs.
package dksd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/diag"
	"msd/internal/family"
	"msd/internal/pairs"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// Admit refuses a problem whose pairs of rows cannot be summed, in the name of a method.
func Admit(method string, p *objective.Problem) error {
	n := p.Sample.Observed()
	switch {
	case p.Sample.Mixed != nil && p.Statistic != objective.Incomplete:
		return diag.Errorf("%s in parts can pair rows only within a part: leave out %v, or fit on one machine", method, diag.Set("statistic", string(p.Statistic)))
	case p.Sample.Stream != nil && p.Sample.Mixed == nil:
		return diag.Errorf("%s compares pairs of rows, so its data %w: leave out %v, take fewer rows with %v, or use %v, or %v if logp has a kink",
			method, objective.ErrNeedsMemory, diag.Option("stream"), diag.Option("where"), diag.Set("method", "dsm"), diag.Set("method", "cd"))
	case p.Statistic != "" && p.Statistic != objective.U && p.Statistic != objective.V && p.Statistic != objective.Incomplete:
		return fmt.Errorf("there is no statistic %q: use u, v or incomplete", p.Statistic)
	case n < 2:
		return fmt.Errorf("%s compares pairs of rows, and the data has only one: give more rows", method)
	case p.Statistic == objective.Incomplete && p.Sample.Frequencies() != nil && n > maxExpanded:
		return fmt.Errorf("the statistic incomplete repeats each row by its weight, and these sum to %.3g, past the limit of %d: use the statistic u", n, maxExpanded)
	}
	return nil
}

// New returns the objective for the given Stein operator, and the kernel and Statistic of a problem that passes Admit.
func New(ctx context.Context, p *objective.Problem, op stein.Operator) (objective.Objective, error) {
	direct, err := newDirect(p, op)
	if err != nil {
		return nil, err
	}
	if p.Sample.Mixed != nil && !p.FormOnly {
		if err := p.Sample.Mixed(ctx); err != nil {
			return nil, err
		}
	}
	obj := direct.On(p.Sample)
	if !op.Diffusion.Body.Parametric {
		obj, err = family.Reduce(ctx, p, op.Score, obj, func(score symbolic.Tensor, layout *objective.Layout) (family.Pass, error) {
			op.Score = score
			return newPass(direct, op, layout), nil
		})
	}
	if err != nil || p.Notify == nil {
		return obj, err
	}
	return obj, direct.announce(ctx, p, obj)
}

func newDirect(p *objective.Problem, op stein.Operator) (*discrepancy, error) {
	written, err := p.Model.Kernel()
	if err != nil {
		return nil, err
	}
	kernel, err := newSteinKernel(p, written, op)
	if err != nil {
		return nil, err
	}
	m := newModel(kernel, op, p.Layout)
	m.statistic, m.seed = cmp.Or(p.Statistic, objective.U), p.Seed
	m.traits = objective.Traits{Pairs: true, Unbiased: m.statistic != objective.V, Statistic: m.statistic, KernelScales: written.Scales}
	if op.Diffusion.Body.Parametric {
		m.traits.Damping = &op.Diffusion
	}
	return m.on(objective.Sample{Rows: p.Sample.Rows}), nil
}

// A model holds the programs that all samples share.
type model struct {
	kernel    *steinKernel
	layout    *objective.Layout
	statistic objective.Statistic
	seed      uint64
	traits    objective.Traits

	phi *features
	// residual is mᵀs with m held still, at the parameters in held. Its Jacobian gives the metric.
	residual func() *features
	held     *objective.Layout
}

func newModel(kernel *steinKernel, op stein.Operator, layout *objective.Layout) *model {
	m := &model{kernel: kernel, layout: layout, phi: newFeatures(layout, op.Drift(), kernel.carrier)}
	vars, stills := make([]*symbolic.Var, len(layout.Vars)), map[string]symbolic.Tensor{}
	for k, v := range layout.Vars {
		vars[k] = &symbolic.Var{Name: "held " + v.Name, Shape: v.Shape, Symmetric: v.Symmetric, Unread: v.Unread, Fixed: v.Fixed, NonNegative: v.NonNegative}
		stills[v.Name] = vars[k].Tensor()
	}
	m.held = objective.NewLayout(vars...)
	m.residual = sync.OnceValue(func() *features {
		still := op
		still.Diffusion = op.Diffusion.Map(symbolic.Substitution(stills))
		return newFeatures(layout, still.Residual())
	})
	return m
}

func (m *model) on(sample objective.Sample) *discrepancy {
	if m.statistic == objective.Incomplete && sample.Observed() > maxWhole {
		return m.inBlocks(sample, 1)
	}
	return &discrepancy{model: m, given: sample, pairing: allPairs(m.kernel, sample, m.statistic == objective.V)}
}

// inBlocks returns the incomplete statistic of a sample that has a share of all the observations.
func (m *model) inBlocks(sample objective.Sample, share float64) *discrepancy {
	blocks := newBlocks(sample, share, m.seed)
	return &discrepancy{model: m, given: sample, blocks: blocks, pairing: blocks.pairing(m.kernel, sample)}
}

// discrepancy is the objective on one sample.
type discrepancy struct {
	*model
	pairing *pairing
	given   objective.Sample
	blocks  *blocks // nil if all pairs count

	sums      memo[sums]
	second    memo[second]
	metric    memo[*mat.SymDense]
	gradients memo[vector.Matrix]
}

// sums are the features at one θ, and what they give.
type sums struct {
	phi, psi vector.Matrix
	value    float64
}

func (d *discrepancy) On(sample objective.Sample) objective.Objective { return d.objectiveOn(sample) }

func (d *discrepancy) Traits() objective.Traits {
	traits := d.traits
	traits.Shares = d.shares
	if d.statistic == objective.U {
		traits.Bias = d.bias
	}
	return traits
}

// bias returns ∇D / n, where D is the mean of k⁰(x, x).
//
// Fitting some parameters takes a U-statistic below 0, by up to the term D / n that the V-statistic adds for
// each row's pair with itself. That pulls the other parameters, such as a scale, towards a large D.
func (d *discrepancy) bias(ctx context.Context, theta []float64) ([]float64, error) {
	const enough = 256 // rows, since a bound needs only its first digit
	few := d.with(d.given.Subsample(enough, 0))
	phi, err := few.featuresAt(ctx, theta)
	if err != nil {
		return nil, err
	}
	psi, err := pairs.Complete(d.kernel.place(few.rows())).Diagonal(ctx, d.kernel.full, phi)
	if err != nil {
		return nil, err
	}
	gradient, factor := make([]float64, len(theta)), 2/few.pairing.count/d.pairing.count
	return gradient, d.phi.pullBack(ctx, d.phi.gradient, d.layout.Values(theta), few.rows(), few.pairing.weighted(psi), factor, gradient)
}

// with is On. The objective's own sample keeps what has been summed.
func (d *discrepancy) with(sample objective.Sample) *discrepancy {
	if sample.N == d.given.N && reflect.ValueOf(sample.Columns).Pointer() == reflect.ValueOf(d.given.Columns).Pointer() {
		return d
	}
	return d.on(sample)
}

func (d *discrepancy) rows() codegen.Rows { return d.pairing.sample.Rows }

func (d *discrepancy) divisor() float64 { return d.pairing.divisor(d.pairing.withOwn) }

func (d *discrepancy) featuresAt(ctx context.Context, theta []float64) (vector.Matrix, error) {
	phi := codegen.NewBlock(d.phi.width, d.rows().N)
	return phi, fill(ctx, d.phi.value, d.layout.Values(theta), d.rows(), phi)
}

func (d *discrepancy) sumsAt(ctx context.Context, theta []float64) (sums, error) {
	return d.sums.get(theta, func() (s sums, err error) {
		if s.phi, err = d.featuresAt(ctx, theta); err != nil {
			return s, err
		}
		if d.kernel.split {
			s.psi, s.value, err = d.pairing.sumSplit(ctx, s.phi)
		} else if s.psi, err = d.pairing.sum(ctx, d.kernel.full, s.phi); err == nil {
			s.value = d.pairing.dot(s.phi, s.psi)
		}
		s.value /= d.divisor()
		return s, err
	})
}

func (d *discrepancy) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	s, err := d.sumsAt(ctx, theta)
	if err == nil && gradient != nil {
		clear(gradient)
		err = d.phi.pullBack(ctx, d.phi.gradient, d.layout.Values(theta), d.rows(), d.pairing.weighted(s.psi), 2/d.divisor(), gradient)
	}
	if err != nil {
		return math.NaN(), err
	}
	return s.value, nil
}

// Scale returns the median of k⁰(x, x). Its mean would be the sum of the eigenvalues of n times the
// statistic at the truth, but a diffusion that grows can make that infinite.
func (d *discrepancy) Scale(ctx context.Context, theta []float64) (float64, error) {
	const enough = 1000
	few := d.pairing.sample.Subsample(enough, d.seed)
	own, err := d.ownTerms(ctx, theta, few.Rows)
	if err != nil {
		return math.NaN(), err
	}
	mean := floats.Sum(own) / float64(len(own))
	if math.IsNaN(mean) || math.IsInf(mean, 0) {
		return mean, nil
	}
	if median := stats.Median(own, few.Weights()); median > 0 {
		return median, nil
	}
	return mean, nil
}
