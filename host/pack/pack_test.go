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
	withSecret := sample()
	withSecret.Env = map[string]string{"KEY": "secret"}
	first, _ := withSecret.Bundle(path)
	hosttest.WriteFile(t, dir, "program", string(first))
	second, _ := withSecret.Bundle(path)
	if p, err := pack.Bundled(path); !reflect.DeepEqual(p, sample()) || !bytes.Equal(first, second) {
		t.Errorf("got %v, %v", p, err)
	}
	first[len(first)/2] ^= 1
	if _, err := pack.Bundled(hosttest.WriteFile(t, dir, "program", string(first))); err == nil {
		t.Error("a damaged bundle was read")
	}
}

func FuzzBundled(f *testing.F) {
	dir := f.TempDir()
	seed, _ := sample().Bundle(hosttest.WriteFile(f, dir, "program", "code"))
	f.Add(seed)
	f.Add(seed[len(seed)-30:])
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, _ := pack.Bundled(hosttest.WriteFile(t, t.TempDir(), "program", string(data))); p != nil && (p.Format != pack.Format || len(p.Sources) == 0) {
			t.Fatalf("accepted %v", p)
		}
	})
}
