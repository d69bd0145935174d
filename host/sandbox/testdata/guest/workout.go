package main

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"

	"github.com/sluice/sluice/guest-sdk/filter"
)

// workout hashes the results of whatever leaves and re-enters Go's functions in
// an unusual way: panics, goroutines, reflection, and stacks that move.
func workout(r *filter.Response) error {
	debug.SetGCPercent(1)
	seed := len(r.Body())
	sum := sha256.New()
	fmt.Fprint(sum, recovered(func() { _ = *(*int)(nil) + seed }), recovered(func() { _ = r.Body()[seed] }))
	fmt.Fprint(sum, recovered(func() { _ = seed / (seed - len(r.Body())) }), overlap(seed), deferredInLoop(seed))

	results := make(chan int)
	for i := range 3 {
		go func() { results <- deep(200+seed%50*i) + churn(seed) }()
	}
	fmt.Fprint(sum, <-results+<-results+<-results)

	twice := reflect.MakeFunc(reflect.TypeOf(deep), func(arguments []reflect.Value) []reflect.Value {
		runtime.Gosched()
		return reflect.ValueOf(deep).Call([]reflect.Value{reflect.ValueOf(2 * int(arguments[0].Int()))})
	})
	fmt.Fprint(sum, twice.Interface().(func(int) int)(seed%100))
	r.SetBody(sum.Sum(nil))
	return nil
}

func recovered(f func()) (cause any) {
	defer func() { cause = recover() }()
	f()
	return nil
}

// deferredInLoop is resumed, after a recover, at code that its branches jump to as well.
func deferredInLoop(seed int) (total int) {
	for i := range seed%3 + 1 {
		defer func() { total += len(fmt.Sprint(i, recover())) }()
	}
	if seed%5 < 2 {
		total = seed
	} else if seed%5 < 4 {
		panic(seed)
	}
	return total
}

func deep(n int) int {
	var frame [40]int
	if n == 0 {
		return 1
	}
	frame[n%40] = n
	return deep(n-1) + frame[n%40] + frame[(n+1)%40]
}

// churn allocates until it has to help the collector.
func churn(seed int) (total int) {
	for i := range 8 {
		kept = append(kept[:0], make([]byte, 64<<10+seed))
		total += len(kept[0]) * i
	}
	return total
}

//go:noinline
func overlap(seed int) (bytes [200]byte) {
	for i := range bytes {
		bytes[i] = byte(seed + i)
	}
	*(*[100]byte)(bytes[7:]) = *(*[100]byte)(bytes[seed%20:])
	*(*[77]byte)(bytes[110+seed%9:]) = [77]byte{}
	return bytes
}
