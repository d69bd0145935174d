package sink_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/host/internal/sink"
)

func TestStalledDestinationDropsRatherThanBlocks(t *testing.T) {
	var log bytes.Buffer
	writing, resume := make(chan struct{}, 2), make(chan struct{})
	written := 0
	before := sink.Dropped()["test"]
	lines := sink.New(slog.New(slog.NewTextHandler(&log, nil)), sink.Destination{Name: "test", Write: func(_ context.Context, batch []byte) error {
		writing <- struct{}{}
		<-resume
		written += len(batch)
		return nil
	}})
	lines.Add([]byte("x"))
	<-writing
	for range 19 {
		lines.Add(make([]byte, sink.MaxWaiting/16))
	}
	close(resume)
	lines.Close()
	if written != 1+sink.MaxWaiting || !strings.Contains(log.String(), "records=3") {
		t.Errorf("wrote %d bytes and logged %q", written, &log)
	}
	if dropped := sink.Dropped()["test"] - before; dropped != 3 {
		t.Errorf("counted %d drops, not 3", dropped)
	}
}

func TestFullBatchesAndClosingDoNotWaitForTheDelay(t *testing.T) {
	batches := make(chan string, 5)
	lines := sink.New(slog.New(slog.DiscardHandler), sink.Destination{Name: "batches", Delay: time.Hour, MaxBatch: 2,
		Write: func(_ context.Context, batch []byte) error {
			batches <- string(batch)
			return nil
		}})
	lines.Add([]byte("a"))
	lines.Add([]byte("bb"))
	got := []string{<-batches}
	lines.Add([]byte("c"))
	lines.Close()
	if got = append(got, <-batches); !slices.Equal(got, []string{"abb", "c"}) {
		t.Errorf("the batches are %q", got)
	}
}
