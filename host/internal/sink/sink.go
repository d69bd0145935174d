// Package sink hands records to a slow destination without ever making a call
// wait: they are written in batches, and dropped when too many are waiting.
// It imports nothing of the project.
package sink

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// MaxWaiting is the most bytes that wait for one destination.
	MaxWaiting = 16 << 20
	// closeTimeout is how long a destination that hangs may hold up a reload or a shutdown.
	closeTimeout = 5 * time.Second
	// complaintInterval keeps a broken destination from flooding the gateway's own log.
	complaintInterval = time.Minute
)

// Sink is the queue of one destination.
type Sink struct {
	name  string
	log   *slog.Logger
	delay time.Duration
	write func(batch []byte) error

	mu      sync.Mutex
	waiting []byte
	records int
	dropped int
	closed  bool

	wake chan struct{}
	done chan struct{}
}

// New starts a sink that gathers records for delay, and then writes them as one batch.
func New(name string, log *slog.Logger, delay time.Duration, write func(batch []byte) error) *Sink {
	s := &Sink{name: name, log: log, delay: delay, write: write, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go s.run()
	return s
}

// Add queues a copy of a record.
func (s *Sink) Add(record []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.waiting) > 0 && len(s.waiting)+len(record) > MaxWaiting {
		s.dropped++
		return
	}
	s.waiting = append(s.waiting, record...)
	if s.records++; s.records == 1 {
		s.wake <- struct{}{}
	}
}

func (s *Sink) run() {
	defer close(s.done)
	var batch []byte
	var complained time.Time
	var lost int
	for range s.wake {
		time.Sleep(s.delay)
		s.mu.Lock()
		batch, s.waiting = s.waiting, batch[:0]
		records := s.records
		lost += s.dropped
		s.records, s.dropped = 0, 0
		s.mu.Unlock()

		err := s.write(batch)
		if err != nil {
			lost += records
		}
		if lost > 0 && time.Since(complained) > complaintInterval {
			s.log.Warn("records were dropped: their destination is slow or failing", "sink", s.name, "records", lost, "error", err)
			complained, lost = time.Now(), 0
		}
	}
}

// Close writes what is waiting.
func (s *Sink) Close() {
	s.mu.Lock()
	s.closed = true
	close(s.wake)
	s.mu.Unlock()
	select {
	case <-s.done:
	case <-time.After(closeTimeout):
	}
}
