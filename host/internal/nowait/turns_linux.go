//go:build !race && !noyield

package nowait

import (
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// crowd is how many goroutines must wait for each processor before taking turns pays.
	crowd = 4
	// maxProcessors is the most on which it was measured: all turns share one lock of the scheduler.
	maxProcessors = 2
	// The queue is counted at one turn in so many.
	sampleEvery = 64
)

var crowded atomic.Bool

// takeTurn lets the other waiting calls catch up. Many calls then do the same
// step in a row, and find its code in the processor's caches, from which the
// kernel's network code would otherwise evict it at every call. An idle gateway
// has nobody to wait for, and would only wake a thread.
func takeTurn() {
	if rand.Uint32()%sampleEvery == 0 {
		samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/gomaxprocs:threads"}}
		metrics.Read(samples)
		waiting, processors := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		crowded.Store(processors <= maxProcessors && waiting >= crowd*processors)
	}
	if crowded.Load() {
		runtime.Gosched()
	}
}
