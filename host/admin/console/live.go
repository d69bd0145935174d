package console

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/plugin"
)

const (
	// watchFor is how long calls are watched after the page last asked.
	watchFor = 5 * time.Second
	// keptCalls are listed, and keptSeconds plotted, each from up to keptLatencies.
	keptCalls, keptSeconds, keptLatencies = 100, 60, 500
	// maxName bounds the names that callers send.
	maxName = 128
)

// live watches a gateway's calls for as long as a page keeps asking for them.
type live struct {
	gateway *host.Gateway

	mu      sync.Mutex
	expiry  *time.Timer // nil while nobody watches
	asked   time.Time
	since   time.Time
	count   int
	calls   []liveCall // a ring
	seconds []second   // a ring, by Unix time
}

// liveCall has nothing of a call's content.
type liveCall struct {
	At       int64   `json:"at"`
	Route    string  `json:"route"`
	Method   string  `json:"method"`
	Tool     string  `json:"tool"`
	Consumer string  `json:"consumer"`
	Failure  string  `json:"failure"`
	MS       float64 `json:"ms"`
}

type second struct {
	At     int64   `json:"at"`
	Calls  int     `json:"calls"`
	Failed int     `json:"failed"`
	P50    float64 `json:"p50"`
	P95    float64 `json:"p95"`

	latencies []float64 // a uniform sample
}

// poll answers with the latest calls, newest first, and each whole second that was watched.
func (l *live) poll(w http.ResponseWriter, _ *http.Request) {
	admin.Reply(w, http.StatusOK, l.report(time.Now()))
}

func (l *live) report(now time.Time) map[string]any {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.asked = now; l.expiry == nil {
		l.expiry, l.since, l.count = time.AfterFunc(watchFor, l.expire), now, 0
		l.calls, l.seconds = make([]liveCall, keptCalls), make([]second, keptSeconds+1)
		l.gateway.WatchCalls(l.watch)
	}
	calls, seconds := []liveCall{}, []second{}
	for i := l.count - 1; i >= max(l.count-keptCalls, 0); i-- {
		calls = append(calls, l.calls[i%keptCalls])
	}
	for at := max(l.since.Unix(), now.Unix()-keptSeconds); at < now.Unix(); at++ {
		s := l.second(at)
		if slices.Sort(s.latencies); s.Calls > 0 {
			s.P50, s.P95 = s.latencies[(len(s.latencies)-1)/2], s.latencies[len(s.latencies)*95/100]
		}
		seconds = append(seconds, *s)
	}
	return map[string]any{"calls": calls, "seconds": seconds, "window": keptSeconds}
}

func (l *live) second(at int64) *second {
	s := &l.seconds[at%int64(len(l.seconds))]
	if s.At != at {
		*s = second{At: at, latencies: s.latencies[:0]}
	}
	return s
}

func (l *live) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if left := watchFor - time.Since(l.asked); left > 0 {
		l.expiry.Reset(left)
		return
	}
	l.gateway.WatchCalls(nil)
	l.expiry, l.calls, l.seconds = nil, nil, nil
}

func (l *live) watch(call *plugin.Call) {
	seen := summarize(call)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expiry == nil {
		return
	}
	l.calls[l.count%keptCalls] = seen
	l.count++
	s := l.second(time.Now().Unix())
	if s.Calls++; seen.Failure != "" {
		s.Failed++
	}
	if len(s.latencies) < keptLatencies {
		s.latencies = append(s.latencies, seen.MS)
	} else if i := rand.IntN(s.Calls); i < keptLatencies {
		s.latencies[i] = seen.MS
	}
}

func summarize(call *plugin.Call) liveCall {
	seen := liveCall{At: call.Started.UnixMilli(), Method: string(call.HTTP.Method()), MS: milliseconds(time.Since(call.Started))}
	if call.Route.ID != "" {
		seen.Route = cmp.Or(call.Route.Name, call.Route.PublicPath())
	}
	if call.Consumer != nil {
		seen.Consumer = call.Consumer.Name()
	}
	if len(call.Record.MCP.RPCs) > 0 {
		rpc := &call.Record.MCP.RPCs[0]
		seen.Method, seen.Tool, seen.Failure = rpc.Method, rpc.Tool, rpc.ErrorType()
	}
	if status := call.HTTP.Response.StatusCode(); status >= http.StatusBadRequest {
		seen.Failure = "HTTP " + strconv.Itoa(status)
	}
	seen.Method, seen.Tool = clip(seen.Method), clip(seen.Tool)
	return seen
}

// clip copies, so that the rest of a long name can be freed.
func clip(name string) string {
	if len(name) > maxName {
		return name[:maxName] + "…"
	}
	return name
}
