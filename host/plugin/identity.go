package plugin

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/mcp/document"
)

// Identity is who calls, as far as authentication has found out.
type Identity struct {
	Consumer *config.Consumer
	// Credential stands for the key or the token's subject. It is no secret,
	// and is empty for an anonymous consumer.
	Credential string
	// Claims is the JSON object of the claims that ACLs read, or nil. After a token
	// exchange they are the new token's, and InboundClaims has the caller's own.
	Claims, InboundClaims []byte
	// TokenGroups are the consumer groups that a token names, or nil.
	TokenGroups []*config.ConsumerGroup
	// AuthenticatedGroups are what a token offers to the acl plugin, or nil.
	AuthenticatedGroups []string
	// TokenGroupsErr and AuthenticatedGroupsErr say why the token does not tell
	// those groups. A deny list that would read them must refuse the caller.
	TokenGroupsErr, AuthenticatedGroupsErr error
}

// ConsumerGroups returns the groups that the caller is in.
func (id *Identity) ConsumerGroups() []*config.ConsumerGroup {
	switch {
	case id.Consumer == nil || len(id.Consumer.Groups) == 0:
		return id.TokenGroups
	case len(id.TokenGroups) == 0:
		return id.Consumer.Groups
	}
	return slices.Concat(id.Consumer.Groups, id.TokenGroups)
}

// Consumers finds the consumers of one configuration.
type Consumers struct {
	ByID, ByUsername, ByCustomID map[string]*config.Consumer
	Groups                       map[string]*config.ConsumerGroup
}

type consumersKey struct{ *config.Config }

// Consumers returns the index. Nobody may act as one that is Unsupported.
func (l *Load) Consumers() *Consumers {
	return Shared(l, consumersKey{l.Config}, func() (*Consumers, func()) {
		type index = map[string]*config.Consumer
		all := &Consumers{ByID: index{}, ByUsername: index{}, ByCustomID: index{}, Groups: map[string]*config.ConsumerGroup{}}
		for _, group := range l.Config.ConsumerGroups {
			all.Groups[group.Name] = group
		}
		for _, consumer := range l.Config.Consumers {
			all.ByID[consumer.ID], all.ByUsername[consumer.Username], all.ByCustomID[consumer.CustomID] = consumer, consumer, consumer
		}
		delete(all.ByUsername, "")
		delete(all.ByCustomID, "")
		return all, nil
	})
}

// Anonymous returns the consumer that an authentication plugin's `anonymous` names, or nil.
func (s *Setup) Anonymous(pos document.Pos, name string) *config.Consumer {
	if name == "" {
		return nil
	}
	all := s.Consumers()
	consumer := cmp.Or(all.ByID[name], all.ByUsername[name])
	if consumer == nil {
		s.Invalid(pos, "anonymous names the consumer %q, but there is none with that username or id; add it", name)
	} else if consumer.Unsupported {
		s.Unsupported(pos, "the anonymous consumer %q has something unsupported; correct it", name)
	}
	return consumer
}

// Principals is Kong's lookup of callers in its own cloud.
type Principals struct {
	Enabled config.Refused `json:"enabled"`
	Rest    config.Ignored `json:"*"`
}

// PrivateNames are headers and query parameters that carry credentials. No log
// shows them, even for a request that never reaches the plugin that reads them.
type PrivateNames []string

// Add adds names, at load.
func (p *PrivateNames) Add(names ...string) {
	for _, name := range names {
		if !p.has([]byte(name)) {
			*p = append(*p, name)
		}
	}
}

func (p *PrivateNames) has(name []byte) bool { return p != nil && hasName(*p, name) }

// SendCredential is SetUpstreamHeader for a secret, which is then masked in replies.
func (c *Call) SendCredential(header, value string, secrets secret.Set) {
	c.SetUpstreamHeader(header, value)
	c.upstreamSecrets = append(c.upstreamSecrets, secrets...)
}

// SendQueryCredential is SendCredential for a query parameter.
func (c *Call) SendQueryCredential(name, value string, secrets secret.Set) {
	pair := []byte(url.QueryEscape(name) + "=" + url.QueryEscape(value))
	c.upstreamQuery = AppendQueryExcept(pair, c.upstreamQuery, []string{name})
	c.upstreamSecrets = append(c.upstreamSecrets, secrets...)
}

// addUpstreamValues adds who calls, and what Access hooks have left for upstreams.
func (c *Call) addUpstreamValues(ex *Exchange) {
	header := &ex.Request.HTTP.Header
	if consumer := c.Consumer; consumer != nil {
		setOrRemove(header, "X-Consumer-Id", consumer.ID)
		setOrRemove(header, "X-Consumer-Username", consumer.Username)
		setOrRemove(header, "X-Consumer-Custom-Id", consumer.CustomID)
		if c.Credential == "" {
			header.Set("X-Anonymous-Consumer", "true")
		}
	}
	if c.Credential != "" {
		header.Set("X-Credential-Identifier", c.Credential)
	}
	for _, set := range c.upstreamHeaders {
		setOrRemove(header, set.Name, set.Value)
	}
	ex.Request.Query = AppendQueryExcept(ex.Request.Query, c.upstreamQuery, nil)
	ex.Secrets = append(ex.Secrets, c.upstreamSecrets...)
}

func (c *Call) clearUpstreamValues() {
	c.upstreamHeaders, c.upstreamQuery, c.upstreamSecrets = emptied(c.upstreamHeaders), nil, emptied(c.upstreamSecrets)
	c.missingClaim = ""
}

func setOrRemove(header *fasthttp.RequestHeader, name, value string) {
	if value == "" {
		header.Del(name)
	} else {
		header.Set(name, value)
	}
}
