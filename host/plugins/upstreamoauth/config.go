package upstreamoauth

import (
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugins/internal/idp"
	"github.com/sluice/sluice/mcp/document"
)

// Config is the plugin's configuration.
type Config struct {
	OAuth    GrantConfig    `json:"oauth" check:"required"`
	Client   ClientConfig   `json:"client"`
	Cache    CacheConfig    `json:"cache"`
	Behavior BehaviorConfig `json:"behavior"`
}

// GrantConfig is the token request.
type GrantConfig struct {
	TokenEndpoint string            `json:"token_endpoint" check:"required"`
	GrantType     string            `json:"grant_type" default:"client_credentials" check:"enum=client_credentials|password"`
	ClientID      string            `json:"client_id"`
	ClientSecret  string            `json:"client_secret" check:"secret"`
	Username      string            `json:"username"`
	Password      string            `json:"password" check:"secret"`
	Scopes        []string          `json:"scopes" default:"openid"`
	Audience      []string          `json:"audience"`
	Headers       map[string]string `json:"token_headers" check:"secret"`
	PostArgs      map[string]string `json:"token_post_args" check:"secret"`
	Pos           document.Pos
}

// ClientConfig says how the identity provider is reached.
type ClientConfig struct {
	AuthMethod string `json:"auth_method" default:"client_secret_post" check:"enum=client_secret_post|client_secret_basic|client_secret_jwt|none"`
	Algorithm  string `json:"client_secret_jwt_alg" default:"HS512" check:"enum=HS256|HS512"`
	idp.Connection
	KeepAlive config.Ignored `json:"keep_alive"`
}

// CacheConfig says how long a token is used. Each replica holds its own.
type CacheConfig struct {
	DefaultTTL    float64        `json:"default_ttl" default:"3600" check:"min=0,max=31536000" doc:"Seconds, for a token that comes without expires_in."`
	EagerlyExpire int            `json:"eagerly_expire" default:"5" check:"min=0,max=31536000" doc:"Seconds before its end at which a token is replaced."`
	Store         config.Ignored `json:"strategy|memory|redis"`
}

// BehaviorConfig says how the token is sent, and what a caller gets when there is none.
type BehaviorConfig struct {
	Header           string `json:"upstream_access_token_header_name" default:"Authorization"`
	PurgeOn          []int  `json:"purge_token_on_upstream_status_codes" default:"401" check:"min=100,max=599"`
	ErrorStatus      int    `json:"idp_error_response_status_code" default:"502" check:"min=500,max=599"`
	ErrorMessage     string `json:"idp_error_response_message" default:"Failed to authenticate request to upstream"`
	ErrorContentType string `json:"idp_error_response_content_type" default:"application/json; charset=utf-8"`
	ErrorTemplate    string `json:"idp_error_response_body_template" default:"{ \"code\": \"{{status}}\", \"message\": \"{{message}}\" }"`
	Pos              document.Pos
}
