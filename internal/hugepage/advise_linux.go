// Package hugepage asks Linux to map fresh memory 2 MiB at a time, as many systems do only
// on request. Faulting it in 4 KiB at a time takes a third of a fit that lasts 100 ms.
package hugepage

import (
	"os"
	"runtime"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Make returns n zeros, and asks for huge pages under them if they are many.
func Make(n int) []float64 {
	values := make([]float64, n)
	b := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*n)
	if len(b) >= 4<<20 {
		toBoundary := -uintptr(unsafe.Pointer(&b[0])) % uintptr(os.Getpagesize())
		_ = unix.Madvise(b[toBoundary:], unix.MADV_HUGEPAGE) // Only a hint.
	}
	return values
}

// ballast is never touched, so it takes no memory. It spares a small heap a collection every few megabytes.
var ballast []byte //nolint:unused // being allocated is its use

// AdviseHeap asks for huge pages under the next 96 MiB of the heap. The advice stays
// with the addresses, so it allocates them, touches none and frees them again.
func AdviseHeap() {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // Each allocation would start a collection of its own.
	ballast = make([]byte, 16<<20)
	Make(12 << 20)
	runtime.GC()
}
