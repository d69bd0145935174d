// Package redisurl connects to the Redis that --redis names, which holds the
// synced configuration and the store. It imports nothing of the project.
package redisurl

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	timeout        = 10 * time.Second
	maxIdle        = 4
	maxConnections = 64
)

// Client is a pool of connections to one server.
type Client struct {
	// Address names the server in messages. It has no password.
	Address string

	pool redis.Pool
}

// New takes a redis:// or rediss:// URL. It opens no connection.
func New(location string) (*Client, error) {
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "redis" && parsed.Scheme != "rediss" { // the error may quote the password
		return nil, errors.New("the Redis URL must read redis://[user:password@]host[:port][/database], or rediss:// for TLS")
	}
	return &Client{Address: parsed.Host, pool: redis.Pool{
		MaxIdle: maxIdle, MaxActive: maxConnections, Wait: true,
		DialContext: func(ctx context.Context) (redis.Conn, error) {
			return redis.DialURLContext(ctx, location,
				redis.DialConnectTimeout(timeout), redis.DialReadTimeout(timeout), redis.DialWriteTimeout(timeout))
		},
		TestOnBorrowContext: func(ctx context.Context, conn redis.Conn, _ time.Time) error { // Redis may have restarted
			_, err := redis.DoContext(conn, ctx, "PING")
			return err
		},
	}}, nil
}

// Do sends a command once. After an error, it may or may not have run.
func (c *Client) Do(ctx context.Context, command string, arguments ...any) (any, error) {
	conn, err := c.pool.GetContext(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return redis.DoContext(conn, ctx, command, arguments...)
}

// Close closes the connections.
func (c *Client) Close() error { return c.pool.Close() }
