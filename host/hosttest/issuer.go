package hosttest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Claims are a token's.
type Claims = map[string]any

// Issuer is a mock identity provider, with /keys, /introspect and /token.
type Issuer struct {
	*API

	mu      sync.Mutex
	key     jose.JSONWebKey
	answers map[string]http.HandlerFunc
	opaque  map[string]Claims
}

// NewIssuer starts an identity provider.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{answers: map[string]http.HandlerFunc{}, opaque: map[string]Claims{}}
	i.Rotate()
	i.API = NewAPI(t, i.ServeHTTP)
	return i
}

// Rotate replaces the signing key.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Algorithm: string(jose.ES256)}
}

// Answer overrides a path, or with nil restores it.
func (i *Issuer) Answer(path string, handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.answers[path] = handler
}

// Claims returns those of a good token for the audience "api", with changes; nil removes a claim.
func (i *Issuer) Claims(changes Claims) Claims {
	claims := Claims{"iss": i.URL, "sub": "ann", "aud": "api", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// Sign returns a JWT of the payload, signed with a key for an algorithm.
func Sign(algorithm jose.SignatureAlgorithm, key any, payload []byte) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(must(signer.Sign(payload)).CompactSerialize())
}

// Bearer returns the header with a JWT of Claims.
func (i *Issuer) Bearer(changes Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return "Authorization: Bearer " + Sign(jose.ES256, i.key, must(json.Marshal(i.Claims(changes))))
}

// Opaque returns the header with a token that /introspect knows to have Claims.
func (i *Issuer) Opaque(changes Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	token, claims := rand.Text(), i.Claims(changes)
	claims["active"], i.opaque[token] = true, claims
	return "Authorization: Bearer " + token
}

// Forms returns the form of each request for a path so far.
func (i *Issuer) Forms(path string) (forms []url.Values) {
	for _, seen := range i.Requests() {
		if seen.URI == path {
			forms = append(forms, must(url.ParseQuery(seen.Body)))
		}
	}
	return forms
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	override, key, claims := i.answers[r.URL.Path], i.key, i.opaque[r.FormValue("token")]
	i.mu.Unlock()
	var reply any
	switch path := r.URL.Path; {
	case override != nil:
		override(w, r)
		return
	case strings.HasSuffix(path, "/openid-configuration"):
		reply = Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys", "introspection_endpoint": i.URL + "/introspect"}
	case path == "/keys":
		reply = Claims{"keys": []any{Claims{"kty": "future"}, key.Public()}}
	case path == "/introspect" && claims == nil:
		reply = Claims{"active": false}
	case path == "/introspect":
		reply = claims
	case path == "/token":
		reply = Claims{"access_token": "issued-" + rand.Text(), "token_type": "Bearer", "expires_in": 3600}
	default:
		http.NotFound(w, r)
		return
	}
	JSON(string(must(json.Marshal(reply))))(w, r)
}
