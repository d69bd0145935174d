//go:build unix && (!linux || race)

package nowait

import "syscall"

// Read is syscall.Read: only Linux lets programs call the kernel themselves,
// and the race detector has to see the call.
func Read(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }

// Write is syscall.Write, for the same reasons.
func Write(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
