// This is msdc with five plugins of its own: a function, a kernel, a domain, an estimator and an optimiser.
package main

import (
	"msd/cmd/cli"
	"msd/plugin"
)

var plugins = []plugin.Plugin{lambertW, inverseLog, above, huber, spectral}

func main() { cli.Main(plugins...) }
