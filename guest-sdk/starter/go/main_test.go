package main

import (
	"testing"

	"github.com/sluice/sluice/guest-sdk/filter"
)

func TestMarksObjectsOnly(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":9007199254740995}`: `{"a":9007199254740995,"filtered":true}`,
		`{"z":"<b>","a":1}`:      `{"z":"<b>","a":1,"filtered":true}`,
		`{"a":1} {"a":2}`:        `{"a":1} {"a":2}`,
		`[1]`:                    `[1]`,
		`null`:                   `null`,
	} {
		response := filter.Sample{Body: body}.Response()
		if err := onResponse(response); err != nil {
			t.Fatal(err)
		}
		if got := string(response.Body()); got != want {
			t.Errorf("%s became %s, want %s", body, got, want)
		}
	}
}
