package console

import "time"

// LetTimePass makes it long ago that a page asked for calls, and that the link was printed.
func (c *Console) LetTimePass() {
	c.invitation.mu.Lock()
	c.invitation.expires = c.invitation.expires.Add(-invitationLife - time.Second)
	c.invitation.mu.Unlock()

	c.live.mu.Lock()
	c.live.asked = c.live.asked.Add(-watchFor)
	c.live.mu.Unlock()
	c.live.expire()
}
