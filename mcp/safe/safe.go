// Package safe starts goroutines whose panics do not end the process. Every
// goroutine of the gateway is started here, and a test keeps it so. The package
// imports nothing of the project.
//
// A panic is logged with its stack, through the default logger of log/slog.
package safe

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
)

// ErrPanic stands for a panic. It leaves out the cause, which may hold data that only the log should get.
var ErrPanic = errors.New("an unexpected error occurred")

// Go runs f on a new goroutine. If f panics, only its deferred calls still
// run, so it must release its locks and wake its waiters in those.
func Go(f func()) {
	go func() {
		defer Recover(nil)
		f()
	}()
}

// GoIn is Go for a goroutine that group waits for.
func GoIn(group *sync.WaitGroup, f func()) {
	group.Go(func() {
		defer Recover(nil)
		f()
	})
}

// Recover stops a panic, logs it, and calls fail, unless that is nil, with
// ErrPanic. It is for code that owes someone an answer, and must be deferred directly:
//
//	defer safe.Recover(func(err error) { done <- err })
func Recover(fail func(error)) {
	cause := recover()
	if cause == nil {
		return
	}
	slog.Error("a goroutine panicked", "cause", cause, "stack", string(debug.Stack()))
	if fail != nil {
		fail(ErrPanic)
	}
}
