//go:build !unix

package upstream

import "time"

// directIO does with net.Conn what Unix does with system calls of its own.
type directIO struct{ socket *socket }

func (d *directIO) init(s *socket) { d.socket = s }

// readNow reads what has arrived, or fails with os.ErrDeadlineExceeded.
func (d *directIO) readNow(p []byte) (int, error) {
	d.socket.setAlarm(now().add(time.Millisecond))
	return d.socket.Conn.Read(p)
}

// writeThenRead leaves everything to the ordinary path.
func (d *directIO) writeThenRead([]byte) (int, error) { return 0, nil }
