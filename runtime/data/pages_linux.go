package data

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for fresh memory to be mapped in 2 MiB pages. Faulting it
// in 4 KiB at a time would take longer than reading the file.
func adviseHugePages(values []float64) {
	b := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
	if len(b) >= 4<<20 {
		toBoundary := -uintptr(unsafe.Pointer(&b[0])) % uintptr(os.Getpagesize())
		_ = unix.Madvise(b[toBoundary:], unix.MADV_HUGEPAGE) // Only a hint.
	}
}
