// This is msdc with six plugins of its own: a function, a kernel, a domain, a type of parameter, an estimator and an optimiser.
package main

import (
	"msd/cmd/cli"
	"msd/plugin"
)

var plugins = []plugin.Plugin{lambertW, inverseLog, above, increasing, huber, spectral}

func main() { cli.Main(plugins...) }
