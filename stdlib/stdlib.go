// Package stdlib gathers everything that msd comes with. It is registered
// exactly as a third party's plugins are.
package stdlib

import (
	"slices"

	"msd/plugin"
	"msd/stdlib/auto"
	"msd/stdlib/contrastive"
	"msd/stdlib/domains"
	"msd/stdlib/estimators"
	"msd/stdlib/formats"
	"msd/stdlib/functions"
	"msd/stdlib/modules"
	"msd/stdlib/noisy"
	"msd/stdlib/optimizers"
	"msd/stdlib/params"
)

// Plugins returns the standard library.
func Plugins() []plugin.Plugin {
	return slices.Concat(
		auto.Plugins(),
		contrastive.Plugins(),
		domains.Plugins(),
		estimators.Plugins(),
		formats.Plugins(),
		functions.Plugins(),
		modules.Plugins(),
		noisy.Plugins(),
		optimizers.Plugins(),
		params.Plugins(),
	)
}
