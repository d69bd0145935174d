package bearer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/host/plugin"
)

func TestCacheIsBoundedAndOnlyAcceptedTokensEnter(t *testing.T) {
	c := sharedCache[int](&plugin.Setup{Load: &plugin.Load{Process: new(plugin.Process)}})
	key := func(n int) cacheKey { return cacheKey{hash: sha256.Sum256(fmt.Append(nil, n))} }
	add := func(n int, verdict error) {
		_, _ = c.fill(key(n), func() (int, time.Time, error) { return n, time.Now().Add(time.Hour), verdict })
	}
	for n := range MaxCached {
		add(n, nil)
	}
	add(-1, errors.New("refused"))
	if _, found := c.get(key(0), time.Now()); !found {
		t.Error("the oldest token was dropped within the limit")
	}
	add(MaxCached, nil)
	if _, found := c.get(key(0), time.Now()); found || c.entries.Len() != MaxCached {
		t.Errorf("over the limit, there are %d tokens", c.entries.Len())
	}
}
