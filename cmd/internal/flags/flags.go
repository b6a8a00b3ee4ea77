// Package flags spells the library's settings as the command line and the REPL take them.
package flags

import (
	"cmp"
	"strings"

	"msd/diag"
)

// renamed holds the flags that are better known by another name than their setting's.
var renamed = map[string]string{"rows": "-n", "draws": "-n", "truth": "--at"}

// Spelling writes a setting as a flag, with its value quoted if a shell would change it.
var Spelling diag.Spelling = func(s diag.Setting) string {
	flag := cmp.Or(renamed[s.Name], "--"+s.Name)
	switch {
	case s.Value == "":
		return flag
	case strings.ContainsAny(s.Value, " \t\"'`$&|;<>()[]{}*?!#~\\"):
		return flag + " '" + strings.ReplaceAll(s.Value, "'", `'\''`) + "'"
	}
	return flag + " " + s.Value
}
