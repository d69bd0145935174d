// Package secret knows which values are credentials, and takes them out of
// text. It imports nothing of the project.
package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
	"unsafe"
)

const (
	// Mask stands where a secret was.
	Mask = "REDACTED"
	// MinLength keeps short values, which occur in ordinary text, from altering results.
	MinLength = 8
)

var credentialWords = []string{"key", "token", "secret", "auth", "password", "passwd", "appid", "app_id", "app-id", "cookie", "signature", "credential", "mcp-session-id"}

// lookalikes hold one of those words by chance. Masking a search's keyword or author would falsify its results.
var lookalikes = []string{"keyword", "keyspace", "keyboard", "author", "tokenizer"}

// IsCredentialName reports whether a header, parameter or field is named like a credential.
func IsCredentialName(name string) bool {
	if name = strings.ToLower(name); !hasCredentialWord(name) {
		return false
	}
	for _, word := range lookalikes {
		if strings.Contains(name, word) && !strings.Contains(name, "authoriz") && !strings.Contains(name, "authoris") {
			name = strings.ReplaceAll(name, word, "_")
		}
	}
	return hasCredentialWord(name)
}

func hasCredentialWord(name string) bool {
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
}

// Set holds secrets in each spelling in which an upstream may echo them.
// Sets are joined with append. A credential that is not masked is in the set
// too, with an empty spelling, so that a set tells whether there is any.
type Set [][]byte

// Masks reports whether the set has anything to mask.
func (s Set) Masks() bool {
	return slices.ContainsFunc(s, func(spelling []byte) bool { return len(spelling) > 0 })
}

// Suspect returns the set for a value that is not known to be secret. It masks
// nothing, and is empty unless the value is random enough to be a credential.
func Suspect(value string) Set {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" /;,", r) }) {
		if IsToken(word) {
			return Set{nil}
		}
	}
	return nil
}

// IsToken reports whether a word is long and has a digit, as generated credentials do.
func IsToken(word string) bool {
	const minLength = 16
	return len(word) >= minLength && strings.ContainsAny(word, "0123456789")
}

// Of returns the secret in a named value: none, unless the value comes from a
// vault or the name is a credential's.
func Of(name, value string, fromVault bool) Set {
	if !fromVault && !IsCredentialName(name) {
		return Suspect(value)
	}
	return New(value)
}

// New returns the set of one value that is known to be secret.
func New(value string) Set {
	var spellings []string
	for _, part := range parts(value) {
		if len(part) < MinLength {
			continue
		}
		spellings = slices.Concat(spellings, []string{part}, inJSON(part), inURL(part), inHTML(part))
	}
	// Longest first, so that a part never breaks up the whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	if len(spellings) == 0 && value != "" {
		return Set{nil}
	}
	var set Set
	for _, spelling := range slices.Compact(spellings) {
		set = append(set, []byte(spelling))
	}
	return set
}

func inJSON(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	strict, plain := string(quoted[1:len(quoted)-1]), strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	return []string{strict, plain, strings.ReplaceAll(plain, "/", `\/`), strings.ReplaceAll(plain, "+", `\u002B`), strings.ReplaceAll(plain, "=", `\u003d`)}
}

func inURL(value string) []string {
	form := url.QueryEscape(value)
	spellings := []string{form, strings.ReplaceAll(form, "+", "%20"), strings.ReplaceAll(form, "%2F", "/"), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath()}
	for _, spelling := range spellings {
		lower := []byte(spelling)
		for i := range lower {
			if lower[i] == '%' {
				copy(lower[i:], strings.ToLower(spelling[i:i+3]))
			}
		}
		spellings = append(spellings, string(lower))
	}
	return append(spellings, url.QueryEscape(form)) // in a link within a link, as in ?next=
}

// inHTML is for error pages, which quote the request.
func inHTML(value string) []string {
	escaped := html.EscapeString(value)
	return []string{
		escaped, strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;").Replace(escaped),
		strings.ReplaceAll(escaped, "/", "&#x2F;"), strings.ReplaceAll(escaped, "+", "&#43;"),
	}
}

// InUTF16 returns the set for a text in UTF-16 that is not to be converted.
func (s Set) InUTF16() Set {
	wide := make(Set, len(s))
	for i, spelling := range s {
		wide[i] = widen(spelling)
	}
	return wide
}

// widen puts a zero between the bytes of ASCII text, which fits both byte orders.
func widen(text []byte) []byte { return bytes.Join(bytes.Split(text, nil), []byte{0}) }

// parts returns a value and the pieces of it that an upstream may echo alone:
// the token of "Bearer token", the password in Basic, a cookie's value.
func parts(value string) []string {
	found := []string{value}
	if scheme, token, ok := strings.Cut(value, " "); ok && !strings.ContainsAny(scheme, "=;") && !strings.Contains(token, " ") {
		// Another first word may be half of a passphrase.
		if len(token) >= MinLength && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			found = nil
		}
		found = append(found, token)
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			found = append(found, cmp.Or(password, user))
		}
	}
	for pair := range strings.SplitSeq(value, ";") {
		if name, text, ok := strings.Cut(pair, "="); ok && (IsCredentialName(name) || strings.Contains(strings.ToLower(name), "sess")) {
			found = append(found, strings.Trim(text, `"`))
		}
	}
	return found
}

// In reports whether text holds one of the secrets.
func (s Set) In(text []byte) bool {
	return slices.ContainsFunc(s, func(spelling []byte) bool { return contains(text, spelling) })
}

// contains is bytes.Contains, which looks at every byte when the first of the
// spelling is a common one. A Replacer skips ahead by up to the spelling's length.
func contains(text, spelling []byte) bool {
	const longText, longSpelling = 16 << 10, 16
	if len(text) < longText || len(spelling) < longSpelling {
		return len(spelling) > 0 && bytes.Contains(text, spelling)
	}
	return len(strings.NewReplacer(string(spelling), "").Replace(unsafe.String(&text[0], len(text)))) != len(text)
}

// Hide returns text with every secret masked; text itself if it holds none.
func (s Set) Hide(text []byte) []byte {
	for _, spelling := range s {
		if !contains(text, spelling) {
			continue
		}
		mask := []byte(Mask)
		if bytes.IndexByte(spelling, 0) >= 0 {
			mask = widen(mask)
		}
		text = bytes.ReplaceAll(text, spelling, mask)
	}
	return text
}

// HideString is Hide for a string.
func (s Set) HideString(text string) string { return string(s.Hide([]byte(text))) }
