// Package ratelimitingadvanced is Kong's rate-limiting-advanced: windows of
// any length, sliding or fixed. The counting is in internal/limiter. It may
// import no other plugin.
package ratelimitingadvanced

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/limiter"
	"github.com/sluice/sluice/host/plugins/internal/redisconn"
)

// Kind is the plugin.
var Kind = plugin.Define("rate-limiting-advanced", 910, plugin.Quota, plugin.AllBackends, build)

type settings struct {
	limiter.Common
	Limit              []int64            `json:"limit" check:"required,min=1" doc:"Calls in the window at the same place in window_size."`
	WindowSize         []int64            `json:"window_size" check:"required,min=1,max=3153600000" doc:"Seconds."`
	WindowType         string             `json:"window_type" default:"sliding" check:"enum=sliding|fixed"`
	Identifier         string             `json:"identifier" default:"consumer" check:"enum=consumer|consumer-group|credential|header|ip|path|route|service"`
	CompoundIdentifier []string           `json:"compound_identifier" check:"enum=consumer|consumer-group|credential|header|ip|path|route|service" doc:"Several identifiers, in place of identifier."`
	Namespace          string             `json:"namespace" doc:"Instances with the same one share their counters."`
	DisablePenalty     bool               `json:"disable_penalty" doc:"Do not count refused calls in a sliding window."`
	RetryAfterJitter   int64              `json:"retry_after_jitter_max" check:"min=0" doc:"Up to so many seconds are added to Retry-After."`
	Strategy           string             `json:"strategy" default:"local" check:"enum=local|redis|cluster" doc:"Where to count; cluster is not supported."`
	SyncRate           float64            `json:"sync_rate" doc:"-1 counts in memory whatever the strategy; any other value counts each call in Redis."`
	Redis              redisconn.Settings `json:"redis"`

	DictionaryName        config.Ignored `json:"dictionary_name"`
	LockDictionaryName    config.Ignored `json:"lock_dictionary_name"`
	ConsumerGroups        config.Ignored `json:"consumer_groups"`
	EnforceConsumerGroups config.Refused `json:"enforce_consumer_groups"`
	CounterKey            config.Refused `json:"counter_key" default:"consumer.id"`
	Throttling            struct {
		Enabled    config.Refused `json:"enabled"`
		Interval   config.Ignored `json:"interval"`
		QueueLimit config.Ignored `json:"queue_limit"`
		RetryTimes config.Ignored `json:"retry_times"`
	} `json:"throttling"`
}

var windowNames = map[int64]string{1: "Second", 60: "Minute", 3600: "Hour", 86400: "Day", 2592000: "Month", 31536000: "Year"}

func build(setup *plugin.Setup, s *settings) plugin.Hooks {
	if len(s.Limit) != len(s.WindowSize) {
		setup.Invalid(setup.Plugin.Pos, "limit has %d items and window_size %d; give each limit its window", len(s.Limit), len(s.WindowSize))
		return plugin.Hooks{}
	}
	sliding := s.WindowType == "sliding"
	policy := limiter.Policy{
		Common: s.Common, Scope: cmp.Or(s.Namespace, setup.Plugin.ID), By: s.CompoundIdentifier,
		Sliding: sliding, CountRefusals: sliding && !s.DisablePenalty, MaxJitter: s.RetryAfterJitter,
	}
	if len(policy.By) == 0 {
		policy.By = []string{s.Identifier}
	}
	for i, seconds := range s.WindowSize {
		if slices.Index(s.WindowSize, seconds) < i {
			setup.Invalid(setup.Plugin.Pos, "window_size has %d twice; keep the one with the lower limit", seconds)
		}
		name := cmp.Or(windowNames[seconds], strconv.FormatInt(seconds, 10))
		policy.Windows = append(policy.Windows, limiter.Window{Name: name, Limit: s.Limit[i], Seconds: seconds})
	}
	switch {
	case s.SyncRate < 0:
	case s.Strategy == "redis":
		policy.Redis = &s.Redis
	case s.Strategy == "cluster":
		setup.Unsupported(setup.Plugin.Pos, "strategy cluster needs Kong's database; use redis, or local for one replica")
	}
	return policy.Hooks(setup)
}
