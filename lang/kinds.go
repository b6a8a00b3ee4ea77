package lang

// ParamKind is about to go, with its constants: ask the Type.
type ParamKind = string

// The names of the standard types.
const (
	Real      = "real"
	Positive  = "positive"
	Interval  = "interval"
	Angle     = "angle"
	Symmetric = "symmetric"
	SPD       = "spd"
	Sphere    = "sphere"
	Simplex   = "simplex"
)
