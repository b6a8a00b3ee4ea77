package vector

import (
	"fmt"
	"os"
	"slices"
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

// String returns the name that MSD_BACKEND knows the back end by.
func (b Backend) String() string { return backendNames[b] }

// Backends lists the back ends that can run on this machine, fastest first.
func Backends() []Backend { return []Backend{Portable} }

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
	case !slices.Contains(usable, Backend(i)):
		return Portable, fmt.Errorf("MSD_BACKEND=%s cannot run on this machine: unset it or choose one of %v", name, usable)
	}
	return Backend(i), nil
}
