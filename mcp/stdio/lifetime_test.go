//go:build unix

package stdio

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/wire"
)

func TestOnlyALongUnusedProcessMakesRoom(t *testing.T) {
	t.Parallel()
	const script = `n=0; while read request; do n=$((n+1)); echo '{"jsonrpc":"2.0","id":'$n',"result":{}}'; done`
	children := NewChildren(Command{Args: []string{"/bin/sh", "-c", script}, MaxProcesses: 2, Log: func(string) {}})
	defer children.Close()
	call := func(caller string, use Use) mcp.Response {
		req := &mcp.Request{Version: mcp.Version20260728, Stream: wire.Discard, Caller: mcp.Caller{ID: caller}, State: use}
		return children.ServeMCP(t.Context(), req.With(wire.Request(mcp.MethodListTools, "{}")))
	}
	catalog, first, second := call("catalog", ForCatalog).Session, call("first", ForCaller).Session, call("second", ForCaller).Session
	if err := call("third", ForCaller).Error; err == nil || !strings.Contains(err.Message, "all 2 of its processes are in use") {
		t.Errorf("a third caller got %v", err)
	}

	children.evictAfter = 0
	call("first", ForCaller)
	if err := call("third", ForCaller).Error; err != nil {
		t.Fatal(err)
	}
	if !children.Running(catalog) || !children.Running(first) || children.Running(second) {
		t.Error("the process that was ended is not the one that was unused the longest")
	}
}
