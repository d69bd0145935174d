//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp/client"
)

// verify checks that a result is what the program makes of the API's reply, or lists that many tools.
func verify(result, reply []byte, program string, listed int) error {
	if listed > 0 {
		if got := int(gjson.GetBytes(result, "tools.#").Int()); got != listed {
			return fmt.Errorf("%d tools are listed, not %d", got, listed)
		}
		return nil
	}
	query, err := gojq.Parse(program)
	if err != nil {
		return err
	}
	output, _ := query.Run(decode(reply)).Next()
	want, err := json.Marshal(output)
	if text := client.Text(result); err == nil && !reflect.DeepEqual(decode([]byte(text)), decode(want)) {
		err = fmt.Errorf("got %.300s, want %.300s", text, want)
	}
	return err
}

// decode returns nil for what is not JSON, which equals no expected result.
func decode(text []byte) (value any) {
	_ = json.Unmarshal(text, &value)
	return value
}
