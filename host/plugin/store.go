package plugin

import (
	"context"

	"github.com/sluice/sluice/host/internal/store"
)

type storeKey struct{}

// Store returns the gateway's store. Call it while building, and only if the
// configuration needs one. The store is opened before the OnStart functions
// that are added later, and one that cannot be opened fails the load. A
// configuration that is only checked opens nothing, and gets store.ErrNotOpen.
func (l *Load) Store() store.Store {
	handle := Shared(l, storeKey{}, func() (*store.Handle, func()) {
		handle := store.New(l.StoreLocation, l.Log)
		return handle, handle.Close
	})
	l.OnStart(func() error { return handle.Open(context.Background()) })
	return handle
}
