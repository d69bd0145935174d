package streamline

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"

	guestsdk "github.com/sluice/sluice/guest-sdk"
	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

// That results stay the same is tested in differential_test.go, and on whole guests in the sandbox.

func goModule(t testing.TB) wasm.Module {
	t.Helper()
	code, err := guestsdk.Build(context.Background(), "../../testdata/conformance")
	if err != nil {
		t.Fatal(err)
	}
	module, err := wasm.Split(code)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func bodies(module wasm.Module) [][]byte {
	r := wasm.Reader{Rest: module[wasm.SectionCode]}
	all := make([][]byte, r.Count())
	for i := range all {
		all[i] = r.Sized()
	}
	return all
}

// A new Go whose code has another form would still run, but at half the speed.
func TestNearlyAllOfGoIsRecognised(t *testing.T) {
	module := goModule(t)
	before, after := bodies(module), bodies(Rewrite(module))
	left := 0
	for i := range before {
		if bytes.Equal(before[i], after[i]) {
			left++
		}
	}
	if left*10 > len(before) {
		t.Errorf("%d of %d functions were left as they were", left, len(before))
	}
}

func TestJoinedDataFillsMemoryAlike(t *testing.T) {
	image := func(section []byte) (memory []byte, count int) {
		segments, _ := readData(section)
		memory = make([]byte, 4<<20)
		for _, segment := range segments {
			copy(memory[segment.offset:], segment.content)
		}
		return memory, len(segments)
	}
	overlapping := writeData([]dataSegment{{8, []byte("first")}, {6, []byte("second")}})
	for atMost, module := range map[int]wasm.Module{50: goModule(t), 2: {wasm.SectionData: overlapping}} {
		want, _ := image(module[wasm.SectionData])
		if got, count := image(joinData(module)); !bytes.Equal(got, want) || count == 0 || count > atMost {
			t.Errorf("%d segments, and the same memory: %t", count, bytes.Equal(got, want))
		}
	}
}

func TestOtherCompilersAreLeftAlone(t *testing.T) {
	module := goModule(t)
	module[wasm.SectionCustom] = []byte("\x09producers rustc")
	if !bytes.Equal(Rewrite(module)[wasm.SectionCode], module[wasm.SectionCode]) {
		t.Error("it was rewritten")
	}
}

func TestNegationOfEachComparison(t *testing.T) {
	const equal32, equal64, comparisons = wasm.OpI32Eqz + 1, wasm.OpI64Eqz + 1, 10
	for i := range uint16(comparisons) {
		for constant, op := range map[uint16]uint16{wasm.OpI32Const: equal32 + i, wasm.OpI64Const: equal64 + i} {
			for _, left := range []int64{-1, 1, 2} {
				code := []instruction{with(constant, left), with(constant, 1), do(op), do(wasm.OpI32Eqz)}
				if evaluate(t, simplify(code, 2)) != evaluate(t, code) {
					t.Errorf("comparison %#x of %d and 1", op, left)
				}
			}
		}
	}
}

// moduleOf returns a module that exports one function of Go's type as "f".
func moduleOf(body []byte) wasm.Module {
	return wasm.Module{
		wasm.SectionType:     slices.Concat([]byte{1}, goType),
		wasm.SectionFunction: {1, 0},
		wasm.SectionMemory:   {1, 0, 1},
		wasm.SectionGlobal:   {1, wasm.TypeI32, 1, wasm.OpI32Const, 0, wasm.OpEnd},
		wasm.SectionExport:   {1, 1, 'f', wasm.KindFunction, 0},
		wasm.SectionCode:     wasm.AppendSized([]byte{1}, body),
	}
}

func evaluate(t *testing.T, code []instruction) uint32 {
	t.Helper()
	engine := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer engine.Close(t.Context())
	module := moduleOf(append(encode([]byte{0}, code), wasm.OpEnd))
	instance, err := engine.Instantiate(t.Context(), module.Join())
	if err != nil {
		t.Fatal(err)
	}
	results, err := instance.ExportedFunction("f").Call(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(results[0])
}

// FuzzFunction checks that no body makes the rewriter panic.
func FuzzFunction(f *testing.F) {
	for i, body := range bodies(goModule(f)) {
		if i%20 == 0 && len(body) < 600 {
			f.Add(body)
		}
	}
	f.Fuzz(func(_ *testing.T, body []byte) { (&rewriter{partSize: 20}).function(body) })
}
