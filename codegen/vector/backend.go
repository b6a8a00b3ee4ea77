package vector

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/cpu"

	"msd/codegen/vector/internal/arm64"
	"msd/codegen/vector/internal/asm"
	"msd/codegen/vector/internal/execute"
	"msd/codegen/vector/internal/x86"
)

// Backend is a way of running programs and matrix products. The zero Backend is Portable.
type Backend uint8

// The back ends.
const (
	Portable Backend = iota
	AVX2
	AVX512
	NEON
)

var backendNames = []string{Portable: "portable", AVX2: "avx2", AVX512: "avx512", NEON: "neon"}

var targets = [...]*asm.Target{AVX2: x86.AVX2, AVX512: x86.AVX512, NEON: arm64.NEON}

// String returns the name that MSD_BACKEND knows the back end by.
func (backend Backend) String() string { return backendNames[backend] }

// Backends lists the back ends that can run on this machine, fastest first.
func Backends() []Backend { return slices.Clone(usableBackends()) }

func (backend Backend) usable() bool { return slices.Contains(usableBackends(), backend) }

var usableBackends = sync.OnceValue(func() []Backend {
	if _, err := execute.Load([]byte{0}); err != nil { // the system forbids code made at run time
		return []Backend{Portable}
	}
	switch hasAVX2 := runtime.GOARCH == "amd64" && cpu.X86.HasAVX2 && cpu.X86.HasFMA; {
	case hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL:
		return []Backend{AVX512, AVX2, Portable}
	case hasAVX2:
		return []Backend{AVX2, Portable}
	case runtime.GOARCH == "arm64":
		return []Backend{NEON, Portable}
	}
	return []Backend{Portable}
})

// Default returns the back end that the environment variable MSD_BACKEND names, or else the fastest.
func Default() (Backend, error) {
	name, usable := os.Getenv("MSD_BACKEND"), Backends()
	if name == "" {
		return usable[0], nil
	}
	i := slices.Index(backendNames, name)
	switch {
	case i < 0:
		return Portable, fmt.Errorf("MSD_BACKEND=%q names no back end: unset it or choose one of %v", name, usable)
	case !Backend(i).usable():
		return Portable, fmt.Errorf("MSD_BACKEND=%s cannot run on this machine: unset it or choose one of %v", name, usable)
	}
	return Backend(i), nil
}
