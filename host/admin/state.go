package admin

import (
	"errors"
	"io/fs"
	"os"

	"github.com/sluice/sluice/host/pack"
)

// readState returns nil where there is no state file, or none yet.
func readState(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// writeState replaces the state file, if there is one, provided that also succeeds.
func writeState(path string, encoded []byte, also func() error) error {
	if path != "" {
		return pack.WriteFile(path, encoded, 0o600, also)
	}
	if also != nil {
		return also()
	}
	return nil
}
