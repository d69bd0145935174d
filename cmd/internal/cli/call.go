package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/remote"
	"github.com/sluice/sluice/mcp/client"
)

func newCallCommand() *cobra.Command {
	var headers []string
	var timeout time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "call URL [TOOL [JSON]]",
		Short: "Call a tool on any MCP server",
		Long: `Calls a tool with a JSON object of arguments, or - to read one from standard
input, and prints the text of the result. If the result holds a file or an image,
and standard output is not a terminal, the bytes go there and the text to standard
error. A tool's error goes to standard error, with exit status 1. Without a tool,
it lists the server's tools.`,
		Example: `  sluice call http://localhost:8000/mcp
  sluice call http://localhost:8000/mcp get-user '{"path_id":"7"}' -H 'apikey: my-key'
  sluice call http://localhost:8000/mcp get-report > report.pdf`,
		Args: cobra.RangeArgs(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := argumentsOf(cmd, args)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			session, err := remote.Connect(ctx, args[0], headers, timeout)
			if err != nil {
				return err
			}
			defer session.Close(ctx)
			if len(args) == 1 {
				return listRemoteTools(ctx, cmd.OutOrStdout(), session, asJSON)
			}
			result, err := session.Call(ctx, args[1], arguments)
			if err != nil {
				return err
			}
			if !asJSON && !isTerminal(cmd.OutOrStdout()) && !gjson.GetBytes(result, "isError").Bool() {
				if files, texts := splitContent(result); files != nil {
					return writeFile(ctx, cmd, session, files, texts)
				}
			}
			return printResult(cmd.OutOrStdout(), result, asJSON)
		},
	}
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a `header` to send, as 'Name: value'; may be repeated")
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "how long the whole call may take")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result, or the tool objects, as JSON")
	return cmd
}

func argumentsOf(cmd *cobra.Command, args []string) ([]byte, error) {
	switch {
	case len(args) < 3:
		return []byte("{}"), nil
	case args[2] != "-":
		return []byte(args[2]), nil
	}
	arguments, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), client.MaxMessage+1))
	if len(arguments) > client.MaxMessage {
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", client.MaxMessage>>20)
	}
	return arguments, err
}

func listRemoteTools(ctx context.Context, out io.Writer, session *client.Client, asJSON bool) error {
	listed, err := session.Tools(ctx)
	if err != nil {
		return err
	}
	var tools [][]byte
	for _, tool := range listed {
		tools = append(tools, []byte(tool.Raw))
	}
	if asJSON {
		return printToolArray(out, tools)
	}
	printTools(out, "MCP "+session.Version(), tools)
	return nil
}

func printResult(out io.Writer, result []byte, asJSON bool) error {
	failed := gjson.GetBytes(result, "isError").Bool()
	if asJSON {
		if err := printJSON(out, result); err != nil || !failed {
			return err
		}
		return errors.New("the tool failed")
	}
	text := client.Text(result)
	if failed {
		return fmt.Errorf("the tool failed: %s", text)
	}
	_, err := fmt.Fprintln(out, text)
	return err
}
