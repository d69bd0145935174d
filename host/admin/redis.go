package admin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/sluice/sluice/host/internal/redisurl"
)

const (
	// followInterval is how often a replica asks for the revision. Unlike a
	// subscription, asking cannot miss a change while a connection is down.
	followInterval = 250 * time.Millisecond
	revisionSize   = 2 * sha256.Size
)

// Redis holds the replicas' configuration under one key: its revision, and then
// the encoded pack. One SET therefore changes both.
type Redis struct {
	client *redisurl.Client
	key    string
}

// NewRedis takes a redis:// or rediss:// URL. It opens no connection.
func NewRedis(location, key string) (*Redis, error) {
	client, err := redisurl.New(location)
	if err != nil {
		return nil, err
	}
	return &Redis{client, key}, nil
}

func revisionOf(encoded []byte) string {
	digest := sha256.Sum256(encoded)
	return hex.EncodeToString(digest[:])
}

// do runs a command on the key. A nil reply is no error.
func (r *Redis) do(ctx context.Context, command string, arguments ...any) ([]byte, error) {
	reply, err := redis.Bytes(r.client.Do(ctx, command, append([]any{r.key}, arguments...)...))
	if err != nil && !errors.Is(err, redis.ErrNil) {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", r.client.Address, err)
	}
	return reply, nil
}

func (r *Redis) store(ctx context.Context, encoded []byte, options ...any) error {
	_, err := r.do(ctx, "SET", append([]any{append([]byte(revisionOf(encoded)), encoded...)}, options...)...)
	return err
}

// load returns nil where there is no configuration.
func (r *Redis) load(ctx context.Context) ([]byte, error) {
	value, err := r.do(ctx, "GET")
	if value == nil {
		return nil, err
	}
	if len(value) < revisionSize || string(value[:revisionSize]) != revisionOf(value[revisionSize:]) {
		return nil, fmt.Errorf("the Redis key %s holds something other than a configuration; choose another with --redis-key", r.key)
	}
	return value[revisionSize:], nil
}

// Follow serves what other replicas accept, until ctx ends.
func (c *Control) Follow(ctx context.Context) {
	if c.Redis == nil {
		return
	}
	defer c.Redis.client.Close()
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := c.catchUp(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			c.Log.Warn("not following other replicas; the current configuration goes on serving", "error", err)
		} else if err == nil && failing {
			c.Log.Info("following other replicas again")
		}
		failing = err != nil
	}
}

func (c *Control) catchUp(ctx context.Context) error {
	r := c.Redis
	revision, err := r.do(ctx, "GETRANGE", 0, revisionSize-1)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(revision) == 0 && c.kept != nil { // Redis has lost it, and new replicas need it
		return r.store(ctx, c.kept, "NX")
	}
	if string(revision) == c.seen {
		return nil
	}
	encoded, err := r.load(ctx)
	if encoded == nil || revisionOf(encoded) == c.seen { // a sync here has overtaken the question
		return err
	}
	snapshot, err := c.adopt(encoded)
	if err != nil {
		c.Log.Error("the configuration in Redis does not load here; the previous one goes on serving", "error", err)
	} else if c.Applied != nil {
		c.Applied(snapshot)
	}
	return nil
}
