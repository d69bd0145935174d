// Command module is the Wasm module that holds all built-in filters. Its
// configuration chooses one, and only that one is set up.
package main

import (
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/filters/internal/csvtojson"
	"github.com/sluice/sluice/filters/internal/redact"
	"github.com/sluice/sluice/filters/internal/table"
	"github.com/sluice/sluice/filters/internal/xmltojson"
	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/guest-sdk/filter"
)

func init() { filter.Register(configure) }

func main() {}

func configure(config []byte) (filter.Hooks, error) {
	var choice struct {
		Filter string
		Config json.RawMessage
	}
	if err := json.Unmarshal(config, &choice); err != nil {
		return filter.Hooks{}, err
	}
	switch choice.Filter {
	case "jq":
		return jq.Configure(choice.Config)
	case "redact":
		return redact.Configure(choice.Config)
	case "xml-to-json":
		return xmltojson.Configure(choice.Config)
	case "csv-to-json":
		return csvtojson.Configure(choice.Config)
	case "table":
		return table.Configure(choice.Config)
	}
	return filter.Hooks{}, fmt.Errorf("there is no built-in filter %q", choice.Filter)
}
