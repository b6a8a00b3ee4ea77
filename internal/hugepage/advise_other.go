//go:build !linux

// Package hugepage asks Linux to map fresh memory 2 MiB at a time. Elsewhere it does nothing.
package hugepage

// Make returns n zeros.
func Make(n int) []float64 { return make([]float64, n) }

// AdviseHeap does nothing.
func AdviseHeap() {}
