//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// mapPages reserves address space that takes memory only where it is touched.
// It never moves, and the collector neither counts it nor delays its release.
func mapPages(size int) ([]byte, error) {
	return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
}

func unmapPages(pages []byte) error {
	return syscall.Munmap(pages)
}

// isPrivate reports whether the folder is this user's and closed to all others.
func isPrivate(folder string) bool {
	info, err := os.Lstat(folder)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.IsDir() && info.Mode().Perm()&0o077 == 0
}
