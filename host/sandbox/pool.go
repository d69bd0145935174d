package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/guest-sdk/abi"
)

// The limits of a filter whose Options name none.
const (
	DefaultTimeout = time.Second
	DefaultMemory  = 128 << 20
)

const (
	// maxSlowCalls is how many calls of a pool may run beside its places.
	maxSlowCalls = 8
	// maxWait is how long a call waits for a place, beyond the time limit.
	maxWait = 30 * time.Second
	// An instance is dropped after idleAfter without a call; if it is bloated,
	// after sweepEvery at the latest.
	idleAfter  = time.Minute
	sweepEvery = 10 * time.Second
	// warmMemory is how much memory may go to instances that no call has asked for.
	warmMemory = 32 << 20
)

// Options configure a filter.
type Options struct {
	// Config is the JSON that the filter's configure reads.
	Config []byte
	// Timeout limits the time that one call runs or sleeps.
	Timeout time.Duration
	// Memory limits an instance's linear memory, in bytes.
	Memory int
	// Log receives, once a call, the lines that the filter logged or printed.
	// They are the guest's text, so quote them. Nil drops them.
	Log func(lines string)
}

// Pool runs one configured filter on one route. It is safe for concurrent use.
//
// Guests only compute, so more instances than processors would gain nothing:
// a pool has one place for each. A call that turns out slow steps aside, so that
// it holds up no others.
type Pool struct {
	module  *Module
	options Options
	skips   abi.Outcome

	places    chan struct{} // holds a token for each place taken
	slowCalls atomic.Int32

	mu      sync.Mutex
	idle    []*instance // the last one is used first, so the others can expire
	sweeper *time.Timer // set while there may be idle instances
	closed  bool
}

// NewPool tries the options on a first instance. If that does not start, the
// error has the filter's own reason, and is for the operator.
func NewPool(module *Module, options Options) (*Pool, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Memory = cmp.Or(options.Memory, DefaultMemory)
	p := &Pool{module: module, options: options, places: make(chan struct{}, runtime.GOMAXPROCS(0))}

	settings := sha256.Sum256(fmt.Append(nil, options.Timeout, options.Memory, options.Config))
	if skips, ok := module.accepted.Load(settings); ok {
		p.skips = skips.(abi.Outcome)
		return p, nil
	}
	first, err := startInstance(p)
	if err != nil {
		return nil, fmt.Errorf("while starting, %w", Explain(err))
	}
	p.skips = first.skips
	module.accepted.Store(settings, p.skips)
	if MemoryInUse() > warmMemory {
		first.close()
	} else {
		p.put(first)
	}
	return p, nil
}

// Handles reports whether the filter wants the hook called.
func (p *Pool) Handles(hook Hook) bool { return p.skips&skipFlags[hook] == 0 }

// Run passes a message through a hook of the filter. The error is a *Rejection
// or a *Failure; after either, the message may be half changed and must not go on.
func (p *Pool) Run(hook Hook, message Message) error {
	if !p.Handles(hook) {
		return nil
	}
	if !p.takePlace() {
		return failure("is overloaded: no instance became free")
	}
	in, err := p.get()
	if err != nil {
		<-p.places
		return err
	}
	err = in.run(hook, message)
	slow := in.slow
	in.slow = false
	if _, failed := err.(*Failure); failed || in.bloated() && in.lastUse-in.born > sweepEvery { //nolint:errorlint // run never wraps
		in.close()
	} else {
		p.put(in)
	}
	if slow {
		p.slowCalls.Add(-1)
	} else {
		<-p.places
	}
	return err
}

// Close frees the idle instances. Calls in flight, and later ones, still work.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep()
}

func (p *Pool) takePlace() bool {
	select {
	case p.places <- struct{}{}:
		return true
	default:
	}
	patience := time.NewTimer(p.options.Timeout + maxWait)
	defer patience.Stop()
	select {
	case p.places <- struct{}{}:
		return true
	case <-patience.C:
		return false
	}
}

// stepAside frees the place of a running call, unless too many calls are slow
// already or memory is getting short.
func (p *Pool) stepAside() bool {
	if p.slowCalls.Add(1) > maxSlowCalls || MemoryInUse() > memoryCap()/4 {
		p.slowCalls.Add(-1)
		return false
	}
	<-p.places
	return true
}

func (p *Pool) get() (*instance, error) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		return startInstance(p)
	}
	in := p.idle[last]
	p.idle[last] = nil
	p.idle = p.idle[:last]
	p.mu.Unlock()
	return in, nil
}

func (p *Pool) put(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		in.close()
		return
	}
	p.idle = append(p.idle, in)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(sweepEvery, p.sweep)
		trackPool(p, true)
	}
}

func (p *Pool) sweep() {
	p.dropIdle(func(in *instance) bool { return p.closed || in.bloated() || now()-in.lastUse > idleAfter })
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.sweeper == nil:
	case len(p.idle) > 0:
		p.sweeper.Reset(sweepEvery)
	default:
		p.sweeper.Stop()
		p.sweeper = nil
		trackPool(p, false)
	}
}

// dropIdle closes the idle instances that drop, called under the lock, picks.
func (p *Pool) dropIdle(drop func(*instance) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(in *instance) bool {
		if !drop(in) {
			return false
		}
		in.close()
		return true
	})
}
