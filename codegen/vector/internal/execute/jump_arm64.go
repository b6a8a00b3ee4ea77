package execute

import "unsafe"

//go:noescape
func jump(code *byte, args unsafe.Pointer)

//go:noescape
func flushInstructionCache(memory []byte)
