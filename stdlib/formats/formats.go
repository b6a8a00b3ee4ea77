// Package formats gathers the file formats that msd comes with.
package formats

import (
	"msd/plugin"
	"msd/stdlib/formats/delimited"
	"msd/stdlib/formats/npy"
	"msd/stdlib/formats/parquet"
	"msd/stdlib/formats/xlsx"
)

// Plugins returns the formats.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{delimited.Plugin(), xlsx.Plugin(), parquet.Plugin(), npy.Plugin()}
}
