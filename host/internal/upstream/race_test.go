//go:build race

package upstream_test

// raceDetector makes sync.Pool drop items at random.
const raceDetector = true
