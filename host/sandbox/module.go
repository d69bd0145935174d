// Package sandbox runs filters, WebAssembly modules written to the guest ABI,
// within limits of time, memory and output.
//
// [Compile] turns a module into machine code, once a process. A [Pool] holds the
// instances of one configured filter on one route, and runs a [Message] through
// one of them. The package knows nothing of HTTP, MCP or configuration files; it
// imports wazero and guest-sdk/abi.
package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"weak"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/host/sandbox/internal/meter"
	"github.com/sluice/sluice/host/sandbox/internal/streamline"
	"github.com/sluice/sluice/host/sandbox/internal/wasm"
	"github.com/sluice/sluice/mcp/safe"
)

// MaxModuleSize is the size of the largest module that Compile takes.
const MaxModuleSize = 64 << 20

// Module is a filter's machine code. Pools share it, and it is freed with the last.
type Module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	// accepted maps the settings that have started an instance to what its
	// configure returned, so that many routes with one setting need one trial.
	accepted sync.Map
}

type digest = [sha256.Size]byte

// modules holds what is compiled. Its lock also keeps compilations, which use
// every processor, from overlapping.
var modules = struct {
	sync.Mutex
	bySource map[digest]weak.Pointer[Module]
}{bySource: map[digest]weak.Pointer[Module]{}}

// Compile checks, meters and compiles a module. Its errors say what is wrong
// with the module. Work done before, by this process or an earlier one, is reused.
func Compile(code []byte) (*Module, error) {
	return CompilePacked(code, func() ([]byte, error) { return code, nil })
}

// CompilePacked is Compile for a module that is stored compressed. It calls
// unpack only if nothing is cached for packed.
func CompilePacked(packed []byte, unpack func() ([]byte, error)) (*Module, error) {
	source := sha256.Sum256(packed)
	modules.Lock()
	defer modules.Unlock()
	if module := modules.bySource[source].Value(); module != nil {
		return module, nil
	}

	entry := openCache(source)
	module, err := entry.load()
	if err != nil {
		if module, err = build(unpack, entry); err != nil {
			return nil, err
		}
	}
	modules.bySource[source] = weak.Make(module)
	// Compiling leaves many times the module's size in garbage.
	safe.Go(debug.FreeOSMemory)
	return module, nil
}

func build(unpack func() ([]byte, error), entry cacheEntry) (*Module, error) {
	code, err := unpack()
	if err != nil {
		return nil, err
	}
	if len(code) > MaxModuleSize {
		return nil, fmt.Errorf("the module is larger than the limit of %d MB", MaxModuleSize>>20)
	}
	metered, err := prepare(code)
	if err != nil {
		return nil, err
	}
	if module, err := entry.store(metered); err == nil {
		return module, nil
	}
	return newModule(metered, wazero.NewCompilationCache())
}

// prepare checks a module, and returns it as it is to run.
func prepare(code []byte) ([]byte, error) {
	module, err := wasm.Split(code)
	if err != nil {
		return nil, err
	}
	// A trial comes first: wazero allocates by the sizes that a module claims.
	if _, err := meter.Rewrite(module); err != nil {
		return nil, fmt.Errorf("the module cannot be used: %w", err)
	}
	if err := check(module.Join()); err != nil {
		return nil, err
	}
	module, err = meter.Rewrite(streamline.Rewrite(module))
	return module.Join(), err
}

// newModule gives the module a runtime of its own, which takes over the cache.
func newModule(metered []byte, cache wazero.CompilationCache) (*Module, error) {
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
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
		return nil, fmt.Errorf("the module does not compile: %w", err)
	}
	dropBodies(compiled)
	module := &Module{runtime: engine, compiled: compiled}
	runtime.AddCleanup(module, free, engine)
	return module, nil
}
