//go:build unix

package stdio_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/wire"
	"github.com/sluice/sluice/mcp/stdio"
)

func TestMaskReachesEveryLineOfOutput(t *testing.T) {
	t.Parallel()
	const script = `read request
echo 'not JSON: hunter2'
echo '{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"hunter2"}}'
echo '{"jsonrpc":"2.0","id":1,"result":{"key":"hunter2"}}'
read end`
	said := make(chan string, 3)
	children := stdio.NewChildren(stdio.Command{
		Args: []string{"/bin/sh", "-c", script}, MaxProcesses: 1,
		Log:  func(line string) { said <- line },
		Mask: func(line []byte) []byte { return bytes.ReplaceAll(line, []byte("hunter2"), []byte("***")) },
	})
	defer children.Close()
	stream := wire.Stream{OnSend: func(message []byte) error { said <- string(message); return nil }}
	req := (&mcp.Request{Version: mcp.Version20260728, Stream: stream}).With(wire.Request(mcp.MethodCallTool, `{"name":"t"}`))
	said <- string(children.ServeMCP(t.Context(), req).Result)
	if len(said) != 3 {
		t.Fatalf("got %d of the 3 lines", len(said))
	}
	for range 3 {
		if line := <-said; !strings.Contains(line, "***") {
			t.Errorf("got %s", line)
		}
	}
}
