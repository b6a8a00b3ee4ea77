package special

import (
	_ "embed" // for the sources
	"strings"
)

var (
	//go:embed integral.go
	integralFile string
	//go:embed polygamma.go
	polygammaFile string
	//go:embed erfc.go
	erfcFile string
	//go:embed outline.go
	outlineFile string
	//go:embed besseli.go
	besselIFile string
)

// BesselSource declares reducedBesselK(nu, x) for generated Go that imports math.
func BesselSource() string { return declarations(integralFile) }

// PolygammaSource declares Polygamma for generated Go that imports math.
func PolygammaSource() string { return declarations(polygammaFile) }

// ErfcSource declares LogErfc and MillsExcess for generated Go that imports math.
func ErfcSource() string { return declarations(erfcFile) }

// OutlineSource declares Outline for generated Go that imports math.
func OutlineSource() string { return declarations(outlineFile) }

// BesselISource declares ReducedBesselI for generated Go that imports math.
func BesselISource() string { return declarations(besselIFile) }

func declarations(file string) string {
	_, rest, _ := strings.Cut(file, `import "math"`)
	return strings.TrimSpace(rest)
}
