//go:build !linux

// Package hugepage asks Linux to map fresh memory 2 MiB at a time. Elsewhere it does nothing.
package hugepage

// Advise does nothing.
func Advise([]float64) {}

// AdviseHeap does nothing.
func AdviseHeap() {}
