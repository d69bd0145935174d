package upstream

import (
	"bufio"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	acceptedEncodings = "gzip, deflate, zstd"
	maxZstdWindow     = 8 << 20 // RFC 9659
)

// decoder decompresses one body after another.
type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

// encoding keeps the idle decoders of one content encoding.
type encoding = sync.Pool

var (
	gzipEncoding = &encoding{New: func() any { return new(gzip.Reader) }}
	encodings    = map[string]*encoding{
		"gzip":    gzipEncoding,
		"x-gzip":  gzipEncoding,
		"deflate": {New: func() any { return new(deflateDecoder) }},
		"zstd":    {New: newZstdDecoder},
	}
)

// newZstdDecoder starts no goroutine, so the decoder need not be closed.
func newZstdDecoder() any {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow)) // the options are valid
	return d
}

// deflateDecoder reads both things that servers call deflate: zlib, as the
// standard says, and the bare stream.
type deflateDecoder struct{ io.Reader }

func (d *deflateDecoder) Reset(r io.Reader) error {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(2)
	if err != nil {
		return err
	}
	if magic[0]&0x0f == 8 && (int(magic[0])<<8|int(magic[1]))%31 == 0 {
		d.Reader, err = zlib.NewReader(buffered)
	} else {
		d.Reader = flate.NewReader(buffered)
	}
	return err
}

func (b *body) readDecoded(p []byte) (int, error) {
	if b.decoder == nil {
		b.decoder = b.encoding.Get().(decoder)
		if err := b.decoder.Reset(&b.framing); err != nil {
			return 0, err
		}
	}
	n, err := b.decoder.Read(p)
	if errors.Is(err, io.EOF) && !b.ended {
		// Deflate stops at its own end, which the framing's should follow.
		_, _ = io.CopyN(io.Discard, &b.framing, 1)
	}
	return n, err
}

func (b *body) dropDecoder() {
	if b.decoder != nil {
		b.encoding.Put(b.decoder)
		b.decoder = nil
	}
}
