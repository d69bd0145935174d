package meter

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

// withBody returns a module of one global and one function `() -> ()`.
func withBody(body ...byte) sections {
	return sections{
		sectionType:     {1, typeFunc, 0, 0},
		sectionFunction: {1, 0},
		sectionGlobal:   {1, typeI32, 1, opI32Const, 0, opEnd},
		sectionCode:     appendSized([]byte{1}, body),
	}
}

func with(id byte, content ...byte) sections {
	s := withBody(0, opEnd)
	s[id] = content
	return s
}

func withLocals(n uint32) sections {
	return withBody(append(appendU32([]byte{1}, n), typeI32, opEnd)...)
}

func withTables(count int, entries uint32) sections {
	table := appendU32([]byte{typeFuncRef, 0}, entries)
	return with(sectionTable, append([]byte{byte(count)}, bytes.Repeat(table, count)...)...)
}

func validate(wasm []byte) error {
	ctx := context.Background()
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer engine.Close(ctx)
	_, err := engine.CompileModule(ctx, wasm)
	return err
}

func TestRefusals(t *testing.T) {
	refuel := appendSized(appendSized([]byte{1}, []byte(HostModule)), []byte(RefuelImport))
	for name, test := range map[string]struct {
		module sections
		want   string
	}{
		"setting the fuel":      {withBody(0, opI32Const, 1, opGlobalSet, 1, opEnd), "global 1"},
		"exporting the fuel":    {with(sectionExport, 1, 1, 'f', kindGlobal, 1), "global 1"},
		"importing refuel":      {with(sectionImport, append(refuel, kindFunction, 0)...), "does not provide"},
		"importing a memory":    {with(sectionImport, 1, 1, 'a', 1, 'b', 2, 0, 1), "does not provide"},
		"calling past the end":  {withBody(0, opCall, 1, opEnd), "function 1"},
		"a tail call":           {withBody(0, 0x12, 0, opEnd), "instruction 0x12"},
		"an atomic instruction": {withBody(0, 0xfe, 3, 0, opEnd), "instruction 0xfe"},
		"a padded opcode":       {withBody(0, opVector, 0x8c, 0, opEnd), "malformed"},
		"shared memory":         {with(sectionMemory, 1, 3, 1, 1), "malformed"},
		"a false count":         {with(sectionData, 0xff, 0xff, 0xff, 0xff, 0x0f), "cut short"},
		"code after the end":    {withBody(0, opEnd, opNop), "after its end"},
		"too many locals":       {withLocals(MaxLocals + 1), "50001 locals"},
		"too many tables":       {withTables(MaxTables+1, 0), "5 tables"},
		"too large a table":     {withTables(1, MaxTableEntries+1), "262145 entries"},
	} {
		if _, _, err := Rewrite(test.module.join()); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestModulesAtTheLimitsPass(t *testing.T) {
	for _, module := range []sections{withLocals(MaxLocals), withTables(MaxTables, MaxTableEntries), {}} {
		metered, _, err := Rewrite(module.join())
		if err == nil {
			err = validate(metered)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestWhereChecksStand(t *testing.T) {
	nops := func(n int) []byte { return bytes.Repeat([]byte{opNop}, n) }
	dispatch := func(first, second byte) []byte {
		return []byte{
			opLoop, typeEmpty, opBlock, typeEmpty, opBlock, typeEmpty, opLocalGet, 0, opBrTable, 2, 0, 1, 1, opEnd,
			opI32Const, first, opLocalSet, 0, opBr, 1, opEnd,
			opI32Const, second, opLocalSet, 0, opBr, 0, opEnd,
		}
	}
	// Each piece branches over the place where plain counting would put a check.
	hop := slices.Concat(nops(maxRun-10), []byte{opBlock, typeEmpty, opI32Const, 1, opBrIf, 0}, nops(20), []byte{opEnd})
	for name, test := range map[string]struct {
		code []byte
		want int // beside the one at the entry
	}{
		"short run":              {nops(maxRun - 1), 0},
		"long run":               {nops(3*maxRun + 1), 3},
		"run that hops a check":  {slices.Concat(hop, nops(20)), 2},
		"loop":                   {[]byte{opLoop, typeEmpty, opEnd}, 1},
		"jumps forward and back": {dispatch(1, 0), 1},
		"two jumps back":         {dispatch(0, 1), 2},
	} {
		original := withBody(slices.Concat([]byte{1, 1, typeI32}, test.code, []byte{opEnd})...)
		metered, _, err := Rewrite(original.join())
		if err != nil {
			t.Fatal(name, err)
		}
		if got := bytes.Count(metered, newCoder(&module{globals: 1}).check) - 1; got != test.want {
			t.Errorf("%s: %d checks, want %d", name, got, test.want)
		}
	}
}

// FuzzRewrite checks that no input panics, and that a valid module stays valid.
func FuzzRewrite(f *testing.F) {
	seeds, _ := filepath.Glob("../../testdata/*.wasm")
	if len(seeds) == 0 {
		f.Fatal("no seeds")
	}
	for _, seed := range seeds {
		wasm, err := os.ReadFile(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(wasm)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, plain, err := Rewrite(wasm)
		if err != nil || validate(plain) != nil {
			return
		}
		if err := validate(metered); err != nil {
			t.Fatal(err)
		}
	})
}
