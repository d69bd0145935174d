package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
)

// spelling is one way in which an upstream may echo a secret. It matches in either case.
type spelling struct {
	text []byte
	mask string
}

// spellingsOf returns each spelling of a value once, the longest first.
func spellingsOf(value string) []spelling {
	var all []spelling
	add := func(mask string, texts ...string) {
		for _, text := range texts {
			if lower := lowered(text); !slices.ContainsFunc(all, func(s spelling) bool { return string(s.text) == string(lower) }) {
				all = append(all, spelling{lower, mask})
			}
		}
	}
	for _, part := range parts(value) {
		if len(part) < MinLength {
			continue
		}
		// A form writes a space as +, and some servers read any + as a space.
		add(Mask, part, strings.ReplaceAll(part, " ", "+"), strings.ReplaceAll(part, "+", " "), strings.ToLower(part), strings.ToUpper(part))
		add(Mask, slices.Concat(inJSON(part), inURL(part), inHTML(part))...)
		for _, encoded := range inBase64(part) {
			// The filler keeps the base64 around the mask decodable.
			add(Mask+"xxx"[:len(encoded)%4], encoded, toURLAlphabet.Replace(encoded), url.QueryEscape(encoded), strings.ReplaceAll(encoded, "/", `\/`))
		}
	}
	slices.SortStableFunc(all, func(a, b spelling) int { return len(b.text) - len(a.text) })
	return all
}

var (
	toURLAlphabet = strings.NewReplacer("+", "-", "/", "_")
	escapeQuotes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func inJSON(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	strict, plain := string(quoted[1:len(quoted)-1]), escapeQuotes.Replace(value)
	return []string{
		strict, plain, strings.ReplaceAll(plain, "/", `\/`), strings.ReplaceAll(plain, "+", `\u002B`), strings.ReplaceAll(plain, "=", `\u003d`),
		escapeQuotes.Replace(plain), // in JSON within JSON, as in the text of an MCP result
	}
}

func inURL(value string) []string {
	form := url.QueryEscape(value)
	return []string{
		form, strings.ReplaceAll(form, "+", "%20"), strings.ReplaceAll(form, "%2F", "/"), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath(),
		url.QueryEscape(form), // in a link within a link, as in ?next=
	}
}

// inHTML is for error pages, which quote the request.
func inHTML(value string) []string {
	escaped := html.EscapeString(value)
	return []string{
		escaped, strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;").Replace(escaped),
		strings.ReplaceAll(escaped, "/", "&#x2F;"), strings.ReplaceAll(escaped, "+", "&#43;"),
	}
}

// inBase64 returns the value encoded by itself, and inside a longer text such as
// a paging cursor. There it may start at any of the three bytes of a group, and
// the characters at its ends depend on its neighbours.
func inBase64(value string) []string {
	found := []string{base64.StdEncoding.EncodeToString([]byte(value)), base64.RawStdEncoding.EncodeToString([]byte(value))}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
		found = append(found, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	return found
}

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
		if name, text, ok := strings.Cut(pair, "="); ok && (IsSecret(name, text) || strings.Contains(strings.ToLower(name), "sess")) {
			found = append(found, strings.Trim(text, `"`))
		}
	}
	return found
}
