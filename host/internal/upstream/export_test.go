package upstream

// UsesProxy shows what NO_PROXY decided, which only a connection beyond
// loopback could show from outside.
func (c *Client) UsesProxy() bool { return c.balancer.targets[0].proxy != nil }
