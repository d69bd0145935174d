package hosttest

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
)

// Redis is a redis-server that runs until its test ends. Only interop tests use it.
type Redis struct {
	// Settings is the plugins' redis object for it, as flow YAML.
	Settings string
	// URL names the same server and database.
	URL string

	t             testing.TB
	address, port string
	arguments     []string
	process       *exec.Cmd
}

const redisPassword = "redis-password"

// FreeAddress returns an address on loopback where nothing listens.
func FreeAddress(t testing.TB) (address, port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener.Addr().String(), port
}

// NewRedis starts redis-server from PATH. It saves nothing, unless further arguments say so.
func NewRedis(t testing.TB, arguments ...string) *Redis {
	t.Helper()
	r := &Redis{t: t}
	r.address, r.port = FreeAddress(t)
	r.Settings = fmt.Sprintf("{host: 127.0.0.1, port: %s, password: %s, database: 1, timeout: 30000}", r.port, redisPassword)
	r.URL = fmt.Sprintf("redis://:%s@%s/1", redisPassword, r.address)
	r.arguments = append([]string{"--bind", "127.0.0.1", "--port", r.port, "--requirepass", redisPassword, "--save", "", "--dir", t.TempDir()}, arguments...)
	r.Start()
	t.Cleanup(r.Stop)
	return r
}

// Start starts the server with what it has saved, and waits until it has loaded that.
func (r *Redis) Start() {
	r.t.Helper()
	r.process = exec.Command("redis-server", r.arguments...)
	if err := r.process.Start(); err != nil {
		r.t.Fatal(err)
	}
	Eventually(r.t, "redis-server", func() bool {
		output, _ := r.command("PING").Output()
		return strings.TrimSpace(string(output)) == "PONG"
	})
}

// Stop kills the server.
func (r *Redis) Stop() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

func (r *Redis) command(arguments ...string) *exec.Cmd {
	return exec.Command("redis-cli", append([]string{"-p", r.port, "-a", redisPassword, "-n", "1"}, arguments...)...)
}

// Eval runs a Lua script with redis-cli and returns its result.
func (r *Redis) Eval(script string) string {
	r.t.Helper()
	output, err := r.command("EVAL", script, "0").Output()
	if err != nil {
		r.t.Fatal(err)
	}
	return string(output)
}
