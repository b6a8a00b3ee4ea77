// Package tests tries msd as a whole, through its public API.
package tests
