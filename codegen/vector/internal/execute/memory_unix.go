//go:build unix

package execute

import "golang.org/x/sys/unix"

// macOS asks for MAP_JIT only under its hardened runtime, or for pages writable and executable at once.
func allocate(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func seal(memory []byte) error {
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		return err
	}
	flushInstructionCache(memory)
	return nil
}

func release(memory []byte) { _ = unix.Munmap(memory) }
