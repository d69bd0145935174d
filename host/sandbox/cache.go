package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/sluice/sluice/host/sandbox/internal"
)

// cacheVariable names the cache's folder, or is "off".
const cacheVariable = "SLUICE_CACHE_DIR"

const (
	maxCacheEntries = 32
	entryPrefix     = "module-"
	meteredFile     = "metered.wasm"
)

var errNoCache = errors.New("no cache")

// cacheEntry is the folder for one module's metered form and machine code, or
// "" without a cache. The cache only saves time: after any error, the caller
// does without it.
type cacheEntry string

func openCache(source digest) cacheEntry {
	root := os.Getenv(cacheVariable)
	if root == "off" {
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
	return cacheEntry(filepath.Join(root, fmt.Sprintf("%s%x-%s", entryPrefix, source, internal.Version())))
}

func (e cacheEntry) load() (*Module, error) {
	if e == "" {
		return nil, errNoCache
	}
	metered, err := os.ReadFile(filepath.Join(string(e), meteredFile))
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(string(e), time.Time{}, time.Now()) // for prune's order only
	return e.compile(metered)
}

func (e cacheEntry) store(metered []byte) (*Module, error) {
	if e == "" {
		return nil, errNoCache
	}
	module, err := e.compile(metered)
	if err == nil {
		_ = e.write(metered) // without it the next start meters again
		e.prune()
	}
	return module, err
}

func (e cacheEntry) compile(metered []byte) (*Module, error) {
	cache, err := wazero.NewCompilationCacheWithDir(string(e))
	if err != nil {
		return nil, err
	}
	module, err := newModule(metered, cache)
	if err != nil {
		_ = os.RemoveAll(string(e)) // it may be damaged
	}
	return module, err
}

// write is atomic, since processes share the cache.
func (e cacheEntry) write(metered []byte) error {
	file, err := os.CreateTemp(string(e), "")
	if err != nil {
		return err
	}
	_, err = file.Write(metered)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(string(e), meteredFile))
}

// prune removes the entries that were used longest ago.
func (e cacheEntry) prune() {
	root := filepath.Dir(string(e))
	files, _ := os.ReadDir(root)
	var entries []os.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasPrefix(info.Name(), entryPrefix) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), maxCacheEntries):] {
		_ = os.RemoveAll(filepath.Join(root, old.Name()))
	}
}
