package secret_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/host/internal/secret"
)

// BenchmarkCleanReply times the usual case: a reply that echoes nothing.
func BenchmarkCleanReply(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows []byte
	for len(rows) < 5<<20 {
		rows = fmt.Appendf(rows, `{"id":%d,"sha":"%x","title":"Fix the parser's state","url":"https://api.example.com/items/%d"},`, random.Int32(), random.Uint64(), random.IntN(9999))
	}
	for _, key := range []string{"48213907", "9f8b2c71d04e5a63b7c8e1f2a3b4c5d6", "sk_live_Zq81LmXw0PbT7vKd+Rj3/uYhN5cE2aGs9oFi4tWx"} {
		set := secret.New(key)
		for _, size := range []int{500, 10 << 10, 5 << 20} {
			b.Run(fmt.Sprintf("whole/key=%d/reply=%d", len(key), size), func(b *testing.B) {
				for b.Loop() {
					set.In(rows[:size])
				}
			})
		}
		b.Run(fmt.Sprintf("stream/key=%d", len(key)), func(b *testing.B) {
			for b.Loop() {
				_, _ = io.Copy(io.Discard, append(set, set.InUTF16()...).HideStream(io.NopCloser(bytes.NewReader(rows))))
			}
		})
	}
}
