package secret_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/host/internal/secret"
)

func TestEchoesAreMasked(t *testing.T) {
	for _, c := range []struct {
		name, value string
		vault       bool
		echo, want  string
	}{
		{"appid", "abcd1234", false, "?appid=abcd1234&x", "?appid=REDACTED&x"},
		{"appid", "abc1234", false, "abc1234", "abc1234"},
		{"units", "imperial", false, "imperial", "imperial"},
		{"author", "torvalds", false, "torvalds", "torvalds"},
		{"keywords", "kubernetes", false, "kubernetes", "kubernetes"},
		{"X-Author-Token", "abcd1234", false, "abcd1234", "REDACTED"},
		{"key", "a+b/c=d&'ef", false, "a+b/c=d&amp;&#39;ef a+b/c=d&amp;&#x27;ef a%252Bb%252Fc%253Dd%2526%2527ef", "REDACTED REDACTED REDACTED"},
		{"password", "correcthorse batterystaple", false, "correcthorse batterystaple?", "REDACTED?"},
		{"tenant", "imperial", true, "imperial", "REDACTED"},
		{"key", "a+b/c=d e&f", false, "a%2Bb%2Fc%3Dd+e%26f a%2bb%2fc%3dd%20e%26f", "REDACTED REDACTED"},
		{"key", "a/b<c\"defg", false, `a\/b<c\"defg a/b\u003cc\"defg`, "REDACTED REDACTED"},
		{"Authorization", "Bearer tok_123456", false, "bad token tok_123456", "bad token REDACTED"},
		{"Authorization", "Basic dXNlcjpodW50ZXIyMjI=", false, "dXNlcjpodW50ZXIyMjI= user hunter222", "REDACTED user REDACTED"},
		{"Cookie", "theme=midnight; session=s3cr3t-value", false, "midnight s3cr3t-value", "midnight REDACTED"},
	} {
		set := secret.Of(c.name, c.value, c.vault)
		if got := set.HideString(c.echo); got != c.want {
			t.Errorf("%s=%s: got %q, want %q", c.name, c.value, got, c.want)
		}
		got, err := io.ReadAll(set.HideStream(io.NopCloser(iotest.OneByteReader(strings.NewReader(c.echo)))))
		if err != nil || string(got) != c.want {
			t.Errorf("%s=%s, byte by byte: got %q, %v; want %q", c.name, c.value, got, err, c.want)
		}
	}
}

func TestStreamHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	body, upstream := io.Pipe()
	defer upstream.Close()
	go func() { _, _ = io.WriteString(upstream, "data: 1\n\nsecr") }()
	buffer := make([]byte, 100)
	n, err := secret.New("secret-value").HideStream(body).Read(buffer)
	if err != nil || string(buffer[:n]) != "data: 1\n\n" {
		t.Errorf("got %q, %v", buffer[:n], err)
	}
}

func FuzzStreamHidesAsMuchAsAWholeBody(f *testing.F) {
	f.Add("Bearer tok_123456", "bad token tok_123456, not tok_12345")
	f.Add("a=a/b<c\"defg; b=aaaaaaaab", `a\/b<c\"defg aaaaaaaaab`)
	f.Fuzz(func(t *testing.T, value, echo string) {
		set := secret.Of("key", value, false)
		got, err := io.ReadAll(set.HideStream(io.NopCloser(iotest.OneByteReader(strings.NewReader(echo)))))
		if err != nil || set.In(got) && !set.In(set.Hide([]byte(echo))) || !set.In([]byte(echo)) && string(got) != echo {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestEchoInALongReplyIsMasked(t *testing.T) {
	const key = "0123456789abcdef0123"
	set, filler := secret.New(key), strings.Repeat(key[1:], 2000)
	if set.In([]byte(filler)) {
		t.Error("a part of the key was taken for it")
	}
	for _, text := range [][2]string{{"", filler}, {filler, filler}, {filler, ""}} {
		if got := set.HideString(text[0] + key + text[1]); got != text[0]+secret.Mask+text[1] {
			t.Errorf("not masked after %d bytes", len(text[0]))
		}
	}
}
