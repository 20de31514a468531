package daemon

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"sync"
	"time"
)

// Answer gives each connection to a Unix socket one value, in turn, until stop is called. It reads nothing from them,
// and only its own user can connect. What is at path is taken to be a dead daemon's, and replaced.
func Answer[T any](ctx context.Context, path string, answer func(context.Context) T) (stop func(), err error) {
	_ = os.Remove(path) // If it stays, Listen says so.
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		defer listener.Close() // After a failure, askers are refused and do not hang.
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			value := answer(ctx)
			_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
			_ = json.NewEncoder(conn).Encode(value) // Whoever asked notices.
			conn.Close()
		}
	})
	return func() {
		listener.Close()
		cancel()
		serving.Wait()
	}, nil
}

// Ask waits for the value that Answer gives at path.
func Ask[T any](ctx context.Context, path string) (value T, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return value, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.NewDecoder(conn).Decode(&value); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return value, err
}
