package lang

import "msd/plugin"

// A ParamType is a family of sets in which parameters may lie, such as interval(a, b). It is a plugin.
type ParamType struct {
	Name, Doc string
	Args      []string // the names of the constants in round brackets

	// New returns the set for those constants and for the sizes in square brackets, and the shape of a value in it.
	New func(args []float64, sizes []int) (t Type, shape []int, err error)
}

// About implements plugin.Plugin.
func (t ParamType) About() plugin.Info { return plugin.Info{Kind: "type", Name: t.Name, Doc: t.Doc} }

// A Type is the set in which a parameter lies.
type Type struct {
	// The language fills in these two.
	Kind string // the plugin's name, such as "interval"
	Name string // as a model writes it without sizes, such as "interval(0, 1)"

	Low, High  float64 // open bounds on every entry; infinite where there is none
	Period     float64 // if not 0, an entry names the same value after each step of this length
	FirstGuess float64 // the start of a parameter that has none, as a number for Fill

	Symmetric bool // it holds symmetric matrices, which are packed as their lower triangles
	Entrywise bool // each entry may take any value between the bounds, whatever the others are
	Unitless  bool // the coordinates of its patches have no units
	Compact   bool // it has no edge and no infinity to drift to
	Convex    bool // it is an open convex set of its packed entries, so a closed form can land in it

	// Omitted marks the entries of a matrix, row by row, that are neither estimated nor packed. They are 0,
	// or in a Skew matrix minus their mirror images. It is nil if there are none.
	Omitted []bool
	Skew    bool

	Geometry
}

// A Geometry is what a Type does. One that embeds params.Box need give only the methods that differ.
// Values hold every entry, row by row; theta holds the packed entries.
type Geometry interface {
	// Fill sets values, which are zero, to what a single number stands for as a start.
	Fill(values []float64, x float64)
	// Admit says why values lie outside the set, in words that follow the parameter's
	// name ("must be positive, ..."). Otherwise it may remove their rounding in place.
	Admit(values []float64) error
	// Interval returns value ± margin for one of the values, on a scale on which it cannot leave its range.
	Interval(entry int, value, margin float64) (low, high float64)

	// Patch returns coordinates that are centred on theta, which it may keep or overwrite.
	Patch(theta []float64) Patch
	// Limit says where theta is heading as the coordinate that chiefly moves theta[k] rises or falls.
	Limit(theta []float64, k int, rising bool) Limit
	// Set changes theta[k], and rescales any entries that must make room for it.
	Set(theta []float64, k int, value float64)
}

// A Limit is an edge of a Type: theta[Entry] tends to Bound, which may be infinite.
type Limit struct {
	Entry int
	Bound float64
	Words string // if set, a finite edge of the whole parameter instead, such as "becomes singular"
}

// A Patch gives unconstrained coordinates u to a Type: u = 0 at its centre, and any u names a legal value.
type Patch interface {
	// Dim returns the number of coordinates, one for each degree of freedom.
	Dim() int
	// At sets theta to the value at u, and returns the derivatives there.
	At(theta, u []float64) Tangent
	// Locate is the inverse of At.
	Locate(u, theta []float64)
	// Entry returns the entry of theta that a coordinate chiefly moves.
	Entry(coordinate int) int
}

// A Tangent holds the derivatives of a Patch at a point. J is ∂θ/∂u.
type Tangent interface {
	Push(out, du []float64)       // out = J du
	Pull(out, gradient []float64) // out = Jᵀ gradient
	// Curve calls add(r, c, x), with c ≤ r, for the entries of Σ gradient[k] ∇²θ[k].
	Curve(gradient []float64, add func(r, c int, x float64))
}

// A Volume is a Tangent with a formula for log √det(JᵀJ), which is otherwise found by factoring J.
type Volume interface {
	LogVolume(gradient []float64) float64 // which also fills its gradient by u
}
