// Package stdio is MCP's transport over standard input and output, in both
// roles: [Serve] answers a client, and [Children] runs servers. It may import
// mcp, its client and safe.
package stdio

import (
	"bufio"
	"bytes"
	"io"

	"github.com/sluice/sluice/mcp/client"
)

// newLines reads messages of up to client.MaxMessage bytes, one a line.
func newLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, client.MaxMessage+len("\r\n"))
	return lines
}

// lineOf returns a message as one line. In JSON a line break is only ever space.
func lineOf(message []byte) []byte {
	line := append(bytes.ReplaceAll(message, []byte("\n"), []byte(" ")), '\n')
	return bytes.ReplaceAll(line, []byte("\r"), []byte(" "))
}
