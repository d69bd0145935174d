package streamline

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

const (
	memorySize = 64 << 10
	// The stack is in the upper half of memory, in one of two places.
	stackSize, firstStack, secondStack = 8 << 10, 32 << 10, 48 << 10
	// neverResumed stands for the pc after a call of sigpanic.
	neverResumed = 1 << 15
)

// programOf returns a module of a generated function and the two that it calls.
func programOf(body []byte, parts ...[]byte) []byte {
	sp := with(wasm.OpGlobalGet, globalSP)
	returns := []instruction{
		sp, sp, with(opI64Load, 8), with(wasm.OpI64Const, 12345), do(wasm.OpI64Add), with(opI64Store, 16),
		sp, with(wasm.OpI32Const, returnAddressSize), do(wasm.OpI32Add), with(wasm.OpGlobalSet, globalSP),
		with(wasm.OpI32Const, 0), do(wasm.OpEnd),
	}
	unwinds := []instruction{with(wasm.OpI32Const, 0), with(wasm.OpGlobalSet, globalStackIsShort), with(wasm.OpI32Const, 1), do(wasm.OpEnd)}
	global := func(value byte) []byte { return []byte{wasm.TypeI32, 1, wasm.OpI32Const, value, wasm.OpEnd} }

	module := moduleOf(body)
	bodies := append([][]byte{body, encode([]byte{0}, returns), encode([]byte{0}, unwinds)}, parts...)
	module[wasm.SectionFunction] = wasm.AppendSized(nil, make([]byte, len(bodies)))
	module[wasm.SectionGlobal] = slices.Concat([]byte{3}, global(0), global(20), global(1))
	module[wasm.SectionExport] = []byte{2, 1, 'f', wasm.KindFunction, 0, 2, 's', 'p', wasm.KindGlobal, globalSP}
	module[wasm.SectionCode] = wasm.AppendU32(nil, uint32(len(bodies)))
	for _, body := range bodies {
		module[wasm.SectionCode] = wasm.AppendSized(module[wasm.SectionCode], body)
	}
	return module.Join()
}

// runProgram plays Go's scheduler: whenever the function unwinds, it moves the
// stack and resumes the function. It returns what it saw at each stop.
func runProgram(t *testing.T, engine wazero.Runtime, program []byte) string {
	ctx := context.Background()
	instance, err := engine.Instantiate(ctx, program)
	if err != nil {
		t.Fatal(err)
	}
	defer instance.Close(ctx)
	memory, _ := instance.Memory().Read(0, memorySize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory) // it never fails
	sp := instance.ExportedGlobal("sp").(api.MutableGlobal)
	stack, otherStack := uint64(firstStack), uint64(secondStack)
	sp.Set(stack + stackSize - 2*maxFill)

	var stops strings.Builder
	for pc := uint64(0); pc != neverResumed && stops.Len() < 1<<16; {
		unwound, err := instance.ExportedFunction("f").Call(ctx, pc)
		if err != nil { // an instance that traps is thrown away, so its memory does not matter
			trap, _, _ := strings.Cut(err.Error(), "\n")
			return stops.String() + trap
		}
		fmt.Fprintf(&stops, "unwound %d, sp %d, memory %x\n", unwound[0], sp.Get(), crc32.ChecksumIEEE(memory))
		if unwound[0] == 0 {
			break
		}
		pc, _ = instance.Memory().ReadUint64Le(uint32(sp.Get()))
		copy(memory[otherStack:][:stackSize], memory[stack:])
		sp.Set(sp.Get() - stack + otherStack + returnAddressSize)
		stack, otherStack = otherStack, stack
	}
	return stops.String()
}

// differ runs a function as it is on wazero's interpreter, and rewritten on its compiler.
type differ struct{ interpreter, compiler wazero.Runtime }

func newDiffer(t testing.TB) differ {
	ctx := context.Background()
	d := differ{wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter()), wazero.NewRuntime(ctx)}
	t.Cleanup(func() { _, _ = d.interpreter.Close(ctx), d.compiler.Close(ctx) })
	return d
}

// compare returns the function's stops, followed by what the rewriter did to it.
func (d differ) compare(t *testing.T, choices []byte) string {
	body, w := generateFunction(choices), rewriter{partSize: 100, firstPart: callUnwinds + 1}
	streamlined := w.function(body)
	want, got := runProgram(t, d.interpreter, programOf(body)), runProgram(t, d.compiler, programOf(streamlined, w.parts...))
	if got != want {
		t.Fatalf("choices %x\nas it was:\n%s\nrewritten:\n%s", choices, want, got)
	}
	return fmt.Sprintf("%s; rewritten %t; split %t", want, !bytes.Equal(body, streamlined), w.parts != nil)
}

func randomChoices(source *rand.ChaCha8) []byte {
	choices := make([]byte, 600)
	_, _ = source.Read(choices) // it never fails
	return choices
}

func TestRewrittenFunctionsDoTheSame(t *testing.T) {
	d, source := newDiffer(t), rand.NewChaCha8([32]byte{1})
	var all strings.Builder
	for range 500 {
		all.WriteString(d.compare(t, randomChoices(source)))
	}
	for event, least := range map[string]int{"rewritten true": 450, "split true": 50, "unwound 0": 150, "unwound 1": 150, "out of bounds": 1} {
		if seen := strings.Count(all.String(), event); seen < least {
			t.Errorf("the functions test too little: %q was seen %d times", event, seen)
		}
	}
}

func FuzzRewrittenFunctionsDoTheSame(f *testing.F) {
	d, source := newDiffer(f), rand.NewChaCha8([32]byte{2})
	for range 20 {
		f.Add(randomChoices(source))
	}
	f.Fuzz(func(t *testing.T, choices []byte) { d.compare(t, choices) })
}
