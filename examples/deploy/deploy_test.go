//go:build unix

// Package deploy_test runs the commands of the deployment examples as their platforms would.
package deploy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/examples/weather"
	"github.com/sluice/sluice/host/hosttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func documents(name string) (all []gjson.Result) {
	for text := range strings.SplitSeq(string(must(os.ReadFile(name))), "\n---\n") {
		all = append(all, gjson.ParseBytes(must(yaml.YAMLToJSON([]byte(text)))))
	}
	return all
}

func words(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

// run starts an example's command with dir for /etc/sluice, and on free ports of loopback.
func run(t *testing.T, dir string, command []string) *hosttest.Process {
	return runProgram(t, hosttest.Binary(t), dir, command)
}

func runProgram(t *testing.T, program, dir string, command []string) *hosttest.Process {
	api := hosttest.NewAPI(t, hosttest.JSON(`{"name":"Mita"}`))
	args := []string{"SLUICE_LISTEN=127.0.0.1:0", "SLUICE_ADMIN_TOKEN=a-token", "DECK_WEATHER_KEY=a-weather-key", "DECK_WEATHER_URL=" + api.URL}
	local := strings.NewReplacer("/etc/sluice", dir, "0.0.0.0:8000", "127.0.0.1:0", "0.0.0.0:8001", "127.0.0.1:0")
	for _, word := range command {
		args = append(args, local.Replace(word))
	}
	return hosttest.Launch(t, dir, program, args...)
}

func callWeather(t *testing.T, url, tool string) string {
	return hosttest.Do(t, http.MethodPost, url,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":{"query_lat":35.65,"query_lon":139.74}}}`,
		"Content-Type: application/json").Text()
}

func TestDockerComposeAndSystemdCommands(t *testing.T) {
	line := func(file, pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(string(must(os.ReadFile(file))))[1]
	}
	for name, command := range map[string][]string{
		"Dockerfile": words(gjson.Parse(line("Dockerfile", `\nCMD (.*)`))),
		"compose":    words(documents("compose.yaml")[0].Get("services.sluice.command")),
		"systemd":    strings.Fields(line("sluice.service", `\nExecStart=\S+ (.*)`)),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			hosttest.WriteFile(t, dir, "kong.yaml", string(weather.Config))
			sluice := run(t, dir, command)
			if got := callWeather(t, sluice.URL()+"/weather/mcp", "current-weather"); !strings.Contains(got, "Mita") {
				t.Errorf("got %q", got)
			}
			if name == "compose" {
				sluice.Stderr.WaitForLine(t, "Ctrl-C") // the demo's own call is over
			}
			check(t, sluice.Process.Signal(syscall.SIGTERM))
			sluice.Output()
		})
	}
}

func TestEachExampleHasAWritableFolderForTheStore(t *testing.T) {
	image, unit := string(must(os.ReadFile("Dockerfile"))), string(must(os.ReadFile("sluice.service")))
	folder := regexp.MustCompile(`SLUICE_DATA_DIR=(\S+)`).FindStringSubmatch(image)[1]
	mount := documents("kubernetes.yaml")[1].Get(`spec.template.spec.containers.0.volumeMounts.#(mountPath=="` + folder + `")`)
	if !strings.Contains(image, "\nVOLUME "+folder+"\n") || !mount.Exists() || mount.Get("readOnly").Bool() {
		t.Errorf("%s is not a writable volume in the image and in the pod", folder)
	}
	if name := regexp.MustCompile(`SLUICE_DATA_DIR=%S/(\S+)`).FindStringSubmatch(unit)[1]; !strings.Contains(unit, "\nStateDirectory="+name+"\n") {
		t.Errorf("systemd does not make the folder %s", name)
	}
}

// project updates a ConfigMap's folder as the kubelet does: it swaps one symbolic link.
func project(t *testing.T, dir, content string) {
	version := must(os.MkdirTemp(dir, "..version"))
	hosttest.WriteFile(t, version, "kong.yaml", content)
	check(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")), os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

func TestKubernetesProbesAnswerAndAChangedConfigMapReloads(t *testing.T) {
	manifests, dir := documents("kubernetes.yaml"), t.TempDir()
	config, container := manifests[0].Get(`data.kong\.yaml`).Str, manifests[1].Get("spec.template.spec.containers.0")
	project(t, dir, config)
	check(t, os.Symlink("..data/kong.yaml", filepath.Join(dir, "kong.yaml")))
	sluice := run(t, dir, words(container.Get("args")))

	admin := regexp.MustCompile(`http://[\d.:]+`).FindString(sluice.Stderr.WaitForLine(t, "admin API on"))
	for _, probe := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		if reply := hosttest.Do(t, http.MethodGet, admin+container.Get(probe+".httpGet.path").Str, ""); reply.Status != http.StatusOK {
			t.Errorf("%s: %d %s", probe, reply.Status, reply.Body)
		}
	}
	project(t, dir, strings.Replace(config, "current-weather", "renamed-weather", 1))
	sluice.Stderr.WaitForLine(t, "reloaded")
	if got := callWeather(t, sluice.URL()+"/mcp", "renamed-weather"); !strings.Contains(got, "Mita") {
		t.Errorf("got %q", got)
	}
	if metrics := hosttest.Do(t, http.MethodGet, admin+"/metrics", "").Body; !strings.Contains(metrics, `tool_name="renamed-weather"`) {
		t.Errorf("the call is not in the metrics:\n%s", metrics)
	}
}
