package loadgen

import (
	"maps"
	"math"
	"time"
)

// Report is what a run measured. Latencies are those of the calls that succeeded.
type Report struct {
	Seconds   float64 `json:"seconds"`
	Succeeded int64   `json:"succeeded"`
	Failed    int64   `json:"failed"`
	// Unsent counts the calls of a fixed rate for which no connection came free.
	Unsent         int64            `json:"unsent"`
	CallsPerSecond float64          `json:"calls_per_second"`
	Latency        Latency          `json:"latency_ms"`
	Histogram      []Bucket         `json:"histogram"`
	Failures       map[string]int64 `json:"failures"`
}

// Latency is in milliseconds.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Bucket counts the calls that took longer than the bucket before it, up to UpTo milliseconds.
type Bucket struct {
	UpTo  float64 `json:"up_to_ms"`
	Calls int64   `json:"calls"`
}

func (r *run) report() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := Report{
		Seconds:   max(0, time.Since(r.measuredFrom).Seconds()),
		Succeeded: r.latencies.TotalCount(),
		Failures:  maps.Clone(r.reasons),
	}
	for _, calls := range r.reasons {
		report.Failed += calls
	}
	if report.Succeeded == 0 {
		return report
	}
	at := func(percentile float64) float64 { return milliseconds(r.latencies.ValueAtPercentile(percentile)) }
	report.CallsPerSecond = float64(report.Succeeded) / report.Seconds
	report.Latency = Latency{r.latencies.Mean() / 1000, at(50), at(90), at(99), at(99.9), at(100)}
	report.Histogram = r.buckets()
	return report
}

func milliseconds(microseconds int64) float64 { return float64(microseconds) / 1000 }

const bucketCount = 12

// buckets grow by a constant factor, so that both the bulk and the tail show.
func (r *run) buckets() []Bucket {
	low, high := milliseconds(max(r.latencies.Min(), 1)), milliseconds(max(r.latencies.Max(), 1))
	buckets := make([]Bucket, bucketCount)
	for i := range buckets {
		buckets[i].UpTo = low * math.Pow(high/low, float64(i+1)/bucketCount)
	}
	current := 0
	for _, bar := range r.latencies.Distribution() {
		for current < bucketCount-1 && milliseconds(bar.To) > buckets[current].UpTo {
			current++
		}
		buckets[current].Calls += bar.Count
	}
	return buckets
}
