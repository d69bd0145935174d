package sandbox

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
)

const pageSize = 64 << 10

// budget caps the linear memory of all instances in the process.
var budget struct {
	used atomic.Int64
	cap  atomic.Int64 // 0 for the default

	instances atomic.Int64

	sync.Mutex
	pools map[*Pool]struct{} // those that may hold idle instances
}

// SetMemoryCap caps the memory of all filters together. Zero restores the
// default: 256 MB for each processor, and at least 2 GB.
func SetMemoryCap(bytes int64) { budget.cap.Store(bytes) }

// Instances returns how many instances there are, running or idle.
func Instances() int64 { return budget.instances.Load() }

// MemoryInUse returns the linear memory of all instances, in bytes.
func MemoryInUse() int64 { return budget.used.Load() }

func memoryCap() int64 {
	if bytes := budget.cap.Load(); bytes > 0 {
		return bytes
	}
	return max(2<<30, int64(runtime.GOMAXPROCS(0))*256<<20)
}

// reserve takes bytes from the budget, at the cost of idle instances if need be.
func reserve(bytes int64) bool {
	limit := memoryCap()
	if budget.used.Add(bytes) <= limit {
		return true
	}
	budget.Lock()
	pools := slices.Collect(maps.Keys(budget.pools))
	budget.Unlock()
	for _, pool := range pools {
		pool.dropIdle(func(*instance) bool { return true })
		if budget.used.Load() <= limit {
			return true
		}
	}
	budget.used.Add(-bytes)
	return false
}

func trackPool(pool *Pool, tracked bool) {
	budget.Lock()
	defer budget.Unlock()
	if budget.pools == nil {
		budget.pools = map[*Pool]struct{}{}
	}
	if tracked {
		budget.pools[pool] = struct{}{}
	} else {
		delete(budget.pools, pool)
	}
}

// linearMemory is one instance's memory, as wazero's allocator hook wants it.
type linearMemory struct {
	pages   []byte // its capacity is the instance's limit
	refused error  // why it last could not grow
}

func newLinearMemory(initial uint64, limit int) (*linearMemory, error) {
	pages, err := mapPages(limit)
	if err != nil {
		return nil, errNoMemory
	}
	memory := &linearMemory{pages: pages[:0]}
	if memory.Reallocate(initial) == nil {
		memory.Free()
		return nil, memory.refused
	}
	return memory, nil
}

func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *linearMemory) Reallocate(size uint64) []byte {
	switch {
	case size > uint64(cap(m.pages)):
		m.refused = failure("exceeded its memory limit of %d MB", cap(m.pages)>>20)
	case !reserve(int64(size) - int64(len(m.pages))):
		m.refused = errNoMemory
	default:
		m.pages = m.pages[:size]
		return m.pages
	}
	return nil
}

func (m *linearMemory) Free() {
	if m.pages != nil {
		budget.used.Add(-int64(len(m.pages)))
		_ = unmapPages(m.pages[:cap(m.pages)]) // fails only for what was not mapped
		m.pages = nil
	}
}
