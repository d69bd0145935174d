package mcpproxy

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/stdio"
)

// command is the transport to a server.command. Each configuration has its own
// processes. The command outlives them while it stays the same, so that the
// streams of an earlier configuration find the new ones.
type command struct {
	key      string
	secrets  secret.Set
	children atomic.Pointer[stdio.Children]
}

type commandKey string

// checkRemote checks the settings that concern other MCP servers, and readies server.command.
func (in *instance) checkRemote() {
	server := &in.Server
	switch {
	case in.Mode != modePassthrough && server.Command != nil:
		in.setup.Invalid(server.Pos, "server.command belongs to mode %s", modePassthrough)
	case in.Mode == modeListener && server.Prefix != "":
		in.setup.Invalid(server.Pos, "server.prefix belongs on the plugins whose tools this listener serves")
	case strings.Trim(server.Prefix, nameCharacters) != "":
		in.setup.Invalid(server.Pos, "server.prefix may hold letters, digits, _, - and . only: clients refuse other names")
	case len(server.Command) == 0 && len(server.Env) > 0:
		in.setup.Invalid(server.Pos, "server.env is the environment of server.command, which is not set")
	case len(server.Command) > 0 && server.Command[0].Value == "":
		in.setup.Invalid(server.Pos, "server.command must begin with a program")
	case len(server.Command) == 1 && strings.Contains(server.Command[0].Value, " ") && !filepath.IsAbs(server.Command[0].Value):
		in.setup.Invalid(server.Pos, "server.command is run without a shell: write it as a list, such as [npx, -y, some-server]")
	case len(server.Command) > 0:
		in.addCommand()
	}
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

func (in *instance) addCommand() {
	in.setup.CheckCommand(in.Server.Command[0].Pos)
	program, secrets := in.program()
	key := shortKey(in.setup.Plugin.ID, program.Args, program.Env)
	log, name := in.setup.Log, filepath.Base(program.Args[0])
	program.Log = func(line string) { log.Info("MCP server", "program", name, "says", secrets.HideString(line)) }
	children := stdio.NewChildren(program)
	in.setup.OnClose(children.Close)

	shared := plugin.Shared(in.setup.Load, commandKey(key), func() (*command, func()) {
		c := &command{key: key, secrets: secrets}
		c.children.Store(children)
		return c, nil
	})
	in.setup.OnLive(func() { shared.children.Store(children) })
	in.command, in.generation = shared, rand.Text()
}

// program returns server.command, to be run in the folder of its file, and the secrets that it is given.
func (in *instance) program() (program stdio.Command, secrets secret.Set) {
	program = stdio.Command{Dir: in.setup.Path("."), MaxProcesses: in.Server.MaxProcesses}
	flag := ""
	for _, arg := range in.Server.Command {
		program.Args = append(program.Args, arg.Value)
		secrets = append(secrets, in.setup.Config.SecretsIn(flag, arg)...)
		if flag = ""; strings.HasPrefix(arg.Value, "-") {
			name, value, joined := strings.Cut(arg.Value, "=")
			if secrets = append(secrets, secret.Of(name, value, false)...); !joined {
				flag = name
			}
		}
	}
	// Without it, a script cannot find its interpreter.
	program.Env = []string{"PATH=" + os.Getenv("PATH")}
	for _, name := range slices.Sorted(maps.Keys(in.Server.Env)) {
		text := in.Server.Env[name]
		if name == "" || strings.Contains(name, "=") {
			in.setup.Invalid(text.Pos, "server.env: %q cannot be the name of a variable", name)
		}
		program.Env = append(program.Env, name+"="+text.Value)
		secrets = append(secrets, in.setup.Config.SecretsIn(name, text)...)
	}
	return program, secrets
}

// within returns the transport with a limit on each request but the handshake,
// which waits for the program to start. Zero is none.
func (c *command) within(timeout time.Duration) mcp.Handler {
	if timeout == 0 {
		return c
	}
	late := fmt.Errorf("it took longer than %v, and the outcome is unknown", timeout)
	return mcp.HandlerFunc(func(ctx context.Context, req *mcp.Request) mcp.Response {
		if req.Listens() || req.Method == mcp.MethodInitialize || req.Method == mcp.MethodDiscover {
			return c.ServeMCP(ctx, req)
		}
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
		defer cancel()
		return c.ServeMCP(ctx, req)
	})
}

// ServeMCP implements mcp.Handler. It masks the secrets in all that the program says.
func (c *command) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	own := *req
	own.Caller.ID = endpointOf(ctx) + " " + req.Caller.Key()
	if len(c.secrets) == 0 {
		return c.children.Load().ServeMCP(ctx, &own)
	}
	own.Stream = maskedStream{req.Stream, c.secrets}
	response := c.children.Load().ServeMCP(ctx, &own)
	response.Result = c.secrets.Hide(response.Result)
	if response.Error != nil {
		err := *response.Error
		err.Message, err.Data = c.secrets.HideString(err.Message), c.secrets.Hide(err.Data)
		response.Error = &err
	}
	return response
}

type maskedStream struct {
	mcp.Stream
	secrets secret.Set
}

func (s maskedStream) Send(message []byte) error { return s.Stream.Send(s.secrets.Hide(message)) }
