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

// total caps the linear memory of all instances in the process.
var total struct {
	used atomic.Int64
	cap  atomic.Int64 // 0 for the default

	instances atomic.Int64

	sync.Mutex
	pools map[*Pool]struct{} // those that may hold idle instances
}

// SetMemoryCap caps the memory of all filters together. Zero restores the
// default: 256 MB for each processor, and at least 2 GB.
func SetMemoryCap(bytes int64) { total.cap.Store(bytes) }

// Instances returns how many instances there are, running or idle.
func Instances() int64 { return total.instances.Load() }

// MemoryInUse returns the linear memory of all instances, in bytes.
func MemoryInUse() int64 { return total.used.Load() }

func memoryCap() int64 {
	if bytes := total.cap.Load(); bytes > 0 {
		return bytes
	}
	return max(2<<30, int64(runtime.GOMAXPROCS(0))*256<<20)
}

// reserve takes bytes from the cap, at the cost of idle instances if need be.
func reserve(bytes int64) bool {
	limit := memoryCap()
	if total.used.Add(bytes) <= limit {
		return true
	}
	total.Lock()
	pools := slices.Collect(maps.Keys(total.pools))
	total.Unlock()
	for _, pool := range pools {
		pool.dropIdle(func(*instance) bool { return true })
		if total.used.Load() <= limit {
			return true
		}
	}
	total.used.Add(-bytes)
	return false
}

func trackPool(pool *Pool, tracked bool) {
	total.Lock()
	defer total.Unlock()
	if total.pools == nil {
		total.pools = map[*Pool]struct{}{}
	}
	if tracked {
		total.pools[pool] = struct{}{}
	} else {
		delete(total.pools, pool)
	}
}

// linearMemory is one instance's memory, as wazero's allocator hook wants it.
type linearMemory struct {
	owner   *instance
	pages   []byte       // its capacity is the instance's limit
	size    atomic.Int64 // the length of pages, for other goroutines
	refused error        // why it last could not grow
}

func (m *linearMemory) open(initial uint64, limit int) error {
	pages, err := mapPages(limit)
	if err != nil {
		return errNoMemory
	}
	m.pages = pages[:0]
	m.Reallocate(initial)
	return m.refused
}

func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.pages)) {
		m.refused = failure("exceeded its memory limit of %d MB", cap(m.pages)>>20)
		return nil
	}
	for more := int64(size) - int64(len(m.pages)); more > 0 && !reserve(more); {
		if !m.owner.evictFor(more) {
			m.refused = errNoMemory
			return nil
		}
	}
	m.pages = m.pages[:size]
	m.size.Store(int64(size))
	return m.pages
}

func (m *linearMemory) Free() {
	if m.pages != nil {
		total.used.Add(-m.size.Swap(0))
		_ = unmapPages(m.pages[:cap(m.pages)]) // fails only for what was not mapped
		m.pages = nil
	}
}
