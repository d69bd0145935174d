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
	decoder := json.NewDecoder(bytes.NewReader(response.Body()))
	decoder.UseNumber() // large numbers keep their digits
	var object map[string]any
	if decoder.Decode(&object) != nil || object == nil || decoder.More() {
		return nil // not one object: leave it as it is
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
