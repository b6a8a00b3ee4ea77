// Package modules holds the part of the standard library that is written in .msd.
package modules

import (
	_ "embed" // for the sources

	"msd/lang"
	"msd/plugin"
)

var (
	//go:embed prelude.msd
	prelude string
	//go:embed densities.msd
	densities string
	//go:embed diffusions.msd
	diffusions string
	//go:embed penalties.msd
	penalties string
)

// Plugins returns the modules.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{
		lang.Module{Name: "prelude", Doc: "Kernels and small functions that are always in scope.", Source: prelude, Prelude: true},
		lang.Module{Name: "densities", Doc: "Log-densities of common families.", Source: densities},
		lang.Module{Name: "diffusions", Doc: "Diffusions that decay, level off or grow.", Source: diffusions},
		lang.Module{Name: "penalties", Doc: "Lasso penalties that are free of units, and the diffusion that goes with them.", Source: penalties},
	}
}
