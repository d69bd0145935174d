package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
)

func TestPageLimit(t *testing.T) {
	for _, pages := range []int{client.MaxPages, client.MaxPages + 1} {
		served := 0
		server := mcp.HandlerFunc(func(context.Context, *mcp.Request) mcp.Response {
			if served++; served == pages {
				return mcp.Response{Result: []byte(`{"tools":[{}]}`)}
			}
			return mcp.Response{Result: fmt.Appendf(nil, `{"tools":[{}],"nextCursor":"%d"}`, served)}
		})
		tools, err := client.List(t.Context(), server, &mcp.Request{}, mcp.MethodListTools, "tools")
		if within := pages <= client.MaxPages; within && len(tools) != pages || !within && (err == nil || !strings.Contains(err.Message, "pages")) {
			t.Errorf("%d pages gave %d tools, %v", pages, len(tools), err)
		}
	}
}
