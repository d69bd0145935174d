package filter_test

import (
	"fmt"

	"github.com/sluice/sluice/guest-sdk/filter"
)

func ExampleSample() {
	hooks := filter.Hooks{OnRequest: func(request *filter.Request) error {
		request.Header().Del("cookie")
		request.Header().Set("X-Note", string(request.Body()))
		return nil
	}}

	request := filter.Sample{Header: map[string]string{"Cookie": "a=b"}, Body: "hi\nX-Admin: yes"}.Request()
	fmt.Println(hooks.OnRequest(request), request.Method(), request.Path())
	for name, value := range request.Header().All() {
		fmt.Printf("%s is %q\n", name, value)
	}
	// Output:
	// <nil> GET /
	// X-Note is "hi X-Admin: yes"
}
