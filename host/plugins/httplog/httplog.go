// Package httplog is the http-log plugin: the record that file-log writes, sent
// to an HTTP endpoint. It may import no other plugin.
package httplog

import (
	"cmp"
	"time"

	"github.com/valyala/bytebufferpool"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/logentry"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/delivery"
)

// Kind is the plugin.
var Kind = plugin.Define("http-log", 12, plugin.NoProtection, plugin.AllBackends, build)

// Config is the plugin's configuration.
type Config struct {
	Endpoint    config.Text            `json:"http_endpoint" check:"required,secret" doc:"The URL that gets the records; user:password@ is sent as Basic authentication."`
	Method      string                 `json:"method" default:"POST" check:"enum=POST|PUT|PATCH"`
	ContentType string                 `json:"content_type" default:"application/json" check:"enum=application/json|application/json; charset=utf-8"`
	Headers     map[string]config.Text `json:"headers" check:"secret" doc:"Sent with every request."`
	Timeout     int                    `json:"timeout" default:"10000" check:"min=1,max=2147483646" doc:"Milliseconds for one request."`
	SSLVerify   bool                   `json:"ssl_verify" default:"true"`
	Queue       delivery.Queue         `json:"queue" doc:"With max_batch_size above its default of 1, each request holds an array."`

	QueueSize    int      `json:"queue_size" check:"min=1,max=1000000" doc:"The old name of queue.max_batch_size."`
	FlushTimeout *float64 `json:"flush_timeout" check:"min=0,max=3600" doc:"The old name of queue.max_coalescing_delay."`

	Keepalive         config.Ignored `json:"keepalive"`
	RetryCount        config.Ignored `json:"retry_count"`
	ClientCertificate config.Refused `json:"client_certificate"`
	CustomFieldsByLua config.Refused `json:"custom_fields_by_lua"`
}

func build(setup *plugin.Setup, cfg *Config) plugin.Hooks {
	queue := cfg.Queue
	queue.MaxBatchSize = max(cfg.QueueSize, queue.MaxBatchSize, 1)
	queue.MaxCoalescingDelay = *cmp.Or(cfg.FlushTimeout, &queue.MaxCoalescingDelay)
	sender := delivery.New(setup, delivery.Endpoint{
		Field: "http_endpoint", URL: cfg.Endpoint, Method: cfg.Method, ContentType: cfg.ContentType, Headers: cfg.Headers,
		Timeout: time.Duration(cfg.Timeout) * time.Millisecond, SkipVerify: !cfg.SSLVerify, Queue: queue,
		Wrap: func(dst, records []byte) []byte {
			records = records[:len(records)-len(",")]
			if queue.MaxBatchSize == 1 {
				return append(dst, records...)
			}
			return append(append(append(dst, '['), records...), ']')
		},
	})
	return plugin.Hooks{Log: func(call *plugin.Call) {
		record := bytebufferpool.Get()
		record.B = append(logentry.Append(record.B, call), ',')
		sender.Add(record.B)
		bytebufferpool.Put(record)
	}}
}
