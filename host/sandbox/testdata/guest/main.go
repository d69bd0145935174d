// The guest of the sandbox's tests. Its configuration picks what it does.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/sluice/sluice/guest-sdk/filter"
)

func main() {}

var kept [][]byte

var behaviours = map[string]func(*filter.Response) error{
	"nothing": func(r *filter.Response) error {
		r.Body()
		return nil
	},
	"json": func(r *filter.Response) error {
		var value any
		if err := json.Unmarshal(r.Body(), &value); err != nil {
			return filter.Reject(err.Error())
		}
		body, err := json.Marshal(value)
		r.SetBody(body)
		return err
	},
	"print": func(r *filter.Response) error {
		_, err := os.Stdout.Write(r.Body())
		return err
	},
	"explore": func(r *filter.Response) error {
		_, err := os.ReadDir("/")
		r.SetBody(fmt.Appendf(nil, "environment=%d arguments=%d files=%t %s %d",
			len(os.Environ()), len(os.Args), err == nil, time.Now().Format(time.RFC3339), rand.Uint64()))
		return nil
	},
	"workout": workout,
	"spin": func(*filter.Response) error {
		for {
		}
	},
	"hoard": func(*filter.Response) error {
		for {
			kept = append(kept, make([]byte, 1<<20))
		}
	},
	"recurse": func(*filter.Response) error { return fmt.Errorf("%d", recurse(0)) },
	"panic":   func(r *filter.Response) error { panic(string(r.Body())) },
	"error":   func(r *filter.Response) error { return errors.New(string(r.Body())) },
	"exit": func(*filter.Response) error {
		os.Exit(3)
		return nil
	},
	"sleep": func(*filter.Response) error {
		time.Sleep(time.Hour)
		return nil
	},
	"flood": func(*filter.Response) error {
		for {
			fmt.Println("chatter")
		}
	},
}

func recurse(depth int) int { return recurse(depth+1) + 1 }

func init() {
	filter.Register(func(config []byte) (filter.Hooks, error) {
		var name string
		if err := json.Unmarshal(config, &name); err != nil {
			return filter.Hooks{}, err
		}
		return filter.Hooks{OnResponse: behaviours[name]}, nil
	})
}
