package forward

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// checkReceived tells a peer that closed after reading everything from one that
// closed before our bytes came. Both read as a plain end, but only the first has
// acknowledged them in TCP. One that closes with bytes unread resets instead.
func checkReceived(conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var queued int
	if failed := raw.Control(func(fd uintptr) { queued, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }); failed != nil {
		return failed
	}
	// Our FIN counts as a byte, and may have crossed the peer's.
	if queued > 1 {
		return errors.New("it closed the connection early")
	}
	return err
}
