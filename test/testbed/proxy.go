package testbed

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes TCP connections on to a server, until it is told to cut them.
type Proxy struct {
	// Addr is where it listens.
	Addr string

	open atomic.Int32
	mu   sync.Mutex
	// line ends when the connections are cut.
	line context.Context
	cut  context.CancelFunc
	t    testing.TB
}

// StartProxy starts a proxy to HOST:PORT that ends with the test.
func StartProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String(), t: t}
	p.line, p.cut = context.WithCancel(t.Context())
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, server)
		}
	}()
	return p
}

// Cut closes every connection, and each new one until Mend. It returns how many were open.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.cut()
	return int(p.open.Load())
}

// Mend lets connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.line.Err() != nil {
		p.line, p.cut = context.WithCancel(p.t.Context())
	}
}

func (p *Proxy) relay(client net.Conn, addr string) {
	defer client.Close()
	p.mu.Lock()
	ctx, end := context.WithCancel(p.line)
	p.mu.Unlock()
	defer end()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	p.open.Add(1)
	defer p.open.Add(-1)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // However one direction ends, so does the other.
		end()
	}
	go pass(server, client)
	go pass(client, server)
	<-ctx.Done()
}
