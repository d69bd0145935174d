// The conformance guest in Go. conformance_test.go says what it must do.
package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/sluice/sluice/guest-sdk/filter"
)

func main() {}

func init() {
	filter.Register(func(config []byte) (filter.Hooks, error) {
		if string(config) == "0" {
			return filter.Hooks{}, errors.New("no")
		}
		settings := string(config)
		return filter.Hooks{
			OnRequest:  func(r *filter.Request) error { return onRequest(r, settings) },
			OnResponse: onResponse,
		}, nil
	})
}

func onRequest(r *filter.Request, config string) error {
	switch r.Tool() {
	case "reject":
		return &filter.Rejection{Message: "no", Status: 429}
	case "fail":
		return errors.New("no")
	}
	filter.Log("hello")
	var groups string
	for _, group := range r.Groups() {
		groups += group + "\n"
	}
	r.SetBody(join(config, r.Route(), r.Tool(), r.Consumer(), groups, string(r.Claims()), string(r.Arguments()),
		r.Method(), r.Path(), r.Query(), lines(r.Header()), string(r.Body())))
	r.SetMethod("PUT")
	r.SetPath("/new")
	r.SetQuery("q=2")
	r.Header().Del("accept")
	r.Header().Set("X-Filter", "yes")
	return nil
}

func onResponse(r *filter.Response) error {
	sent := r.Request()
	r.SetBody(join(sent.Method(), sent.Path(), sent.Query(), lines(sent.Header()), string(sent.Body()),
		strconv.Itoa(r.Status()), lines(r.Header()), string(r.Body())))
	r.SetStatus(429)
	r.Header().Del("accept")
	r.Header().Add("X-Filter", "yes")
	return nil
}

func join(values ...string) []byte { return []byte(strings.Join(values, "|") + "|") }

func lines(header filter.Header) (text string) {
	for name, value := range header.All() {
		text += name + ": " + value + "\n"
	}
	return text
}
