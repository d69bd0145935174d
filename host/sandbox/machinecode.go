package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/tetratelabs/wazero"

	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

// compilingGCPercent applies while a module compiles. The compiler's buffers are
// many times the module's size, and by default the collector would let as much
// garbage again pile up beside them.
const compilingGCPercent = 10

// precompiled is all that it takes to make a Module without compiling.
type precompiled struct {
	// outline is the metered module without the code of its functions.
	outline []byte
	// code is wazero's machine code for the whole metered module. It can be read once.
	code io.Reader
}

// codeCache stands where wazero would keep machine code in files, which it
// trusts to be whole. Its methods are those of wazero's filecache.Cache.
type codeCache struct {
	// get answers wazero's question for the code, after it has validated the
	// module. With nil, or a nil reader, wazero compiles.
	get func(key digest) (io.Reader, error)
	// add is given what wazero has compiled.
	add func(code io.Reader)
}

func (c codeCache) Get(key digest) (io.ReadCloser, bool, error) {
	if c.get == nil {
		return nil, false, nil
	}
	code, err := c.get(key)
	return io.NopCloser(code), code != nil, err
}

func (c codeCache) Add(_ digest, code io.Reader) error {
	if c.add != nil {
		c.add(code)
	}
	return nil
}

// Delete fails, so that wazero does not go on to compile an outline.
func (codeCache) Delete(digest) error {
	return errors.New("the machine code is from another version of wazero")
}

// newModule gives the module a runtime of its own. It compiles on one thread,
// since each further one would take buffers of its own.
func newModule(metered []byte, code codeCache) (*Module, error) {
	ctx := context.Background()
	cache := wazero.NewCompilationCache()
	if code.get != nil || code.add != nil {
		setFileCache(cache, code)
	}
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))
	free := func(engine wazero.Runtime) {
		_ = engine.Close(ctx) // neither holds anything but memory
		_ = cache.Close(ctx)
	}
	compiled, err := engine.CompileModule(ctx, metered)
	if err == nil {
		err = provideImports(engine)
	}
	if err != nil {
		free(engine)
		return nil, err
	}
	dropBodies(compiled)
	module := &Module{runtime: engine, compiled: compiled}
	runtime.AddCleanup(module, free, engine)
	return module, nil
}

// compileMetered hands what it compiles to keep, unless that is nil.
func compileMetered(metered wasm.Module, keep func(precompiled)) (*Module, error) {
	var cache codeCache
	if keep != nil {
		outline := metered.Outline()
		joined := outline.Join() // now, since its sections would keep the whole source in memory
		cache.add = func(code io.Reader) { keep(precompiled{joined, code}) }
	}
	defer debug.SetGCPercent(debug.SetGCPercent(compilingGCPercent))
	module, err := newModule(metered.Join(), cache)
	if err != nil {
		return nil, fmt.Errorf("the module does not compile: %w", err)
	}
	return module, nil
}

func (p precompiled) load() (*Module, error) {
	return newModule(p.outline, codeCache{get: func(digest) (io.Reader, error) { return p.code, nil }})
}

var errValidated = errors.New("the module is valid")

// validate stops wazero between validating a module and compiling it. It returns
// the key under which wazero would cache the code, or nil where it interprets.
func validate(code []byte) (key []byte, err error) {
	_, err = newModule(code, codeCache{get: func(asked digest) (io.Reader, error) {
		key = bytes.Clone(asked[:])
		return nil, errValidated
	}})
	if errors.Is(err, errValidated) {
		err = nil
	}
	return key, err
}

// processorKey differs between processors that get different machine code. It is
// nil if there is no machine code to keep.
var processorKey = sync.OnceValue(func() []byte {
	key, _ := validate(new(wasm.Module).Join()) // an empty module is valid
	return key
})
