// Policy is a filter that puts a ceiling on a number among a tool's arguments,
// which one group of callers may exceed:
//
//	config: {argument: body.amount, max: 500, exempt_group: treasury}
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/guest-sdk/filter"
	"github.com/sluice/sluice/guest-sdk/rawjson"
)

type policy struct {
	Argument    string  `json:"argument"`
	Max         float64 `json:"max"`
	ExemptGroup string  `json:"exempt_group"`
}

func main() {}

func init() { filter.Register(configure) }

func configure(config []byte) (filter.Hooks, error) {
	var p policy
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return filter.Hooks{}, err
	}
	if p.Argument == "" {
		return filter.Hooks{}, errors.New("set argument to the name of a number, such as body.amount")
	}
	return filter.Hooks{OnRequest: p.check}, nil
}

// check refuses what it cannot read as well: a policy must fail closed.
func (p policy) check(request *filter.Request) error {
	if slices.Contains(request.Groups(), p.ExemptGroup) {
		return nil
	}
	arguments, err := rawjson.Parse(request.Arguments())
	value, found := arguments.Get(p.Argument).Float()
	if err != nil || !found {
		return filter.Reject(p.Argument + " must be given, as a number")
	}
	if value > p.Max {
		filter.Log(fmt.Sprintf("refused %v for %q", value, request.Consumer()))
		return filter.Reject(fmt.Sprintf("%s may be at most %v; ask a person to approve more", p.Argument, p.Max))
	}
	return nil
}
