package proxycache

import (
	"encoding/hex"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/redisconn"
)

// store holds entries. One that is not there, or has expired, is nil.
type store interface {
	get(key) (entry, error)
	put(key, entry)
}

// All instances share one memory store, so these bound the process.
const (
	maxMemory     = 64 << 20
	entryOverhead = 200 // the key and the list's bookkeeping
)

// memoryStore drops the entries that were used longest ago.
type memoryStore struct {
	mu      sync.Mutex
	entries *simplelru.LRU[key, entry]
	size    int
}

type memoryKey struct{}

func sharedMemory(load *plugin.Load) *memoryStore {
	return plugin.Shared(load, memoryKey{}, func() (*memoryStore, func()) {
		s := &memoryStore{}
		evicted := func(_ key, e entry) { s.size -= len(e) + entryOverhead }
		s.entries, _ = simplelru.NewLRU(maxMemory/entryOverhead, evicted) // fails only for a size of 0
		return s, nil
	})
}

func (s *memoryStore) get(k key) (entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, found := s.entries.Get(k)
	if found && time.Now().After(e.expires()) {
		s.entries.Remove(k)
		return nil, nil
	}
	return e, nil
}

func (s *memoryStore) put(k key, e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries.Remove(k)
	s.entries.Add(k, e)
	for s.size += len(e) + entryOverhead; s.size > maxMemory; {
		s.entries.RemoveOldest()
	}
}

type redisStore struct{ client *redisconn.Client }

func redisKey(k key) string { return "sluice:cache:" + hex.EncodeToString(k[:]) }

func (s redisStore) get(k key) (entry, error) {
	reply, err := s.client.Do(func(conn redis.Conn) (any, error) { return conn.Do("GET", redisKey(k)) })
	if e, _ := reply.([]byte); len(e) >= timesSize {
		return e, nil
	}
	return nil, err
}

// put may fail unseen: the client logs it, and the reply is served all the same.
func (s redisStore) put(k key, e entry) {
	_, _ = s.client.Do(func(conn redis.Conn) (any, error) {
		return conn.Do("SET", redisKey(k), []byte(e), "PX", max(time.Until(e.expires()).Milliseconds(), 1))
	})
}
