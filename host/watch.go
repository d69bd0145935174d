package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/host/config"
)

// pollInterval is also how long files must stand still to count as saved.
// Polling sees what notifications miss: network mounts, and the swapped
// symbolic links of a Kubernetes ConfigMap.
const pollInterval = 200 * time.Millisecond

// Reloader keeps a gateway on the configuration in some files.
type Reloader struct {
	// Gateway is a *Gateway, or something that stands before one.
	Gateway interface {
		Apply(Input) (*Snapshot, error)
	}
	// Paths are the files and folders to watch, besides those that they name.
	Paths []string
	// Read returns the configuration as it is now.
	Read func() (Input, error)

	named  []string
	loaded string
}

// Reload applies the configuration. After an error the old one goes on serving.
func (r *Reloader) Reload() (*Snapshot, error) {
	r.loaded = fingerprint(r.Paths)
	began := time.Now()
	input, err := r.Read()
	if err != nil {
		r.loaded += fingerprint(r.named)
		return nil, err
	}
	snapshot, err := r.Gateway.Apply(input)
	r.named = snapshot.Files
	// Which files are named is known only now; one that changed meanwhile is read again.
	if !changedBetween(r.named, began, time.Now()) {
		r.loaded += fingerprint(r.named)
	}
	return snapshot, err
}

// Watch reloads when the files change or signals has a value, until ctx ends.
func (r *Reloader) Watch(ctx context.Context, signals <-chan os.Signal, report func(*Snapshot, error)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for seen := r.loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			report(r.Reload())
		case <-ticker.C:
			before := seen
			if seen = fingerprint(r.Paths) + fingerprint(r.named); seen == before && seen != r.loaded {
				report(r.Reload())
			}
		}
	}
}

func changedBetween(paths []string, from, to time.Time) bool {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(from) && info.ModTime().Before(to) {
			return true
		}
	}
	return false
}

// fingerprint changes when one of the files does, or a folder's configuration files do.
func fingerprint(paths []string) string {
	var stamps strings.Builder
	for _, root := range paths {
		files, _ := config.List(root) // what cannot be listed counts as absent
		for _, path := range files {
			if info, err := os.Stat(path); err == nil {
				target, _ := filepath.EvalSymlinks(path)
				fmt.Fprintln(&stamps, target, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return stamps.String()
}
