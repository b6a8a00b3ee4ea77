// Package execute runs machine code made at run time.
package execute

import (
	"fmt"
	"runtime"
	"unsafe"
)

// Code is machine code in memory that is executable and not writable. It is freed with the Code.
type Code struct{ memory []byte }

// Load copies machine code to fresh pages and then makes them executable.
func Load(machineCode []byte) (*Code, error) {
	memory, err := allocate(len(machineCode))
	if err != nil {
		return nil, fmt.Errorf("allocating memory for machine code: %w", err)
	}
	copy(memory, machineCode)
	if err := seal(memory); err != nil {
		release(memory)
		return nil, fmt.Errorf("making machine code executable: %w", err)
	}
	code := &Code{memory}
	runtime.AddCleanup(code, release, memory)
	return code, nil
}

// Call runs the function at the given offset, passing args in RDI or X0. That function must be brief,
// since the scheduler cannot interrupt it, and must leave the stack and Go's own registers alone.
// Call is never inlined because its stack check is where a waiting scheduler gets its turn.
//
//go:noinline
func (c *Code) Call(offset int, args unsafe.Pointer) {
	jump(&c.memory[offset], args)
	runtime.KeepAlive(c)
}
