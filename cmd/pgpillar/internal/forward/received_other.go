//go:build !linux

package forward

import "net"

// checkReceived cannot see here what the peer has acknowledged in TCP.
func checkReceived(*net.TCPConn) error { return nil }
