// Msdc fits unnormalised models by minimum Stein discrepancy. See msdc --help.
package main

import "msd/cmd/cli"

func main() { cli.Main() }
