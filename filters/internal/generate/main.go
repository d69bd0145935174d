// Command generate rebuilds the module of built-in filters. The same sources and
// version of Go give the same bytes.
package main

import (
	"context"
	"log"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/filters/internal/sources"
	guestsdk "github.com/sluice/sluice/guest-sdk"
)

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	wasm, err := guestsdk.Build(context.Background(), sources.Main)
	if err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	packed := encoder.EncodeAll(wasm, nil)
	record, err := sources.Describe(packed)
	if err != nil {
		return err
	}
	if err := os.WriteFile(sources.Module, packed, 0o644); err != nil {
		return err
	}
	return os.WriteFile(sources.Record, []byte(record), 0o644)
}
