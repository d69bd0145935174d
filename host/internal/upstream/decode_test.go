package upstream_test

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/host/internal/upstream"
)

// compressors are named by their Content-Encoding, with a remark after a space.
var compressors = map[string]func(io.Writer) io.WriteCloser{
	"GZIP":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	"deflate bare": func(w io.Writer) io.WriteCloser {
		compressor, _ := flate.NewWriter(w, flate.BestSpeed)
		return compressor
	},
	"zstd": func(w io.Writer) io.WriteCloser {
		compressor, _ := zstd.NewWriter(w, zstd.WithWindowSize(1<<20))
		return compressor
	},
}

func compress(name, content string) string {
	var out strings.Builder
	w := compressors[name](&out)
	_, _ = io.WriteString(w, content)
	w.Close()
	return out.String()
}

func serveEncoded(t *testing.T, name, content string) *server {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Asked-For", r.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", strings.Fields(name)[0])
		if r.URL.Path == "/chunked" {
			w.(http.Flusher).Flush()
		}
		fmt.Fprint(w, content)
	})
}

func TestDecoding(t *testing.T) {
	content := strings.Repeat("observation ", 10000)
	for name := range compressors {
		t.Run(name, func(t *testing.T) {
			encoded := compress(name, content)
			s := serveEncoded(t, name, encoded)
			c := s.client(t, upstream.Origin{})
			opts := upstream.Options{Decode: true, MaxBody: len(content)}
			for _, path := range []string{"/", "/chunked"} {
				req := request("GET", path, "")
				req.Header.Set("Accept-Encoding", "br")
				header := &wantBody(t, c, req, opts, content).Header
				if len(header.ContentEncoding()) > 0 || header.ContentLength() != len(content) || string(header.Peek("Asked-For")) != "gzip, deflate, zstd" {
					t.Errorf("header is %q", header)
				}
			}
			if streamed, err := io.ReadAll(open(t, c, opts)); err != nil || string(streamed) != content {
				t.Errorf("streamed %d bytes, %v", len(streamed), err)
			}
			if resp := wantBody(t, c, get(), upstream.Options{}, encoded); len(resp.Header.ContentEncoding()) == 0 {
				t.Error("an encoded body lost its Content-Encoding")
			}
			wantCount(t, "connections", &s.conns, 1)

			opts.MaxBody--
			_, err := try(t, c, get(), opts)
			wantFailure(t, err, upstream.TooLarge, true)

			_, err = try(t, serveEncoded(t, name, encoded[:len(encoded)/2]).client(t, upstream.Origin{}), get(), opts)
			wantFailure(t, err, upstream.BadReply, true)

			wantBody(t, serveEncoded(t, name, "").client(t, upstream.Origin{}), request("GET", "/chunked", ""), opts, "")
		})
	}
}

func TestCompressionBombs(t *testing.T) {
	for _, name := range []string{"GZIP", "zstd"} { // both may be concatenated
		gigabyte := strings.Repeat(compress(name, strings.Repeat("\x00", 1<<20)), 1024)
		c := serveEncoded(t, name, gigabyte).client(t, upstream.Origin{})
		allocated := allocatedBy(func() {
			_, err := try(t, c, get(), upstream.Options{Decode: true, MaxBody: 2 << 20})
			wantFailure(t, err, upstream.TooLarge, true)
		})
		if allocated > 40<<20 {
			t.Errorf("%s: allocated %d bytes", name, allocated)
		}
	}
}

func TestUndecodableReplies(t *testing.T) {
	const gigabyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"
	for name, content := range map[string]string{"br": "anything", "gzip": "not what it claims to be", "zstd": gigabyteWindow} {
		_, err := try(t, serveEncoded(t, name, content).client(t, upstream.Origin{}), get(), upstream.Options{Decode: true})
		wantFailure(t, err, upstream.BadReply, true)
	}
}
