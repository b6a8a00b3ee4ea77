// Package objective defines what an estimator gives to an optimiser, and builds
// that from any loss that is a mean over rows.
package objective

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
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

	// Spread returns the weighted mean of g gᵀ over the objective's own rows.
	Spread(ctx context.Context, theta []float64) (*mat.SymDense, error)

	// Scale returns the positive size of one row's term, in the units of the value.
	// A change of Scale / n in the value is a change of about one standard error.
	Scale(ctx context.Context, theta []float64) (float64, error)

	// On returns the same objective on other rows. It compiles nothing again.
	On(sample Sample) Objective

	// Traits returns what a search must know of the objective.
	Traits() Traits
}

// Traits describe an Objective. The zero value describes a mean over rows.
type Traits struct {
	// Pairs says that a pass visits pairs of rows, so that its cost grows with the square of their number.
	Pairs bool
	// Shares, which an objective over pairs should set, splits vᵀGv among the rows, up to a factor, for its Metric G and a direction v.
	// It returns the share of one observation of each row, and their frequency weights or nil.
	Shares func(ctx context.Context, theta, direction []float64) (shares, weights []float64, err error)
	// Unbiased says that it is an unbiased estimate of a quantity that is never negative.
	// A value under 0 is then noise, and there need be no minimum.
	Unbiased bool
	// Likelihood says that it is minus the mean log-likelihood, so that the lower of two minima is the better estimate.
	Likelihood bool
	// Damping is a factor of each row's term that depends on the parameters, or nil.
	// By shrinking it they can bring the value to 0, whatever the data.
	Damping *symbolic.Tensor
	// Bias, if set, returns the gradient of a term of order 1/n that bounds the pull of the objective's noise on its minimum.
	// The bound is the Newton step -H⁻¹ Bias, so mind the sign.
	Bias func(ctx context.Context, theta []float64) ([]float64, error)

	// Curvatures, if set, returns the diagonal of the Metric for the price of a few gradients, or else nil.
	Curvatures func(ctx context.Context, theta []float64) ([]float64, error)
	// Terms, if set, returns the term of each row in memory, whose weighted mean is the value.
	Terms func(ctx context.Context, theta []float64) ([]float64, error)

	// Secant says that wherever a parameter moves a kink in logp, part of the curvature lies in the kinks,
	// so that differences of the gradient must measure it.
	Secant bool

	// Start, if set, is a point near the minimum, from which the search should begin.
	Start []float64
	// Note says in a few words what the objective is, where the method's name does not.
	Note string
	// Discounted lists the rows, counted from 0, that a robust objective all but leaves out.
	Discounted []int

	// Statistic and KernelScales are the choices, if it made any, that repeating the objective needs.
	Statistic    Statistic
	KernelScales []float64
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
	// Lags is how many rows apart two may be and still depend on each other, or AutoLags. It bears only on uncertainty.
	Lags int

	// Robust asks for an objective on which no row has more than a bounded influence.
	Robust bool
	// CovariateAxes, if not 0, is the most coordinates that a kernel sees of the covariates. More are added up in runs.
	CovariateAxes int
	// FormOnly says that only the form of the objective is wanted, so that the rows may be made up and need no fit.
	FormOnly bool

	// Notify, if set, passes a message to the user at once, such as that the objective will be slow.
	Notify func(*diag.Message)
	// Pilot, if set, should be told of the points that any search passes while the objective is built, in case the fit is stopped there.
	Pilot func(theta []float64, value float64, rows int)
}

// ErrNeedsMemory is wrapped by the reasons why a problem cannot take its rows from a Stream.
var ErrNeedsMemory = errors.New("cannot be streamed")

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

	// Formulas may be left empty. The method is then explained by its Doc, and cannot be written as Go.
	Formulas Formulas

	// Default, if set, offers the method for a model that names none. Offers are tried from the highest
	// rank down, and the first that is valid for all values of the parameters is taken. A rank of 0 is no offer.
	Default func(model *lang.Model) (rank int, reason string)
	// MayDecline says that the method is worth trying on any problem, since it returns Declined for those
	// that it cannot serve. It heeds Problem.Robust.
	MayDecline bool
}

// About implements plugin.Plugin.
func (e Estimator) About() plugin.Info {
	return plugin.Info{Kind: "estimator", Name: e.Name, Doc: e.Doc}
}

// Declined is the error of an estimator that leaves a problem to the best of the other offers.
type Declined struct {
	Reason string // to follow the name of that method, as in "since the model has a penalty"
	Exact  bool   // whether the other method gives the same estimate
}

func (d Declined) Error() string { return "another method is needed, " + d.Reason }
