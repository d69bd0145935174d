//go:build unix

package mcpproxy_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func local(t *testing.T, version, settings string) string {
	return listener("") + "services:\n" + passthrough("local", unused, "server: {"+command(t, version)+", "+settings+"}")
}

func (u *user) pid() string { return strings.Fields(u.text("process"))[0] }

// wantEnded waits until a process is gone, or only waits to be reaped.
func wantEnded(t *testing.T, pid string) {
	t.Helper()
	hosttest.Eventually(t, "the end of process "+pid, func() bool { return !alive(pid) })
}

func alive(pid string) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func TestCommandGetsOnlyItsEnvironmentAndLongLinesPass(t *testing.T) {
	for name, value := range map[string]string{"HOME": "/home/ann", "LOGNAME": "ann", "PATH": "/bin", "SHELL": "() { :; }", "TERM": "dumb", "USER": "ann", "OTHER": "ours"} {
		t.Setenv(name, value)
	}
	gateway := hosttest.Start(t, local(t, oldEra, "env: {API_TOKEN: the-programs-token, MODE: $HOME, USER: bob}"))
	u := connect(t, gateway.URL+"/local", oldEra)
	_, environment, _ := strings.Cut(u.text("process"), " ")
	if environment != "HOME=/home/ann LOGNAME=ann PATH=/bin TERM=dumb API_TOKEN=REDACTED MODE=$HOME USER=bob" {
		t.Errorf("the environment is %s", environment)
	}
	long := strings.Repeat("y", 900<<10)
	u.want("echo", `{"size":1048576,"text":"`+long+`"}`, "local: "+long+strings.Repeat("x", 1<<20))
	if reply := gateway.Post("/local", "{\n\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"tools/call\",\n\"params\":{\"name\":\"echo\"}}"); reply.Text() != "local: " {
		t.Errorf("a message on several lines got %s", reply.Body)
	}
}

func TestCommandIsRestartedAfterACrash(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, local(t, server, "env: {API_TOKEN: the-programs-token}"))
		u := connect(t, gateway.URL+"/all", client)
		before := u.pid()
		if text, failed := hosttest.CallText(t, u.ClientSession, "exit", `{}`); !failed || !strings.Contains(text, "exit status 3") {
			t.Errorf("the call in flight got %q", text)
		}
		gateway.Log.WaitForLine(t, "leaving with REDACTED")
		if after := u.pid(); after == before || !alive(after) {
			t.Errorf("process %s became %s", before, after)
		}
	})
}

func TestCommandThatCannotStartBacksOff(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, "services:\n"+passthrough("local", unused, "server: {command: [./no-such-program]}"))
	hosttest.Eventually(t, "a long back-off", func() bool {
		text := gateway.Call("/local", "echo", `{}`).Text()
		if !strings.Contains(text, "cannot be started") {
			t.Fatalf("got %q", text)
		}
		return strings.Contains(text, "it is started again in")
	})
}

func TestProcessGroupEndsOnReloadAndExit(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, local(t, server, ""))
		u := connect(t, gateway.URL+"/all", client)
		for _, end := range []func(){
			func() { gateway.Load(local(t, server, "env: {MODE: new}")) },
			func() { _ = gateway.Shutdown(context.Background()) },
		} {
			u.text("echo") // after the reload, it says that the process has ended
			child, grandchild := u.pid(), u.text("spawn")
			if !alive(child) || !alive(grandchild) {
				t.Fatalf("%s and %s are not both running", child, grandchild)
			}
			end()
			wantEnded(t, child)
			wantEnded(t, grandchild)
		}
	})
}
