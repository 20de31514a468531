package daemon

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// askTimeout bounds the reading of a request and the writing of its answer.
const askTimeout = 5 * time.Second

// maxRequest is in bytes.
const maxRequest = 64 << 10

// Answer serves one request on each connection to a Unix socket, until stop is called. Only
// its own user and root can connect. What is at path is taken to be a dead daemon's, and replaced.
func Answer[Request, Response any](ctx context.Context, path string, answer func(context.Context, Request) Response) (stop func(), err error) {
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
			serving.Go(func() {
				defer conn.Close()
				var request Request
				_ = conn.SetReadDeadline(time.Now().Add(askTimeout))
				if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request) != nil {
					return
				}
				response := answer(ctx, request)
				_ = conn.SetWriteDeadline(time.Now().Add(askTimeout))
				_ = json.NewEncoder(conn).Encode(response) // Whoever asked notices.
			})
		}
	})
	return func() {
		listener.Close()
		cancel()
		serving.Wait()
	}, nil
}

// Ask sends a request to the socket at path, and waits for what Answer gives.
func Ask[Response, Request any](ctx context.Context, path string, request Request) (response Response, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return response, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&response)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return response, err
}
