package config

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice/sluice/host/internal/secret"
)

// SecretsIn returns what to mask where an upstream echoes a named value: all of
// it, if it is a credential, and any credential from the environment within it.
func (c *Config) SecretsIn(name string, text Text) secret.Set {
	set := secret.Of(name, text.Value, text.Vault)
	for credential := range c.secrets.credentials {
		if strings.Contains(text.Value, credential) && !set.In([]byte(credential)) {
			set = append(set, secret.New(credential)...)
		}
	}
	return set
}

// minPathToken is the length from which a segment with a digit is taken for a token.
const minPathToken = 16

// findPathSecrets is for APIs that take their key in the path, as bots and webhooks do.
func (c *Config) findPathSecrets(s *Service, decodedPath string) {
	if c.secrets.credentials[s.url.Value] || c.secrets.credentials[s.Path] {
		// The rest of a secret address, such as /api/v1/users, is ordinary text in replies.
		for segment := range strings.SplitSeq(s.Path, "/") {
			if len(segment) >= minPathToken && strings.ContainsAny(segment, "0123456789") {
				s.Secrets = append(s.Secrets, secret.New(segment)...)
			}
		}
	} else {
		s.Secrets = c.SecretsIn("", Text{Value: decodedPath})
	}
	s.concealedPath = s.Secrets.HideString(s.Path)
}

// ConcealPath masks the secrets in a path that starts with the service's own. The service may be nil.
func (s *Service) ConcealPath(path []byte) []byte {
	if s == nil || s.Secrets == nil {
		return path
	}
	return replaceBase(path, s.Path, s.concealedPath)
}

// RevealPath undoes ConcealPath, unless the start of the path has been changed since.
func (s *Service) RevealPath(path []byte) []byte { return replaceBase(path, s.concealedPath, s.Path) }

func replaceBase(path []byte, from, to string) []byte {
	from, to = strings.TrimSuffix(from, "/"), strings.TrimSuffix(to, "/")
	if !bytes.HasPrefix(path, []byte(from)) {
		return path
	}
	return slices.Replace(path, 0, len(from), []byte(to)...)
}
