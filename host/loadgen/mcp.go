package loadgen

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
)

// Callers returns what sends the requests in turn. A JSON-RPC error, a tool's
// error and a result that check refuses are failures. check may be nil.
func Callers(requests []*client.Prepared, check func(result []byte) error) func() Caller {
	return func() Caller {
		var space mcp.Request
		return func(n int64) error {
			// A call in flight at the end is waited for: the slowest must not go uncounted.
			result, toolFailed, err := requests[n%int64(len(requests))].Send(context.Background(), &space)
			switch {
			case toolFailed:
				return fmt.Errorf("the tool failed: %s", client.Text(result))
			case err != nil || check == nil:
				return err
			}
			return check(result)
		}
	}
}
