package sandbox

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// cacheVariable names the cache's folder, or is "off".
const cacheVariable = "SLUICE_CACHE_DIR"

const maxCacheEntries = 32

var errNotStored = errors.New("no machine code is stored")

// cacheEntry is the path of one module's archive, or "" without a cache. The
// cache only saves time: after any error, the caller does without it.
type cacheEntry string

func openCache(name string) cacheEntry {
	root := os.Getenv(cacheVariable)
	if root == "off" || name == "" {
		return ""
	}
	if root == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		root = filepath.Join(userCache, "sluice")
	}
	// Whoever can write here can run code in the gateway.
	root = filepath.Join(root, "filters")
	if os.MkdirAll(root, 0o700) != nil || !isPrivate(root) {
		return ""
	}
	return cacheEntry(filepath.Join(root, name))
}

func (e cacheEntry) name() string { return filepath.Base(string(e)) }

func (e cacheEntry) read() (precompiled, error) {
	if e == "" {
		return precompiled{}, errNotStored
	}
	archive, err := zip.OpenReader(string(e))
	if err != nil {
		return precompiled{}, err
	}
	defer archive.Close()
	_ = os.Chtimes(string(e), time.Time{}, time.Now()) // for prune's order only
	return readPrecompiled(&archive.Reader, e.name())
}

// write is atomic, since processes share the cache. What a crash leaves half
// written fails its checksum.
func (e cacheEntry) write(code precompiled) {
	file, err := os.CreateTemp(filepath.Dir(string(e)), e.name())
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	archive := zip.NewWriter(file)
	if errors.Join(code.addTo(archive, e.name(), zip.Store), archive.Close(), file.Close()) == nil {
		_ = os.Rename(file.Name(), string(e)) // without it the next start compiles again
	}
	e.prune()
}

// prune removes the entries that were used longest ago.
func (e cacheEntry) prune() {
	root := filepath.Dir(string(e))
	files, _ := os.ReadDir(root)
	var entries []os.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasPrefix(info.Name(), storedPrefix) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), maxCacheEntries):] {
		_ = os.RemoveAll(filepath.Join(root, old.Name()))
	}
}
