package store

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/sluice/sluice/host/internal/redisurl"
)

// redisStore is a store in one Redis hash, which Redis can lose only as a whole.
// The hash has the fields format and id, and entryField before each key.
type redisStore struct {
	*redisurl.Client
	key string
	// id is made with the hash. It tells the store that was opened from one made after Redis lost that.
	id string
}

const entryField = "entry:"

var errLost = errors.New("it is no longer there; restore Redis's data, or restart the gateway to start empty")

// Each script answers with the hash's format and id, and then with its own results.
const (
	createScript = `
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], 'format', ARGV[1], 'id', ARGV[2]) end
return redis.call('HMGET', KEYS[1], 'format', 'id')`

	// scriptStart stops a script in any store but the one that was opened.
	scriptStart = `
local hash, field = KEYS[1], ARGV[3]
local reply = redis.call('HMGET', hash, 'format', 'id')
if reply[1] ~= ARGV[1] or reply[2] ~= ARGV[2] then return reply end
`
	getScript = scriptStart + `
reply[3] = redis.call('HGET', hash, field)
return reply`
	swapScript = scriptStart + `
if (redis.call('HGET', hash, field) or '') == ARGV[4] then
  redis.call('HSET', hash, field, ARGV[5])
  reply[3] = 'swapped'
end
return reply`
	deleteScript = scriptStart + `
redis.call('HDEL', hash, field)
return reply`
	listScript = scriptStart + `
for _, name in ipairs(redis.call('HKEYS', hash)) do
  if string.sub(name, 1, #field) == field then
    reply[#reply + 1] = name
    reply[#reply + 1] = redis.call('HGET', hash, name)
  end
end
return reply`
)

func openRedis(ctx context.Context, client *redisurl.Client, key string, log *slog.Logger) (backend, error) {
	reply, err := redis.Strings(client.Do(ctx, "EVAL", createScript, 1, key, Format, rand.Text()))
	if err == nil {
		err = checkFormat(reply[0])
	}
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	// Hosted servers often refuse CONFIG, and then there is nothing to go by.
	if settings, err := redis.StringMap(client.Do(ctx, "CONFIG", "GET", "append*")); err == nil && (settings["appendonly"] == "no" || settings["appendfsync"] != "always") {
		log.Warn("a crash of Redis can lose what the store has written; set appendonly yes and appendfsync always", "redis", client.Address)
	}
	return &redisStore{client, key, reply[1]}, nil
}

// run runs a script on a key, and returns the script's own results.
func (s *redisStore) run(ctx context.Context, script, key string, arguments ...any) ([][]byte, error) {
	reply, err := redis.ByteSlices(s.Do(ctx, "EVAL", append([]any{script, 1, s.key, Format, s.id, entryField + key}, arguments...)...))
	if err != nil {
		return nil, err
	}
	if string(reply[1]) != s.id {
		return nil, errLost
	}
	if err := checkFormat(string(reply[0])); err != nil { // a newer replica may have upgraded it
		return nil, err
	}
	return reply[2:], nil
}

func (s *redisStore) Get(ctx context.Context, key string) ([]byte, error) {
	results, err := s.run(ctx, getScript, key)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (s *redisStore) CompareAndSwap(ctx context.Context, key string, old, value []byte) (bool, error) {
	results, err := s.run(ctx, swapScript, key, old, value)
	return len(results) > 0, err
}

func (s *redisStore) Delete(ctx context.Context, key string) error {
	_, err := s.run(ctx, deleteScript, key)
	return err
}

func (s *redisStore) List(ctx context.Context, prefix string) (entries []Entry, err error) {
	results, err := s.run(ctx, listScript, prefix)
	for pair := range slices.Chunk(results, 2) {
		entries = append(entries, Entry{string(pair[0][len(entryField):]), pair[1]})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}
