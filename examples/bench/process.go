//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// process is a server under test, alone on the first core.
type process struct {
	*exec.Cmd
	address string
	log     string
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// launch starts a command and waits until it accepts connections at address.
func (b *bench) launch(address string, command []string) (*process, error) {
	log, err := os.CreateTemp(b.dir, "stderr")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{Cmd: exec.CommandContext(b.ctx, "taskset", append([]string{"-c", "0"}, command...)...), address: address, log: log.Name()}
	p.Dir, p.Stderr = b.dir, log
	p.Env = append(os.Environ(), "SSL_CERT_FILE="+filepath.Join(b.dir, certificateFile))
	if err := p.Start(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return p, conn.Close()
		}
	}
	p.stop()
	said, _ := os.ReadFile(p.log)
	return nil, fmt.Errorf("%s did not start:\n%s", command[0], said)
}

func (p *process) stop() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// cpuTime returns the time that all threads have run, in user and kernel mode.
func (p *process) cpuTime() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))
	for _, path := range threads {
		text, _ := os.ReadFile(path) // a thread may have ended
		first, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(first, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// residentMB returns the memory that the process has in use.
func (p *process) residentMB() float64 { return p.statusMB("VmRSS:") }

// peakMB returns the most that it has had in use.
func (p *process) peakMB() float64 { return p.statusMB("VmHWM:") }

func (p *process) statusMB(field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	_, rest, _ := strings.Cut(string(text), field)
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}
