// Package natsbed runs NATS for the tests of the master's packages. It is apart so that the agent's tests need not link the server.
package natsbed

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// Start runs a NATS server in this process, with no accounts. Its connection goes through the proxy.
func Start(t testing.TB) (jetstream.JetStream, *testbed.Proxy) {
	t.Helper()
	testbed.NeedsServer(t)
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	line := testbed.StartProxy(t, s.Addr().String())
	nc, err := nats.Connect(line.Addr, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		t.Fatal(err)
	}
	return js, line
}
