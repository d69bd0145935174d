//go:build !race

package nowait

import (
	"syscall"
	"unsafe"
)

// Read is syscall.Read for a socket that does not block.
func Read(fd uintptr, p []byte) (int, error) {
	n, err := transfer(syscall.SYS_READ, fd, p)
	if n > 0 {
		takeTurn()
	}
	return n, err
}

// Write is syscall.Write for a socket that does not block.
func Write(fd uintptr, p []byte) (int, error) {
	takeTurn()
	return transfer(syscall.SYS_WRITE, fd, p)
}

func transfer(call, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
