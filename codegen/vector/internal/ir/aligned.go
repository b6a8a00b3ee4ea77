package ir

import "unsafe"

// Aligned returns n zeros that start a 64-byte cache line.
func Aligned(n int) []float64 {
	const line = 8
	data := make([]float64, n+line)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) / 8 % line)
	return data[skip : skip+n : skip+n]
}
