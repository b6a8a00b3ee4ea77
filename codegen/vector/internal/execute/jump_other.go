//go:build !amd64 && !arm64

package execute

import "unsafe"

func jump(*byte, unsafe.Pointer) { panic("execute: no back end emits code for this processor") }

func flushInstructionCache([]byte) {}
