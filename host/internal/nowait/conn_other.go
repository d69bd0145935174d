//go:build !unix

package nowait

import "net"

// Wrap returns conn.
func Wrap(conn net.Conn) net.Conn { return conn }
