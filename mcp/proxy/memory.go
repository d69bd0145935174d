package proxy

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"sync"
	"time"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/table"
	"github.com/sluice/sluice/mcp/safe"
)

// What one process keeps at most, and how long when unused.
const (
	MaxSessions       = 16384
	MaxPooledSessions = 1024
	MaxSuspendedCalls = 1024
	MaxCatalogs       = 4096

	sessionIdle = 30 * time.Minute
	stateIdle   = 10 * time.Minute
	// backgroundTime bounds a message whose outcome nobody waits for.
	backgroundTime = 2 * time.Second
)

// Memory is what the proxies of one process keep between requests, and the key
// that seals what clients keep for them. It outlives configurations.
type Memory struct {
	fork func(context.Context) context.Context
	aead cipher.AEAD

	sessions  table.Table[*session]
	pool      table.Table[*pooledSession]
	suspended table.Table[*pendingCall]
	catalogs  table.Table[*catalog]

	mu         sync.Mutex
	background sync.WaitGroup
	closed     bool
}

// NewMemory returns an empty Memory. Replicas with the same secret accept each
// other's tokens; with none, the key is random.
//
// fork returns a context in which a request's upstream can be asked on another
// goroutine, and after the request has been answered. It never ends by itself.
func NewMemory(secret string, fork func(context.Context) context.Context) *Memory {
	// None of these fails for a key of 32 bytes.
	key, _ := hkdf.Key(sha256.New, []byte(cmp.Or(secret, rand.Text())), nil, "sluice mcp tokens", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &Memory{
		fork: fork, aead: aead,
		sessions:  table.Table[*session]{Limit: MaxSessions, Idle: sessionIdle, Busy: (*session).busy},
		pool:      table.Table[*pooledSession]{Limit: MaxPooledSessions, Idle: stateIdle, Busy: (*pooledSession).busy, Drop: (*pooledSession).close},
		suspended: table.Table[*pendingCall]{Limit: MaxSuspendedCalls, Idle: stateIdle, Drop: (*pendingCall).abandon},
		catalogs:  table.Table[*catalog]{Limit: MaxCatalogs, Idle: stateIdle},
	}
}

// Close gives up the calls that wait for input, and ends the sessions that the proxies began for themselves.
func (m *Memory) Close() {
	m.suspended.Clear()
	m.pool.Clear()
	m.sessions.Clear()
	m.catalogs.Clear()
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.background.Wait()
}

// Forget does what Close does for the one upstream with a key, which is no longer served.
func (m *Memory) Forget(key string) {
	m.suspended.DropIf(func(e *pendingCall) bool { return e.proxy.Key == key })
	m.pool.DropIf(func(l *pooledSession) bool { return l.lastUse.Load().proxy.Key == key })
}

// inBackground runs f in the background, briefly, in a fork of origin.
func (m *Memory) inBackground(origin context.Context, f func(context.Context)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	ctx, cancel := context.WithTimeout(m.fork(origin), backgroundTime)
	safe.GoIn(&m.background, func() {
		defer cancel()
		f(ctx)
	})
}

// seal returns a token that only unseal, for the same purpose and caller, can read.
func (m *Memory) seal(content []byte, purpose string, caller mcp.Caller) string {
	return base64.RawURLEncoding.EncodeToString(m.aead.Seal(nil, nil, content, digest(purpose, caller.ID)))
}

func (m *Memory) unseal(token, purpose string, caller mcp.Caller) ([]byte, bool) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(token)
	if err != nil {
		return nil, false
	}
	content, err := m.aead.Open(nil, nil, sealed, digest(purpose, caller.ID))
	return content, err == nil
}

// digest stands for a list of texts, however they are divided and however long.
func digest(parts ...string) []byte {
	var quoted []byte
	for _, part := range parts {
		quoted = append(base64.StdEncoding.AppendEncode(quoted, []byte(part)), ' ')
	}
	sum := sha256.Sum256(quoted)
	return sum[:]
}
