// A Sluice filter. It adds "filtered": true to responses that are JSON objects.
package main

import (
	"github.com/sluice/sluice/guest-sdk/filter"
	"github.com/sluice/sluice/guest-sdk/rawjson"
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
	body, err := rawjson.Parse(response.Body())
	if err != nil || body.Kind() != rawjson.Object {
		return nil // not one object: leave it as it is
	}

	// Get and Delete take a path too, such as "user.name" or "items.*.email".
	body, err = body.Set("filtered", rawjson.Bool(true))
	if err != nil {
		return err
	}
	response.SetBody(body.Bytes())
	return nil
}
