package plugin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

// CallerClaims returns the claims of the token that the caller brought, or nil.
func (id *Identity) CallerClaims() []byte {
	if id.InboundClaims != nil {
		return id.InboundClaims
	}
	return id.Claims
}

// AppendClaimValues appends the groups, roles or scopes in the claim at a gjson
// path. One string is one name, except for OAuth's scopes, which have spaces
// between them. The error says why the values are unknown, which is not the
// same as none: a deny list must then refuse the caller.
func (id *Identity) AppendClaimValues(dst []string, path string) ([]string, error) {
	if id.Claims == nil {
		return dst, errors.New("the caller has no access token")
	}
	token := "the token"
	if id.InboundClaims != nil {
		token = "the exchanged token"
	}
	claim := gjson.GetBytes(id.Claims, path)
	if claim.Type == gjson.Null {
		name := strings.ReplaceAll(path, `\`, "")
		// Entra says so in one of these two ways when a user is in too many groups.
		if gjson.GetBytes(id.Claims, "_claim_names."+path).Exists() || path == "groups" && gjson.GetBytes(id.Claims, "hasgroups").Bool() {
			return dst, fmt.Errorf("the identity provider left the claim %s out of %s, as it does for a user with too many groups", name, token)
		}
		return dst, fmt.Errorf("%s has no claim %s", token, name)
	}
	var err error
	for _, value := range claim.Array() {
		switch {
		case value.Type == gjson.JSON:
			err = fmt.Errorf("the claim %s of %s is not a list of names", strings.ReplaceAll(path, `\`, ""), token)
		case path == "scope" || path == "scp":
			dst = append(dst, strings.Fields(value.Str)...)
		default:
			dst = append(dst, value.String())
		}
	}
	return dst, err
}

// MissClaim records that upstreams go without a header that should tell them
// who calls, because the caller has no such claim.
func (c *Call) MissClaim(name string) { c.missingClaim = name }

// checkMissingClaim refuses a request that has a credential of the gateway's
// and lacks a claim's header. The upstream would run it with all the rights of
// that credential, where the header was to narrow them to the caller's.
func (c *Call) checkMissingClaim(ex *Exchange) error {
	if c.missingClaim == "" {
		return nil
	}
	// The upstreamSecrets are the caller's own. All others are shared.
	if len(ex.Secrets) == len(c.upstreamSecrets) && !ex.Route.Service.PresentsCertificate() {
		return nil
	}
	return Refuse(fasthttp.StatusForbidden, "the upstream is told who calls by the claim %s, and you have no token with that claim", c.missingClaim)
}
