//go:build !linux

package host

func writersOf(string) writers { return unknownWriters }
