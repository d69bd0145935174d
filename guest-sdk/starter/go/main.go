// A Sluice filter. It adds "filtered": true to responses that are JSON objects.
package main

import (
	"bytes"
	"encoding/json"

	"github.com/sluice/sluice/guest-sdk/filter"
)

// main never runs: the gateway calls the hooks.
func main() {}

func init() {
	// config is the filter's `config` from the gateway's file, as JSON.
	filter.Register(func(config []byte) (filter.Hooks, error) {
		return filter.Hooks{OnResponse: onResponse}, nil
	})
}

func onResponse(response *filter.Response) error {
	// Raw members keep their digits and order, and cost little. Decode those that you need.
	var members map[string]json.RawMessage
	if json.Unmarshal(response.Body(), &members) != nil || members == nil {
		return nil // not one object: leave it as it is
	}
	object := make(map[string]any, len(members)+1)
	for name, value := range members {
		object[name] = value
	}

	object["filtered"] = true

	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return err
	}
	response.SetBody(bytes.TrimSpace(body.Bytes()))
	return nil
}
