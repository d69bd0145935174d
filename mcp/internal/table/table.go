// Package table keeps a bounded number of values, each for as long as it is in
// use. It imports nothing of the project.
package table

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

// Table maps keys to values. Get takes no lock. Set the fields before the first use.
type Table[V any] struct {
	// Limit is the most values. To make room, one that is not busy is dropped.
	Limit int
	// Idle is how long a value stays unused, at least, before it is dropped;
	// it is gone after twice as long.
	Idle time.Duration
	// Busy reports whether a value must stay. Nil means never.
	Busy func(V) bool
	// Drop is told of each value that leaves other than by Take. It must not block. It may be nil.
	Drop func(V)

	entries sync.Map
	mu      sync.Mutex
	order   list.List
}

type entry[V any] struct {
	key   string
	value V
	used  atomic.Bool
	timer *time.Timer
	place *list.Element // nil once it has left
}

// Get returns the value of a key, and counts that as a use.
func (t *Table[V]) Get(key string) (value V, ok bool) {
	found, ok := t.entries.Load(key)
	if !ok {
		return value, false
	}
	e := found.(*entry[V])
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// Add stores a value unless the key has one, and returns the key's value. It
// reports false if the table is full of busy values.
func (t *Table[V]) Add(key string, value V) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if present, ok := t.Get(key); ok {
		return present, true
	}
	if t.order.Len() >= t.Limit && !t.makeRoom() {
		return value, false
	}
	e := &entry[V]{key: key, value: value}
	e.place = t.order.PushBack(e)
	e.timer = time.AfterFunc(t.Idle, func() { t.expire(e) })
	t.entries.Store(key, e)
	return value, true
}

// Take removes the value of a key and hands it to the caller.
func (t *Table[V]) Take(key string) (value V, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, ok := t.entries.Load(key)
	if !ok {
		return value, false
	}
	return t.remove(found.(*entry[V])), true
}

// Clear drops every value.
func (t *Table[V]) Clear() { t.DropIf(func(V) bool { return true }) }

// DropIf drops the values that are accepted, busy or not.
func (t *Table[V]) DropIf(accept func(V) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, found := range t.entries.Range {
		if e := found.(*entry[V]); accept(e.value) {
			t.drop(e)
		}
	}
}

// makeRoom drops the oldest value that has not been used since it was last looked at.
func (t *Table[V]) makeRoom() bool {
	for range 2 * t.order.Len() {
		e := t.order.Front().Value.(*entry[V])
		if !t.stays(e) {
			t.drop(e)
			return true
		}
		t.order.MoveToBack(e.place)
		e.timer.Reset(t.Idle)
	}
	return false
}

func (t *Table[V]) expire(e *entry[V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case e.place == nil:
	case t.stays(e):
		e.timer.Reset(t.Idle)
	default:
		t.drop(e)
	}
}

func (t *Table[V]) stays(e *entry[V]) bool {
	return e.used.Swap(false) || t.Busy != nil && t.Busy(e.value)
}

func (t *Table[V]) drop(e *entry[V]) {
	if value := t.remove(e); t.Drop != nil {
		t.Drop(value)
	}
}

func (t *Table[V]) remove(e *entry[V]) V {
	t.entries.Delete(e.key)
	t.order.Remove(e.place)
	e.timer.Stop()
	e.place = nil
	return e.value
}
