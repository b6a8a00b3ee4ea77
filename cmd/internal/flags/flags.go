// Package flags spells the library's settings as the command line and the REPL take them.
package flags

import (
	"strings"

	"msd/diag"
)

// Spelling writes a setting as a flag, with its value quoted if a shell would change it.
var Spelling diag.Spelling = func(s diag.Setting) string {
	switch {
	case s.Value == "":
		return "--" + s.Name
	case strings.ContainsAny(s.Value, " \t\"'`$&|;<>()[]{}*?!#~\\"):
		return "--" + s.Name + " '" + strings.ReplaceAll(s.Value, "'", `'\''`) + "'"
	}
	return "--" + s.Name + " " + s.Value
}
