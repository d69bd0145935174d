package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/host/internal/secret"
)

// hide masks a text whole and as a stream of single bytes, which must agree.
func hide(t *testing.T, set secret.Set, text string) string {
	t.Helper()
	whole := set.HideString(text)
	streamed, err := io.ReadAll(set.HideStream(io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))))
	if err != nil || string(streamed) != whole {
		t.Errorf("%q gives %q whole, but %q, %v as a stream", text, whole, streamed, err)
	}
	return whole
}

func TestANumberStaysANumber(t *testing.T) {
	set := secret.Of("appid", "12345678", false)
	for text, want := range map[string]string{
		`{"appid":12345678,"text":"12345678","url":"/?appid=12345678"}`: `{"appid":11111111,"text":"REDACTED","url":"/?appid=REDACTED"}`,
		"[\n 12345678, -0.912345678e2]":                                 "[\n 11111111, -0.911111111e2]",
		`{"text":"{\"appid\": 12345678,\"ids\":[\n  12345678]}"}`:       `{"text":"{\"appid\": 11111111,\"ids\":[\n  11111111]}"}`,
		"data: 12345678\n\n":                                            "data: 11111111\n\n",
		"bad appid: 12345678":                                           "bad appid: REDACTED",
	} {
		if got := hide(t, set, text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := hide(t, secret.New("11111111"), "[11111111]"); got != "[22222222]" {
		t.Errorf("a secret that looks like the mask gives %s", got)
	}
}

func TestMaskingKeepsJSONValid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int) string {
		alphabet := []rune("ntu019ae\"\\/\n<é,: ")
		runes := make([]rune, length)
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 400 {
		value := text(8 + random.IntN(4))
		inner, _ := json.Marshal(map[string]any{"a": value, "n": []any{random.Int64(), random.Float64() / 1e9}})
		document, _ := json.Marshal([]any{text(3) + value + text(3), json.RawMessage(inner), string(inner)})
		// The second secret is whatever happens to stand in the document, across its tokens too.
		start := random.IntN(len(document) - 12)
		for _, key := range []string{value, strings.ToValidUTF8(string(document[start:start+8+random.IntN(5)]), "")} {
			if got := hide(t, secret.New(key), string(document)); !json.Valid([]byte(got)) || len(key) >= secret.MinLength && got == string(document) && key == value {
				t.Fatalf("masking %q in\n%s gives\n%s", key, document, got)
			}
		}
	}
}

func TestEchoInBase64IsMaskedAndStillDecodes(t *testing.T) {
	for _, key := range []string{"hunter22", "k?y>with~signs?", "9f8b2c71d04e5a63b7c8e1f2a3b4c5d6"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
			for _, around := range [][2]string{{"", ""}, {"", ":"}, {"u:", ""}, {"key=", "&page=2"}, {"api:k=", "&"}} {
				got := hide(t, secret.New(key), encoding.EncodeToString([]byte(around[0]+key+around[1])))
				decoded, err := encoding.DecodeString(got)
				if err != nil || !strings.Contains(got, secret.Mask) || strings.Contains(string(decoded), key[2:6]) {
					t.Errorf("%s within %q gives %s, which decodes to %q, %v", key, around, got, decoded, err)
				}
			}
		}
	}
}
