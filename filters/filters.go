// Package filters holds the Wasm module with the built-in filters, whose sources
// are in the packages below it. They are written on the guest SDK like anyone's.
// The module is committed so that `go install` works; `go generate` rebuilds it.
// Nothing here imports the host.
package filters

//go:generate go run ./internal/generate

import (
	_ "embed"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// Packed is the module, compressed.
//
//go:embed builtin.wasm.zst
var Packed []byte

// Names are the filters that a configuration can name. The module also has jq,
// which only the jq plugin knows how to feed.
var Names = []string{"redact", "xml-to-json", "csv-to-json", "table"}

// Unpack returns the module.
func Unpack() ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(Packed, nil)
}

// Config returns the configuration that makes the module the named filter, with
// the JSON in config, if any, as that filter's own.
func Config(name string, config []byte) []byte {
	if len(config) == 0 {
		config = []byte("null")
	}
	return fmt.Appendf(nil, `{"filter":%q,"config":%s}`, name, config)
}
