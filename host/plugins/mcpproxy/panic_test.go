package mcpproxy_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/host/plugin"
)

func TestPanicInOneMembersPluginCostsOnlyThatMember(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", newEra)
	for _, hooks := range []plugin.Hooks{
		{Access: func(*plugin.Call) error { panic("a fault") }},
		{Around: func(*plugin.Call, *plugin.Exchange, func() error) error { panic("a fault") }},
	} {
		// Behind a guard the server is not asked before the hooks are replaced.
		gateway := hosttest.Start(t, consumers+listener("", keyAuth)+"services:\n"+restSource(t, "weather")+passthrough("web", peer.URL, "", "{name: cors}"))
		routes := gateway.Current().Routes
		routes[len(routes)-1].Find(func(i *plugin.Instance) bool { return i.Kind.Name == "cors" }).Hooks = hooks
		if names := gateway.ToolNames("/all", "apikey: bob-key"); !slices.Equal(names, []string{"weather"}) {
			t.Errorf("listed %q", names)
		}
		hosttest.DefaultLog.WaitForLine(t, "a fault")
	}
}
