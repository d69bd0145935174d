package sink_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/internal/sink"
)

func TestStalledDestinationDropsRatherThanBlocks(t *testing.T) {
	var log bytes.Buffer
	writing, resume := make(chan struct{}, 2), make(chan struct{})
	written := 0
	lines := sink.New("test", slog.New(slog.NewTextHandler(&log, nil)), 0, func(batch []byte) error {
		writing <- struct{}{}
		<-resume
		written += len(batch)
		return nil
	})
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
}
