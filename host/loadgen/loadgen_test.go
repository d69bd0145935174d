package loadgen_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/host/loadgen"
)

// run uses the fake clock of synctest, so every figure is exact.
func run(t *testing.T, options loadgen.Options, call loadgen.Caller) (report loadgen.Report) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		if report, err = loadgen.Run(t.Context(), options, func() loadgen.Caller { return call }); err != nil {
			t.Fatal(err)
		}
	})
	return report
}

func TestWarmupIsNotMeasured(t *testing.T) {
	report := run(t, loadgen.Options{Connections: 1, Warmup: time.Second, Duration: 1005 * time.Millisecond}, func(n int64) error {
		if n == 0 {
			time.Sleep(999 * time.Millisecond)
			return errors.New("cold")
		}
		time.Sleep(10 * time.Millisecond)
		return nil
	})
	var inBuckets int64
	for _, bucket := range report.Histogram {
		inBuckets += bucket.Calls
	}
	if report.Succeeded != 101 || inBuckets != 101 || report.Failed != 0 || int(report.Latency.Max) != 10 {
		t.Errorf("got %+v", report)
	}
}

func TestFixedRateCountsTheCallsThatAStallHeldUp(t *testing.T) {
	// One call in a thousand stalls, but it holds up the next two hundred.
	report := run(t, loadgen.Options{Connections: 1, Duration: 9995 * time.Millisecond, Rate: 100}, func(n int64) error {
		if n == 100 {
			time.Sleep(2 * time.Second)
		}
		return nil
	})
	if report.Succeeded != 1000 || report.Latency.P50 != 0 || int(report.Latency.P90/100) != 10 || report.Unsent != 0 {
		t.Errorf("got %+v", report)
	}
}

func TestRateThatCannotBeMetShows(t *testing.T) {
	report := run(t, loadgen.Options{Connections: 1, Duration: 1050 * time.Millisecond, Rate: 100}, func(int64) error {
		time.Sleep(100 * time.Millisecond)
		return nil
	})
	if report.Succeeded != 11 || report.Unsent != 94 {
		t.Errorf("got %+v", report)
	}
}

func TestReasonsAreBounded(t *testing.T) {
	var calls atomic.Int64
	report := run(t, loadgen.Options{Connections: 4, Duration: time.Second}, func(int64) error {
		time.Sleep(time.Millisecond)
		return fmt.Errorf("request %d failed", calls.Add(1))
	})
	if report.Failed != calls.Load() || len(report.Failures) != 11 || report.Succeeded != 0 {
		t.Errorf("got %d failures for %d reasons after %d calls", report.Failed, len(report.Failures), calls.Load())
	}
}
