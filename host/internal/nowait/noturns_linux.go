//go:build !race && noyield

package nowait

// takeTurn does nothing in the build with which the benchmark shows what machines with many processors get.
func takeTurn() {}
