// Package guard turns a panic, msd's own or a plugin's, into an error.
package guard

import (
	"fmt"
	"runtime/debug"
)

// Recover sets *err if the calling function is panicking. It must be deferred directly.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("msd or a plugin failed unexpectedly: %v\nReport it with the model and this trace:\n%s", cause, debug.Stack())
	}
}
