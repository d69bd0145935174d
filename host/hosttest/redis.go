package hosttest

import (
	"fmt"
	"net"
	"os/exec"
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

// NewRedis starts redis-server from PATH.
func NewRedis(t testing.TB) *Redis {
	t.Helper()
	r := &Redis{t: t}
	r.address, r.port = FreeAddress(t)
	r.Settings = fmt.Sprintf("{host: 127.0.0.1, port: %s, password: %s, database: 1, timeout: 30000}", r.port, redisPassword)
	r.URL = fmt.Sprintf("redis://:%s@%s/1", redisPassword, r.address)
	r.Start()
	t.Cleanup(r.Stop)
	return r
}

// Start starts the server, empty, and waits for it.
func (r *Redis) Start() {
	r.t.Helper()
	r.process = exec.Command("redis-server", "--bind", "127.0.0.1", "--port", r.port, "--requirepass", redisPassword, "--save", "", "--dir", r.t.TempDir())
	if err := r.process.Start(); err != nil {
		r.t.Fatal(err)
	}
	Eventually(r.t, "redis-server", func() bool {
		conn, err := net.Dial("tcp", r.address)
		return err == nil && conn.Close() == nil
	})
}

// Stop kills the server.
func (r *Redis) Stop() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

// Eval runs a Lua script with redis-cli and returns its result.
func (r *Redis) Eval(script string) string {
	r.t.Helper()
	output, err := exec.Command("redis-cli", "-p", r.port, "-a", redisPassword, "-n", "1", "EVAL", script, "0").Output()
	if err != nil {
		r.t.Fatal(err)
	}
	return string(output)
}
