package execute

import "unsafe"

//go:noescape
func jump(code *byte, args unsafe.Pointer)

// flushInstructionCache has nothing to do: x86 keeps its caches coherent.
func flushInstructionCache([]byte) {}
