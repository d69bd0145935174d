package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"go.etcd.io/bbolt"
)

// The file has two buckets: the entries, and the format and checksum.
var (
	entriesBucket, metaBucket = []byte("entries"), []byte("meta")
	formatKey, checksumKey    = []byte("format"), []byte("checksum")
)

var errDamaged = errors.New("the file is damaged; restore it from a backup, or delete it to start empty")

// boltStore is a store in one file. bbolt syncs each write before it returns.
type boltStore struct {
	// mu lets one operation run at a time. A panic may leave bbolt's own locks
	// held, and the next operation must see broken rather than wait for those.
	mu     sync.Mutex
	db     *bbolt.DB
	broken error
}

// guarded runs an operation on the file. bbolt meets damage with a panic, or
// with a fault in its memory map; either breaks the store, and not the process.
func (s *boltStore) guarded(operation func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return s.broken
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			s.broken = fmt.Errorf("%w (%.200v)", errDamaged, cause)
			err = s.broken
		}
	}()
	return operation()
}

func (s *boltStore) view(read func(entries *bbolt.Bucket)) error {
	return s.guarded(func() error {
		return s.db.View(func(tx *bbolt.Tx) error {
			read(tx.Bucket(entriesBucket))
			return nil
		})
	})
}

func (s *boltStore) Get(_ context.Context, key string) (value []byte, err error) {
	err = s.view(func(entries *bbolt.Bucket) { value = bytes.Clone(entries.Get([]byte(key))) })
	return value, err
}

func (s *boltStore) List(_ context.Context, prefix string) (found []Entry, err error) {
	err = s.view(func(entries *bbolt.Bucket) {
		cursor, start := entries.Cursor(), []byte(prefix)
		for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, value = cursor.Next() {
			found = append(found, Entry{string(key), bytes.Clone(value)})
		}
	})
	return found, err
}

func (s *boltStore) CompareAndSwap(_ context.Context, key string, old, value []byte) (bool, error) {
	return s.replace([]byte(key), value, func(current []byte) bool { return bytes.Equal(current, old) })
}

func (s *boltStore) Delete(_ context.Context, key string) error {
	_, err := s.replace([]byte(key), nil, func(current []byte) bool { return current != nil })
	return err
}

// errUnchanged rolls a transaction back, which spares it the sync.
var errUnchanged = errors.New("nothing to change")

// replace sets a key's value, or deletes it for nil, if its current one is accepted.
func (s *boltStore) replace(key, value []byte, accept func(current []byte) bool) (bool, error) {
	write := func(tx *bbolt.Tx) error {
		entries, meta := tx.Bucket(entriesBucket), tx.Bucket(metaBucket)
		current := entries.Get(key)
		if !accept(current) {
			return errUnchanged
		}
		sum := checksum(meta.Get(checksumKey))
		sum.toggle(key, current)
		sum.toggle(key, value)
		if err := meta.Put(checksumKey, sum[:]); err != nil {
			return err
		}
		if value == nil {
			return entries.Delete(key)
		}
		return entries.Put(key, value)
	}
	err := s.guarded(func() error { return s.db.Update(write) })
	if errors.Is(err, errUnchanged) {
		return false, nil
	}
	return err == nil, err
}

func (s *boltStore) Close() error { return s.guarded(s.db.Close) }

// checksum is the XOR of the hashes of all entries, so a write updates it
// without reading the others. bbolt has no checksums over its data, and a
// damaged key would look like one that was never stored.
type checksum [sha256.Size]byte

// toggle adds an entry to the checksum, or takes it out again. A nil value is no entry.
func (c *checksum) toggle(key, value []byte) {
	if value == nil {
		return
	}
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint32(nil, uint32(len(key))))
	hash.Write(key)
	hash.Write(value)
	subtle.XORBytes(c[:], c[:], hash.Sum(nil))
}
