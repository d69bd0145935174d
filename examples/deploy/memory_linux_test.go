package deploy_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
)

func number(text, pattern string) int {
	return must(strconv.Atoi(regexp.MustCompile(pattern).FindStringSubmatch(text)[1]))
}

// peakMB returns the most memory that a process has had so far.
func peakMB(process *hosttest.Process) int {
	return number(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid)))), `VmHWM:\s*(\d+)`) >> 10
}

// withRedact adds a built-in filter to a configuration, and so the module that gojq is in too.
func withRedact(config string) string {
	return strings.Replace(config, "\nplugins:\n", "\nplugins:\n- {name: wasm, config: {filters: [{builtin: redact, config: {keys: [name]}}]}}\n", 1)
}

// imageProgram runs the Dockerfile's step that puts machine code into the program.
func imageProgram(t *testing.T) string {
	step := words(gjson.Parse(regexp.MustCompile(`\nRUN (\[.*)`).FindStringSubmatch(string(must(os.ReadFile("Dockerfile"))))[1]))
	program := filepath.Join(t.TempDir(), "sluice")
	step[len(step)-1] = program
	hosttest.Sluice(t, t.TempDir(), step[1:]...).Output()
	return program
}

func TestKubernetesPodCompilesNothingAndFitsItsRequest(t *testing.T) {
	manifests, dir, cache := documents("kubernetes.yaml"), t.TempDir(), t.TempDir()
	container := manifests[1].Get("spec.template.spec.containers.0")
	hosttest.WriteFile(t, dir, "kong.yaml", withRedact(manifests[0].Get(`data.kong\.yaml`).Str))
	args := words(container.Get("args"))
	sluice := runProgram(t, imageProgram(t), dir, append([]string{"SLUICE_CACHE_DIR=" + cache}, args...))
	for range 200 {
		if got := callWeather(t, sluice.URL()+"/mcp", "current-weather"); !strings.Contains(got, `"name"`) || strings.Contains(got, "Mita") {
			t.Fatalf("got %q", got)
		}
	}
	if compiled, _ := filepath.Glob(filepath.Join(cache, "*", "*")); compiled != nil {
		t.Errorf("it compiled %v", compiled)
	}

	request, limit := number(container.Get("resources.requests.memory").Str, `(\d+)Mi`), number(container.Get("resources.limits.memory").Str, `(\d+)Mi`)
	t.Logf("peak: %d MB", peakMB(sluice))
	if peak := peakMB(sluice); peak > request {
		t.Errorf("it took %d MB, and asks for %d", peak, request)
	}
	// docs/deployment.md gives this sum.
	flags := strings.Join(args, " ")
	if sum := request + number(flags, `--filter-memory-mb=(\d+)`) + 8*number(flags, `--body-memory-mb=(\d+)`); sum > limit {
		t.Errorf("its flags allow %d MB, and its limit is %d", sum, limit)
	}
}

func TestCompilingTheBuiltinModuleTakesUnder200MB(t *testing.T) {
	dir := t.TempDir()
	hosttest.WriteFile(t, dir, "kong.yaml", withRedact(documents("kubernetes.yaml")[0].Get(`data.kong\.yaml`).Str))
	sluice := run(t, dir, []string{"SLUICE_CACHE_DIR=" + t.TempDir(), "serve", "-c", "kong.yaml", "--admin-listen=off"})
	hosttest.Do(t, http.MethodGet, sluice.URL(), "")
	t.Logf("peak: %d MB", peakMB(sluice))
	if peak := peakMB(sluice); peak >= 200 {
		t.Errorf("it took %d MB", peak)
	}
}
