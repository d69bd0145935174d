package pack_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/host/pack"
	"github.com/sluice/sluice/host/sandbox"
)

func TestCollectedPackNeedsNoFile(t *testing.T) {
	t.Setenv("DECK_HOST", "api.test")
	dir := t.TempDir()
	if err := errors.Join(os.MkdirAll(dir+"/conf/a", 0o700), os.MkdirAll(dir+"/conf/b", 0o700)); err != nil {
		t.Fatal(err)
	}
	hosttest.WriteFile(t, dir, "api.yaml", "openapi: 3.0.0\npaths: {/a: {$ref: item.yaml}}")
	hosttest.WriteFile(t, dir, "item.yaml", "get: {operationId: a}")
	hosttest.WriteFile(t, dir, "conf/a/service.yaml", `{_format_version: "3.0", services: [{name: s, host: ${{ env "DECK_HOST" }}}]}`)
	hosttest.WriteFile(t, dir, "conf/b/route.yaml", `routes: [{paths: [/mcp], service: s,
  plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, openapi: {file: ../../api.yaml}}}]}]`)
	input, _ := host.ReadInput([]string{filepath.Join(dir, "conf")})
	gateway := hosttest.New(t, host.Options{})
	p, err := pack.Collect(gateway.Gateway, input)
	if got := fmt.Sprint(p.Sources[1].Name, slices.Sorted(maps.Keys(p.Files)), p.Env, err); got != "b/route.yaml[../api.yaml ../item.yaml] map[DECK_HOST:api.test] <nil>" {
		t.Fatalf("got %s", got)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := gateway.Apply(p.Input()); err != nil || !slices.Equal(gateway.ToolNames("/mcp"), []string{"a"}) {
		t.Errorf("got %v, %v", gateway.ToolNames("/mcp"), err)
	}
}

func sample() *pack.Pack {
	return &pack.Pack{Format: pack.Format, Sources: []pack.File{{Name: "a", Data: []byte("b")}}, Files: map[string][]byte{"c": {0}}}
}

func TestBundleReplacesAnEarlierPackAndHoldsNoVariable(t *testing.T) {
	dir := t.TempDir()
	path := hosttest.WriteFile(t, dir, "program", "code")
	if p, err := pack.Bundled(path); p != nil || err != nil {
		t.Fatalf("a plain program gives %v, %v", p, err)
	}
	example, err := os.ReadFile("../sandbox/testdata/example.wasm")
	if err != nil {
		t.Fatal(err)
	}
	withSecret, modules := sample(), []sandbox.Source{sandbox.Plain(example)}
	withSecret.Env = map[string]string{"KEY": "secret"}
	first, _ := pack.Bundle(path, withSecret, modules)
	hosttest.WriteFile(t, dir, "program", string(first))
	second, _ := pack.Bundle(path, withSecret, modules)
	if p, err := pack.Bundled(path); !reflect.DeepEqual(p, sample()) || !bytes.Equal(first, second) {
		t.Errorf("got %v, %v", p, err)
	}
	first[len(first)-40] ^= 1
	if _, err := pack.Bundled(hosttest.WriteFile(t, dir, "program", string(first))); err == nil {
		t.Error("a damaged bundle was read")
	}
}

// The file is what the first release made of a program "code" and the sample.
func TestBundleOfFormat1Opens(t *testing.T) {
	const released = "testdata/bundle-1"
	if p, err := pack.Bundled(released); !reflect.DeepEqual(p, sample()) || pack.BundledCode(released) != nil {
		t.Errorf("got %v, %v", p, err)
	}
}

func TestModulesAreThoseThatACallMayNeed(t *testing.T) {
	example, _ := filepath.Abs("../sandbox/testdata/example.wasm")
	for plugin, want := range map[string]int{
		`{name: correlation-id}`: 0,
		`{name: jq, config: {response_jq_program: ".a", sandbox: false}}`:                           0,
		`{name: jq, config: {response_jq_program: ".a", request_jq_program: ".b"}}`:                 1,
		`{name: ai-mcp-proxy, config: {mode: passthrough-listener, server: {result_filter: true}}}`: 1,
		fmt.Sprintf(`{name: wasm, config: {filters: [{module: %q}]}}`, example):                     1,
	} {
		input, _ := host.ReadInput([]string{hosttest.WriteFile(t, t.TempDir(), "kong.yaml",
			`{_format_version: "3.0", services: [{host: api.test, routes: [{paths: [/a], plugins: [`+plugin+`]}]}]}`)})
		if p, err := pack.Collect(hosttest.New(t, host.Options{}).Gateway, input); err != nil || len(p.Modules()) != want {
			t.Errorf("%s: %d modules, %v", plugin, len(p.Modules()), err)
		}
	}
}

func FuzzBundled(f *testing.F) {
	dir := f.TempDir()
	seed, _ := pack.Bundle(hosttest.WriteFile(f, dir, "program", "code"), sample(), nil)
	f.Add(seed)
	f.Add(seed[len(seed)-30:])
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, _ := pack.Bundled(hosttest.WriteFile(t, t.TempDir(), "program", string(data))); p != nil && (p.Format != pack.Format || len(p.Sources) == 0) {
			t.Fatalf("accepted %v", p)
		}
	})
}
