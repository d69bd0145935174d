package gowasm_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/sluice/sluice/filters/jq/internal/gowasm"
	"github.com/sluice/sluice/filters/jq/internal/gowasm/testdata/sample"
)

func link(t *testing.T, body string) ([]byte, error) {
	library, err := gowasm.NewLibrary(os.DirFS("testdata"), "sample", nil)
	if err != nil {
		t.Fatal(err)
	}
	return library.Link("package main\nimport . \"sample\"\n//wasm:export run\nfunc run(a, b int64) int64 {" + body + "}")
}

func TestModulesComputeWhatGoDoes(t *testing.T) {
	ctx := context.Background()
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx)
	numbers := []int64{0, 1, -1, 2, 7, -65, 64, 1000, 1 << 31, -1 << 40, 1<<63 - 1}
	for name, native := range map[string]func(a, b int64) int64{"Arithmetic": sample.Arithmetic, "Control": sample.Control} {
		code, err := link(t, "return "+name+"(a, b)")
		if err != nil {
			t.Fatal(err)
		}
		module, err := runtime.Instantiate(ctx, code)
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range numbers {
			for _, b := range numbers {
				got, err := module.ExportedFunction("run").Call(ctx, uint64(a), uint64(b))
				if want := native(a, b); err != nil || int64(got[0]) != want {
					t.Errorf("%s(%d, %d) gave %d (%v), want %d", name, a, b, got, err, want)
				}
			}
		}
	}
}

func TestGoOutsideTheSubsetIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		`return []int64{a}[0]`:                         "cannot be compiled",
		`defer Control(a, b); return 0`:                "cannot be compiled",
		`return a &^ b`:                                "cannot be compiled",
		`s := "a"; if s == "b" { return 1 }; return 0`: "cannot be compiled",
		`return Missing(a)`:                            "undefined: Missing",
	} {
		if _, err := link(t, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
