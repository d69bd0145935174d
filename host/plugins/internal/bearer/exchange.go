package bearer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/idp"
)

// earlyExpiry keeps a token from running out on its way to the upstream.
const earlyExpiry = 5 * time.Second

// Exchange trades a caller's token for one that is meant for the upstream (RFC 8693).
type Exchange struct {
	Client   *idp.Client
	Endpoint string
	// Form is the request without the caller's part.
	Form url.Values
	// ActorHeader, if set, is where the caller brings an actor token of ActorType.
	ActorHeader, ActorType string
	Cache                  bool
	// Lifetime is that of a token that comes without one.
	Lifetime time.Duration

	tokens *cache[*exchanged]
}

type exchanged struct {
	header  string
	secrets secret.Set
}

func (e *Exchange) prepare(setup *plugin.Setup) {
	e.tokens = sharedCache[*exchanged](setup)
	if e.ActorHeader != "" {
		setup.Private.Add(e.ActorHeader)
	}
}

// send is for a token that has just been found good, so no trade outlives its subject.
func (e *Exchange) send(call *plugin.Call, key cacheKey, token []byte) error {
	var actor []byte
	if e.ActorHeader != "" {
		if actor = call.HTTP.Request.Header.Peek(e.ActorHeader); len(actor) == 0 {
			return &denial{fasthttp.StatusBadRequest, "invalid_request", "the request lacks the header " + e.ActorHeader}
		}
		key.hash = sha256.Sum256(append(key.hash[:], actor...))
	}
	traded, found := e.tokens.get(key, call.Started)
	if !found {
		var err error
		if traded, err = e.tokens.fill(key, func() (*exchanged, time.Time, error) { return e.trade(string(token), string(actor)) }); err != nil {
			return err
		}
	}
	call.SendCredential(fasthttp.HeaderAuthorization, traded.header, traded.secrets)
	return nil
}

func (e *Exchange) trade(subject, actor string) (traded *exchanged, until time.Time, err error) {
	form := maps.Clone(e.Form)
	form.Set("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
	form.Set("subject_token", subject)
	if actor != "" {
		form.Set("actor_token", actor)
		form.Set("actor_token_type", e.ActorType)
	}
	token, lifetime, err := e.Client.Token(e.Endpoint, form, e.Lifetime)
	refused, ok := errors.AsType[*idp.Denial](err)
	if ok && refused.Code != "invalid_client" && (refused.Status == fasthttp.StatusBadRequest || refused.Status == fasthttp.StatusForbidden) {
		return nil, until, forbidden(fmt.Sprintf("the identity provider would not exchange the token: %.40s", refused.Code))
	} else if err != nil {
		return nil, until, fmt.Errorf("token exchange: %w", err)
	}
	if e.Cache {
		until = time.Now().Add(lifetime - earlyExpiry)
	}
	return &exchanged{"Bearer " + token, secret.New(token)}, until, nil
}
