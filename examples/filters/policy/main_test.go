package main

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/guest-sdk/filter"
)

func TestCeiling(t *testing.T) {
	hooks, err := configure([]byte(`{"argument":"body.amount","max":500,"exempt_group":"treasury"}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		sample   filter.Sample
		rejected bool
	}{
		{filter.Sample{Arguments: `{"body":{"amount":500}}`}, false},
		{filter.Sample{Arguments: `{"body":{"amount":500.01}}`}, true},
		{filter.Sample{Arguments: `{"body":{"amount":"900"}}`}, true},
		{filter.Sample{Arguments: `{"body":{"amount":900}}`, Groups: []string{"staff"}}, true},
		{filter.Sample{Arguments: `{"body":{"amount":900}}`, Groups: []string{"staff", "treasury"}}, false},
		{filter.Sample{}, true},
	} {
		err := hooks.OnRequest(test.sample.Request())
		if _, rejected := errors.AsType[*filter.Rejection](err); rejected != test.rejected {
			t.Errorf("%+v: got %v", test.sample, err)
		}
	}
}

func TestMisspeltSettingFailsTheLoad(t *testing.T) {
	if _, err := configure([]byte(`{"argument":"n","maximum":5}`)); err == nil {
		t.Error("accepted")
	}
}
