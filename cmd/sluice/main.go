// Command sluice is an MCP gateway.
package main

import "github.com/sluice/sluice/cmd/internal/cli"

func main() { cli.Main() }
