package admin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// followInterval is how often a replica asks for the revision. Unlike a
	// subscription, asking cannot miss a change while a connection is down.
	followInterval = 250 * time.Millisecond
	redisTimeout   = 10 * time.Second
	revisionSize   = 2 * sha256.Size
)

// Redis holds the replicas' configuration under one key: its revision, and then
// the encoded pack. One SET therefore changes both.
type Redis struct {
	client *redis.Client
	key    string
}

// NewRedis takes a redis:// or rediss:// URL. It opens no connection.
func NewRedis(url, key string) (*Redis, error) {
	options, err := redis.ParseURL(url)
	if err != nil { // its text may quote the password
		return nil, errors.New("the Redis URL must read redis://[user:password@]host[:port][/database], or rediss:// for TLS")
	}
	options.ReadTimeout, options.WriteTimeout = redisTimeout, redisTimeout
	options.DialerRetries, options.MaxRetries = 1, 1
	return &Redis{redis.NewClient(options), key}, nil
}

func revisionOf(encoded []byte) string {
	digest := sha256.Sum256(encoded)
	return hex.EncodeToString(digest[:])
}

func (r *Redis) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use Redis at %s: %w", r.client.Options().Addr, err)
}

func (r *Redis) store(ctx context.Context, encoded []byte) error {
	return r.explain(r.client.Set(ctx, r.key, append([]byte(revisionOf(encoded)), encoded...), 0).Err())
}

// load returns nil where there is no configuration.
func (r *Redis) load(ctx context.Context) ([]byte, error) {
	value, err := r.client.Get(ctx, r.key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, r.explain(err)
	}
	if len(value) < revisionSize || string(value[:revisionSize]) != revisionOf(value[revisionSize:]) {
		return nil, r.explain(fmt.Errorf("the key %s holds something other than a configuration", r.key))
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
	revision, err := r.client.GetRange(ctx, r.key, 0, revisionSize-1).Result()
	if err != nil {
		return r.explain(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if revision == "" && c.kept != nil { // Redis has lost it, and new replicas need it
		return r.explain(r.client.SetNX(ctx, r.key, append([]byte(revisionOf(c.kept)), c.kept...), 0).Err())
	}
	if revision == c.seen {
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
