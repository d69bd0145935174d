package matrix_test

import (
	"net"
	"sync"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/admin/console"
	"github.com/sluice/sluice/host/hosttest"
)

const adminToken = "the-admin-token"

// gateway has an admin listener, for the console and the metrics.
type gateway struct {
	*hosttest.Gateway
	adminURL string

	configuration string
	loadError     error
}

func startGateway(t *testing.T) *gateway {
	listener := listen(t)
	g := &gateway{Gateway: hosttest.New(t, host.Options{}), adminURL: "http://" + listener.Addr().String()}
	server := admin.NewServer(&admin.Control{Gateway: g.Gateway.Gateway}, adminToken)
	console.Attach(server, g.URL)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return g
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serve loads a configuration, unless it was the last to be loaded.
func (g *gateway) serve(configuration string) error {
	if configuration != g.configuration {
		g.Stdout.Reset()
		g.configuration, g.loadError = configuration, g.TryLoad(configuration)
	}
	return g.loadError
}

func (g *gateway) askAdmin(t *testing.T, method, path, body string) hosttest.Reply {
	return hosttest.Do(t, method, g.adminURL+path, body, "Authorization: Bearer "+adminToken)
}

// controls has a gateway for each configuration without a plugin. The rows share them.
type controls struct {
	owner    *testing.T
	mu       sync.Mutex
	gateways map[string]*gateway
}

func newControls(t *testing.T) *controls { return &controls{owner: t, gateways: map[string]*gateway{}} }

func (c *controls) serving(t *testing.T, configuration string) *gateway {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gateways[configuration] == nil {
		c.gateways[configuration] = startGateway(c.owner)
	}
	g := c.gateways[configuration]
	if err := g.serve(configuration); err != nil {
		t.Fatalf("the configuration does not load even without the plugin:\n%v", err)
	}
	return g
}
