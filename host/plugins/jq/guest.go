package jq

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/filters"
	evaluator "github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/guest-sdk/abi"
	"github.com/sluice/sluice/host/sandbox"
)

// Limits bound one run in a sandbox. Zero is the sandbox's default.
type Limits struct {
	Timeout time.Duration
	Memory  int // bytes
}

// guest is the instances of the built-in module for one configuration of jq.
type guest struct {
	job    *evaluator.Job // nil if each work brings its own
	limits Limits

	starting sync.Mutex
	pool     atomic.Pointer[sandbox.Pool]
}

// start returns the pool, which it makes on first use.
func (g *guest) start() (*sandbox.Pool, error) {
	if pool := g.pool.Load(); pool != nil {
		return pool, nil
	}
	g.starting.Lock()
	defer g.starting.Unlock()
	if pool := g.pool.Load(); pool != nil {
		return pool, nil
	}
	module, err := sandbox.CompilePacked(filters.Packed, filters.Unpack)
	if err != nil {
		return nil, err
	}
	memory := cmp.Or(g.limits.Memory, sandbox.DefaultMemory)
	config := filters.Config("jq", encode(evaluator.Setup{Job: g.job, Memory: memory}))
	pool, err := sandbox.NewPool(module, sandbox.Options{Config: config, Timeout: g.limits.Timeout, Memory: memory})
	if err != nil {
		return nil, fmt.Errorf("jq's sandbox does not start: %w", err)
	}
	g.pool.Store(pool)
	return pool, nil
}

func (g *guest) close() {
	if pool := g.pool.Load(); pool != nil {
		pool.Close()
	}
}

func (g *guest) run(w *work) error {
	pool, err := g.start()
	if err != nil {
		return err
	}
	w.out = w.out[:0]
	err = pool.Run(sandbox.OnResponse, w)
	if rejection, ok := errors.AsType[*sandbox.Rejection](err); ok {
		failure := &evaluator.Error{Message: "the program failed"}
		_ = json.Unmarshal([]byte(rejection.Reason), failure) // if not, the message above stands
		return failure
	}
	return err
}

// Read implements sandbox.Message.
func (w *work) Read(field abi.Field) []byte {
	switch field {
	case abi.ResponseBody:
		return w.tape
	case abi.Arguments:
		return w.job
	}
	return nil
}

// Write implements sandbox.Message.
func (w *work) Write(field abi.Field, value []byte) error {
	if field == abi.ResponseBody {
		w.out = append(w.out[:0], value...)
	}
	return nil
}
