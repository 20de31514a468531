package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// ReserveAddr returns a loopback HOST:PORT that stays free while its server is down. The port
// is below those that the kernel hands out, and holding it for UDP keeps other tests off it.
func ReserveAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if probe, err := net.Listen("tcp", addr); err == nil {
			probe.Close()
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}
