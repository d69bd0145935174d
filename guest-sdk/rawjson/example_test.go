package rawjson_test

import (
	"fmt"

	"github.com/sluice/sluice/guest-sdk/rawjson"
)

func Example() {
	body, err := rawjson.Parse([]byte(`{"total":1.10,"items":[{"id":7,"email":"a@b.c"},{"email":"d@e.f","id":8}]}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(body.Get("items.0.email").Text())

	body, err = body.Delete("items.*.email").Set("meta.ids", body.Get("items.*.id"))
	fmt.Println(body, err)
	// Output:
	// a@b.c true
	// {"total":1.10,"items":[{"id":7},{"id":8}],"meta":{"ids":[7,8]}} <nil>
}
