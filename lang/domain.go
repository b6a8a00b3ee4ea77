package lang

import (
	"msd/plugin"
	"msd/symbolic"
)

// A Domain is a family of sample spaces, such as interval(a, b). It is a plugin.
type Domain struct {
	Name, Doc string
	Args      []string // the names of the constants in round brackets

	// New returns the space for those constants, and for observations of the
	// given shape: none for a scalar, or one size.
	New func(args []float64, shape []int) (Space, error)
}

// About implements plugin.Plugin.
func (d Domain) About() plugin.Info { return plugin.Info{Kind: "domain", Name: d.Name, Doc: d.Doc} }

// A Space is the set in which observations lie. Functions left nil behave as on the real line.
type Space struct {
	Name      string  // as a model writes it, such as "interval(2, 5)"
	Low, High float64 // the bounds of each coordinate, infinite where there is none
	Discrete  bool    // whether coordinates take only the values Low and High

	// Admit says why a row lies outside the space, or else may normalise it in place.
	Admit func(row []float64) error
	// Diffusion returns the space's own diffusion, of rank 0, 1 or 2.
	Diffusion func(x symbolic.Tensor) symbolic.Tensor
	// Adapt turns a model's diffusion m into one that is tangent to the space.
	Adapt func(x, m symbolic.Tensor) symbolic.Tensor
	// Embed returns the point that the kernel sees.
	Embed func(x symbolic.Tensor) symbolic.Tensor
}
