// Package objective defines what an estimator gives to an optimiser, and builds
// that from any loss that is a mean over rows.
package objective

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/plugin"
	"msd/symbolic"
)

// An Objective is a function of the declared parameters, packed by a Layout, to be
// minimised. The estimate has covariance H⁻¹ C H⁻¹ / n, with H its Hessian and C its Spread.
// Methods are safe for concurrent use, and compile what they need on first use.
type Objective interface {
	// Evaluate returns the value, and fills gradient unless that is nil.
	// Where the objective does not exist the value is NaN or infinite, which is no error.
	Evaluate(ctx context.Context, theta, gradient []float64) (float64, error)

	// Hessian returns the exact second derivatives.
	Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error)

	// Metric returns the information metric: positive semi-definite, singular just where the
	// model does not change with the parameters, and half the Hessian at a well-specified truth.
	Metric(ctx context.Context, theta []float64) (*mat.SymDense, error)

	// RowGradients returns a row g(z) for each point z, scaled so that its influence is
	// -H⁻¹ g(z). With nil points it does so for the objective's own rows.
	RowGradients(ctx context.Context, theta []float64, points *Sample) (*mat.Dense, error)

	// Spread returns the mean of g gᵀ over the objective's own rows.
	Spread(ctx context.Context, theta []float64) (*mat.SymDense, error)

	// Scale returns the positive size of one row's term, in the units of the value.
	// A change of Scale / n in the value is a change of about one standard error.
	Scale(ctx context.Context, theta []float64) (float64, error)

	// On returns the same objective on other rows. It compiles nothing again.
	On(sample Sample) Objective
}

// A Statistic says how a kernel method averages over pairs of rows.
type Statistic string

// The statistics.
const (
	U Statistic = "u" // over pairs of different rows; unbiased
	V Statistic = "v" // over all pairs; never negative

	// Incomplete is over the pairs within random blocks of rows. It is unbiased and takes linear time, but is noisier.
	Incomplete Statistic = "incomplete"
)

// A Problem is a model with its data.
type Problem struct {
	Model     *lang.Model
	Layout    *Layout
	Sample    Sample
	Statistic Statistic
	Seed      uint64
}

// Start returns the starting values, packed by the Layout.
func (p *Problem) Start() []float64 {
	values := symbolic.Values{}
	for _, param := range p.Model.Params {
		values[param.Name] = param.Start
	}
	return p.Layout.Pack(values)
}

// An Estimator is a method of fitting. It is a plugin.
type Estimator struct {
	Name, Doc string

	// Stein says that the method rests on integration by parts, whose conditions are then checked.
	Stein bool
	// UsesKernel and UsesDiffusion say which of the model's statements it reads.
	UsesKernel, UsesDiffusion bool

	// Objective returns what the method minimises.
	Objective func(ctx context.Context, p *Problem) (Objective, error)
}

// About implements plugin.Plugin.
func (e Estimator) About() plugin.Info {
	return plugin.Info{Kind: "estimator", Name: e.Name, Doc: e.Doc}
}
