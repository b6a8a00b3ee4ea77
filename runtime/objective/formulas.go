package objective

import (
	"msd/lang"
	"msd/symbolic"
)

// Formulas state an objective, so that it can be explained and written as Go.
// It is a mean over rows or over pairs of rows: set one of Loss and Pairs. With neither, the Notation explains a mean over rows.
type Formulas struct {
	// Notation writes the term of a row or of a pair as a paper would.
	Notation func(*lang.Model) Notation
	// Loss returns the term of a row.
	Loss func(*lang.Model) symbolic.Expr
	// Pairs returns the term of a pair. The problem's model has named scales, and its sample may be empty.
	Pairs func(*Problem) (PairKernel, error)
}

// A Notation is a formula written by hand. In it $s stands for the score's name and $m for the diffusion's;
// for a pair, also $x and $y for the rows, $b for the drift and $K for the kernel.
type Notation struct {
	Text, LaTeX string
	Remark      string
}

// A PairKernel is the term of a pair of rows, as a formula in the features of each and in some scales.
type PairKernel struct {
	Value    symbolic.Expr
	Features []Feature
	Scales   []Scale
}

// A Feature is something that a PairKernel reads of each row.
type Feature struct {
	Name  string // a lower-case identifier, to which a space and the name of a variable may be added
	Doc   string
	Value symbolic.Tensor  // in the row and the parameters
	Sides [2]*symbolic.Var // stand for it in the two rows of a pair
}

// A Scale is a length that a fit measures in the data.
type Scale struct {
	Name, Doc string
	Var       *symbolic.Var
	Values    []float64 // in the problem's sample, if it has rows
}
