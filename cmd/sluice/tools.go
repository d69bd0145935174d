package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

func newToolsCommand() *cobra.Command {
	var from source
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "tools -c FILE...",
		Short:   "List the tools of a configuration without serving it",
		Example: "  sluice tools -c kong.yaml --json",
		PreRun:  from.takeArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			snapshot, err := from.check(cmd)
			if err != nil {
				return err
			}
			defer snapshot.Close()
			var all [][]byte
			for _, route := range snapshot.Endpoints() {
				tools, err := route.Endpoint.Tools(cmd.Context())
				if err != nil {
					return fmt.Errorf("%s: %w", route.PublicPath(), err)
				}
				if all = append(all, tools...); !asJSON {
					printTools(cmd.OutOrStdout(), route.PublicPath(), tools)
				}
			}
			if asJSON {
				return printToolArray(cmd.OutOrStdout(), all)
			}
			return nil
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one array of MCP tool objects")
	return cmd
}

func printTools(out io.Writer, endpoint string, tools [][]byte) {
	fmt.Fprintf(out, "%s: %s\n", endpoint, count(len(tools), "tool"))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, tool := range tools {
		description := strings.Join(strings.Fields(gjson.GetBytes(tool, "description").Str), " ")
		fmt.Fprintf(table, "  %s\t%.80s\n", gjson.GetBytes(tool, "name").Str, description)
	}
	_ = table.Flush()
}

func printToolArray(out io.Writer, tools [][]byte) error {
	return printJSON(out, fmt.Appendf(nil, "[%s]", bytes.Join(tools, []byte(","))))
}

func printJSON(out io.Writer, value jsontext.Value) error {
	if err := value.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%s\n", value)
	return err
}
