// Package ratelimiting is Kong's rate-limiting: so many calls in each second,
// minute, hour, day, month or year. The counting is in internal/limiter. It may
// import no other plugin.
package ratelimiting

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/limiter"
	"github.com/sluice/sluice/host/plugins/internal/redisconn"
)

// Kind is the plugin.
var Kind = plugin.Define("rate-limiting", 910, plugin.Quota, plugin.AllBackends, build)

type settings struct {
	limiter.Common
	Second        int64              `json:"second" check:"min=1"`
	Minute        int64              `json:"minute" check:"min=1"`
	Hour          int64              `json:"hour" check:"min=1"`
	Day           int64              `json:"day" check:"min=1"`
	Month         int64              `json:"month" check:"min=1"`
	Year          int64              `json:"year" check:"min=1"`
	LimitBy       string             `json:"limit_by" default:"consumer" check:"enum=consumer|consumer-group|credential|header|ip|path|service"`
	Policy        string             `json:"policy" default:"local" check:"enum=local|redis|cluster" doc:"Where to count; cluster is not supported."`
	FaultTolerant bool               `json:"fault_tolerant" default:"true" doc:"While Redis is down, count in memory rather than answer 500."`
	Redis         redisconn.Settings `json:"redis"`
	SyncRate      config.Ignored     `json:"sync_rate"`
	oldRedisFields
}

// oldRedisFields are the names before Kong 3.6, which its dumps still hold.
type oldRedisFields struct {
	Host       string `json:"redis_host"`
	Port       int    `json:"redis_port" check:"min=0,max=65535"`
	Database   int    `json:"redis_database" check:"min=0"`
	Username   string `json:"redis_username"`
	Password   string `json:"redis_password" check:"secret"`
	SSL        bool   `json:"redis_ssl"`
	SSLVerify  bool   `json:"redis_ssl_verify" default:"true"`
	ServerName string `json:"redis_server_name"`
	Timeout    int    `json:"redis_timeout" check:"min=0,max=2147483646"`
}

func (old oldRedisFields) over(s redisconn.Settings) *redisconn.Settings {
	s.Host, s.Port, s.Database = cmp.Or(old.Host, s.Host), cmp.Or(old.Port, s.Port), cmp.Or(old.Database, s.Database)
	s.Username, s.Password = cmp.Or(old.Username, s.Username), cmp.Or(old.Password, s.Password)
	s.SSL, s.SSLVerify = old.SSL || s.SSL, old.SSLVerify && s.SSLVerify
	s.ServerName, s.Timeout = cmp.Or(old.ServerName, s.ServerName), cmp.Or(old.Timeout, s.Timeout)
	return &s
}

func build(setup *plugin.Setup, s *settings) plugin.Hooks {
	windows := slices.DeleteFunc([]limiter.Window{
		{Name: "Second", Limit: s.Second, Seconds: 1},
		{Name: "Minute", Limit: s.Minute, Seconds: 60},
		{Name: "Hour", Limit: s.Hour, Seconds: 3600},
		{Name: "Day", Limit: s.Day, Seconds: 86400},
		{Name: "Month", Limit: s.Month, Months: 1},
		{Name: "Year", Limit: s.Year, Months: 12},
	}, func(w limiter.Window) bool { return w.Limit == 0 })
	if len(windows) == 0 {
		setup.Invalid(setup.Plugin.Pos, "it sets no limit; add second, minute, hour, day, month or year")
	}
	policy := limiter.Policy{Common: s.Common, Scope: setup.Plugin.ID, By: []string{s.LimitBy}, Windows: windows, NeedsRedis: !s.FaultTolerant}
	switch s.Policy {
	case "redis":
		policy.Redis = s.over(s.Redis)
	case "cluster":
		setup.Unsupported(setup.Plugin.Pos, "policy cluster needs Kong's database; use redis, or local for one replica")
	}
	return policy.Hooks(setup)
}
