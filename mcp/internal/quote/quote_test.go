package quote

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func check(t *testing.T, text string) {
	t.Helper()
	want, _ := jsontext.AppendQuote([]byte("before"), text)
	if got := Append([]byte("before"), text); !bytes.Equal(got, want) || !bytes.Equal(Append([]byte("before"), []byte(text)), want) {
		t.Fatalf("%q gave %s, want %s", text, got, want)
	}
}

func TestQuotesAsTheLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	common := []string{`"`, `\`, "\n", "\t", "\r", "\b", "\f", "a", "word ", "é", "日本", "\u2028", "<", "\x7f"}
	for size := range 600 {
		for _, rare := range []string{"", "\x00", "\x1f", "\xff", "\xe6\x97"} {
			parts := make([]string, size+1)
			for i := range parts {
				parts[i] = common[random.IntN(len(common))]
			}
			parts[random.IntN(len(parts))] = rare
			check(t, strings.Join(parts, ""))
		}
		check(t, strings.Repeat(`"`, size))
	}
}

func FuzzQuotesAsTheLibraryDoes(f *testing.F) {
	f.Add(strings.Repeat(`{"a":"é\n"}`, 20))
	f.Fuzz(check)
}

func BenchmarkList(b *testing.B) {
	text, dst := strings.Repeat(`{"id":1234,"title":"Fix the café's login page","state":"open","labels":["bug","ui"]},`, 1200), []byte(nil)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		dst = Append(dst[:0], text)
	}
}
