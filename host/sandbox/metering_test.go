package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/guest-sdk/abi"
	"github.com/sluice/sluice/mcp/budget"
)

// unmetered returns the guest exactly as its compiler left it.
func unmetered(t testing.TB, guest string, config wazero.RuntimeConfig) *Module {
	t.Helper()
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	engine := wazero.NewRuntimeWithConfig(ctx, config)
	t.Cleanup(func() { engine.Close(ctx) })
	code, err := engine.CompileModule(ctx, guestCode(t, guest))
	if err != nil {
		t.Fatal(err)
	}
	if err := provideImports(engine); err != nil {
		t.Fatal(err)
	}
	return &Module{runtime: engine, compiled: code}
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(6); {
	case kind == 0:
		return random.NormFloat64() * 1e6
	case kind == 1:
		return strings.Repeat(string(rune(random.IntN(0x3000))), random.IntN(40))
	case depth == 0:
		return nil
	case kind <= 3:
		items := make([]any, random.IntN(8))
		for i := range items {
			items[i] = randomValue(random, depth-1)
		}
		return items
	}
	object := map[string]any{}
	for range random.IntN(12) {
		object[fmt.Sprint(random.Uint32())] = randomValue(random, depth-1)
	}
	return object
}

func TestMeteringChangesNoResult(t *testing.T) {
	t.Run("go", func(t *testing.T) { testMeteringChangesNoResult(t, "guest", `"json"`, `"workout"`) })
	t.Run("simd", func(t *testing.T) { testMeteringChangesNoResult(t, "simd.wasm", "") })
}

func testMeteringChangesNoResult(t *testing.T, guest string, configs ...string) {
	module := unmetered(t, guest, wazero.NewRuntimeConfig())
	for _, config := range configs {
		options := Options{Config: []byte(config), Timeout: time.Minute}
		compareResults(t, newPool(t, guest, options), poolOf(t, module, options))
	}
}

func compareResults(t *testing.T, metered, plain *Pool) {
	random := rand.New(rand.NewPCG(1, 2))
	results := map[string]bool{}
	for round := range 100 {
		body, _ := json.MarshalIndent(randomValue(random, 4), "", " ")
		if round%10 == 0 {
			body = body[:len(body)/2]
		}
		want, wantErr := respond(plain, string(body))
		got, err := respond(metered, string(body))
		if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("round %d: metered %.80q, %v; plain %.80q, %v", round, got, err, want, wantErr)
		}
		results[got] = err == nil && got != string(body)
	}
	changed := 0
	for _, worked := range results {
		if worked {
			changed++
		}
	}
	if changed < 40 {
		t.Errorf("the guest gave only %d results of its own", changed)
	}
}

// reply is a Message that costs nothing of its own.
type reply []byte

func (r reply) Read(abi.Field) []byte { return r }

func (reply) Write(abi.Field, []byte) error { return nil }

func benchmarkReply(b *testing.B, pool *Pool) {
	item := `{"id":803,"main":"Clouds","description":"broken clouds","temp":13.25,"tags":["a","b"],"seen":true}`
	var message Message = reply(fmt.Sprintf("%-512s", `{"a":[`+strings.Repeat(item+",", 3)+item+"],"+item[1:]))
	b.ReportAllocs()
	for b.Loop() {
		if err := pool.Run(budget.Owner{}, OnResponse, message); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkDoNothing has a Go filter fetch 512 bytes and leave them unchanged.
func BenchmarkDoNothing(b *testing.B) {
	benchmarkReply(b, newPool(b, "guest", Options{Config: []byte(`"nothing"`)}))
}

// BenchmarkStarter runs the filter that `sluice filter new` writes.
func BenchmarkStarter(b *testing.B) {
	benchmarkReply(b, newPool(b, "../../../guest-sdk/starter/go", Options{}))
}

// BenchmarkJSON has a Go filter decode and encode 512 bytes, under each way to stop it.
func BenchmarkJSON(b *testing.B) {
	options, config := Options{Config: []byte(`"json"`)}, wazero.NewRuntimeConfig()
	b.Run("metered", func(b *testing.B) { benchmarkReply(b, newPool(b, "guest", options)) })
	b.Run("unmetered", func(b *testing.B) { benchmarkReply(b, poolOf(b, unmetered(b, "guest", config), options)) })
	b.Run("CloseOnContextDone", func(b *testing.B) {
		benchmarkReply(b, poolOf(b, unmetered(b, "guest", config.WithCloseOnContextDone(true)), options))
	})
}
