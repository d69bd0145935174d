package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newValidateCommand() *cobra.Command {
	var from source
	var verbose bool
	cmd := &cobra.Command{
		Use:     "validate -c FILE...",
		Short:   "Check a configuration without serving it",
		Long:    "Prints every problem with its file, line and mend, and exits with 1 if the configuration would not load.",
		Example: "  sluice validate -c kong.yaml",
		PreRun:  from.takeArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			snapshot, err := from.check(cmd)
			if err != nil {
				return err
			}
			defer snapshot.Close()
			if verbose && len(snapshot.Notes) > 0 {
				fmt.Fprintln(cmd.OutOrStdout(), snapshot.Notes.Error())
			}
			fmt.Fprintf(cmd.OutOrStdout(), "valid: %s, %s\n", count(len(snapshot.Routes), "route"), count(len(snapshot.Endpoints()), "MCP endpoint"))
			return nil
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also say which engine each jq program gets, and why")
	return cmd
}
