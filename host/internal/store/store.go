// Package store keeps what must outlive the process: in a bbolt file, or in
// Redis, where replicas share it. A plugin gets it from plugin.Load.Store. Of
// this module it imports only host/internal/redisurl.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

const (
	// Format is the version of what is stored. Raise it with any change that an
	// older release would misread, and go on reading the older formats.
	Format = 1
	// MaxKey is in bytes. No key may be empty.
	MaxKey = 1 << 10
	// MaxValue is in bytes. No value may be empty.
	MaxValue = 4 << 20
)

// Store maps keys to values, and is safe for concurrent use. Each user begins
// its keys with a name of its own, such as "pins/".
//
// A write that returns no error is on disk. One that returns an error may or
// may not have happened. A store that cannot be read gives an error, never an
// empty answer.
type Store interface {
	// Get returns nil for a key that has no value.
	Get(ctx context.Context, key string) ([]byte, error)
	// CompareAndSwap sets a key to value if it now holds old, and reports whether
	// it did. With a nil old, it sets only a key that has no value.
	CompareAndSwap(ctx context.Context, key string, old, value []byte) (bool, error)
	// Delete removes a key's value, if it has one.
	Delete(ctx context.Context, key string) error
	// List returns the entries whose keys begin with prefix, in the order of their keys.
	List(ctx context.Context, prefix string) ([]Entry, error)
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte
}

// backend is an open store.
type backend interface {
	Store
	Close() error
}

var errForeign = errors.New("it holds something other than a store of Sluice's")

// checkFormat refuses a store whose format this release does not know.
func checkFormat(stored string) error {
	switch format, err := strconv.Atoi(stored); {
	case err != nil || format < 1:
		return errForeign
	case format > Format:
		return fmt.Errorf("it has format %d, and this release reads only up to format %d; upgrade Sluice", format, Format)
	}
	return nil
}
