package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"msd"
)

// savedFit returns the fit that --at names, or nil if it gives plain values or a pipe, which cannot be read again.
func savedFit(at string) *msd.Fit {
	if info, err := os.Stat(at); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(at) // Model.At has read it, and reported any fault.
	fit, _ := msd.ReadFit(content)
	return fit
}

// cautions lists the ways in which a saved fit may not suit the data that it is now used with.
func cautions(at string, d msd.Data) (warnings []string) {
	fit := savedFit(at)
	if fit == nil {
		return nil
	}
	if fit.Failure != "" {
		warnings = append(warnings, at+" holds no estimate, only the values that a failed search reached")
	}
	for _, name := range slices.Sorted(maps.Keys(fit.Reading.Bind)) {
		if _, bound := d.Bind[name]; !bound && len(d.Files) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s was fitted with --bind '%s=%s': repeat that if these files need it too", at, name, fit.Reading.Bind[name]))
		}
	}
	return warnings
}
