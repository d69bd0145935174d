package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugins"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the configuration's JSON Schema, for editors",
		Example: `  sluice schema > sluice.schema.json
  # and as the first line of kong.yaml:
  # yaml-language-server: $schema=sluice.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings := map[string]any{}
			for _, kind := range plugins.All {
				settings[kind.Name] = kind.NewConfig()
			}
			schema, err := json.Marshal(config.Schema(settings))
			if err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), schema)
		},
	}
}
