package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const keyVariable = "DECK_OPENWEATHER_API_KEY=" + weatherKey

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%s: %v, %v", path, info, err)
	}
}

func wantOutput(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) || strings.Contains(got, weatherKey) {
			t.Errorf("want %q, and no key, in:\n%s", part, got)
		}
	}
}

func callWeather(t *testing.T, gateway *hosttest.Process) string {
	t.Helper()
	text, _ := hosttest.CallText(t, hosttest.Connect(t, gateway.URL()+"/weather/mcp", hosttest.Eras[0], nil), weatherTool, mitaArguments)
	return text
}

func TestSyncWalkThrough(t *testing.T) {
	plain, withJQ := weatherFiles(t)
	server, laptop := t.TempDir(), t.TempDir()
	hosttest.WriteFile(t, laptop, "plain.yaml", plain)
	hosttest.WriteFile(t, laptop, "jq.yaml", withJQ)
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--state", "state.json"}
	gateway := hosttest.Sluice(t, server, serve...)
	greeting := regexp.MustCompile(`on (\S+), token in (.+)`).FindStringSubmatch(gateway.Stderr.WaitForLine(t, "admin API on"))
	address, tokenFile := greeting[1], greeting[2]
	defer os.Remove(tokenFile)
	wantPrivate(t, tokenFile)
	run := func(args ...string) *hosttest.Process {
		return hosttest.Sluice(t, laptop, append([]string{keyVariable, "SLUICE_ADMIN=" + address}, args...)...)
	}

	wantOutput(t, run("sync", "plain.yaml").Output(), "creating service weather-service", "Created: 4")
	wantOutput(t, callWeather(t, gateway), `"humidity":60`)
	diff := run("diff", "jq.yaml", "--non-zero-exit-code")
	if diff.ExitCode() != 2 {
		t.Errorf("diff said: %s", diff.Stderr)
	}
	wantOutput(t, diff.Stdout.String(), "creating plugin jq (route weather-route)")
	if wrong := run("sync", "jq.yaml", "--admin-token", "wrong"); wrong.ExitCode() != 1 {
		t.Error("a wrong token was accepted")
	}
	token, _ := os.ReadFile(tokenFile)
	run("gateway", "sync", "jq.yaml", "--kong-addr", address, "--headers", "Kong-Admin-Token:"+strings.TrimSpace(string(token))).Output()
	wantOutput(t, run("dump").Output(), "{vault://env/DECK_OPENWEATHER_API_KEY}", "name: jq")
	if overwrite := run("dump", "-o", "jq.yaml"); overwrite.ExitCode() != 1 {
		t.Error("dump replaced a file unasked")
	}

	_ = gateway.Process.Kill()
	gateway.ExitCode()
	wantPrivate(t, filepath.Join(server, "state.json"))
	wantOutput(t, callWeather(t, hosttest.Sluice(t, server, append(serve, "--admin-listen", "off")...)), mitaShaped)
}

func TestBundleServesFromAnEmptyFolder(t *testing.T) {
	plain, _ := weatherFiles(t)
	source, executable := t.TempDir(), filepath.Join(t.TempDir(), "weather.exe")
	hosttest.WriteFile(t, source, "kong.yaml", plain)
	hosttest.WriteFile(t, source, "api.json", `{"openapi":"3.0.0","paths":{"/a":{"get":{"operationId":"packed"}}}}`)
	hosttest.WriteFile(t, source, "more.yaml", `routes: [{paths: [/api], service: weather-service,
  plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, openapi: {file: api.json}}}]}]`)
	wantOutput(t, hosttest.Sluice(t, t.TempDir(), "bundle", "-c", source, "-o", executable).Output(), "DECK_OPENWEATHER_API_KEY")
	if err := os.RemoveAll(source); err != nil {
		t.Fatal(err)
	}

	wantOutput(t, hosttest.Launch(t, t.TempDir(), executable, keyVariable, "tools").Output(), "packed")
	gateway := hosttest.Launch(t, t.TempDir(), executable, keyVariable, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "off")
	wantOutput(t, callWeather(t, gateway), `"humidity":60`)
	hosttest.Launch(t, t.TempDir(), executable, "validate").Stderr.WaitForLine(t, "DECK_OPENWEATHER_API_KEY is not set")
}
