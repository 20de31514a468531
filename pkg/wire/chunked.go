package wire

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/pkg/internal/compression"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// A body that would pass NATS's limit of 1 MiB is compressed and kept as a
// chunkedPayload, which the receiver pulls in chunks at its own pace.
const (
	maxWholeSize = 900 << 10
	maxErrorSize = 64 << 10
	chunkSize    = 512 << 10
	// maxUnread is how much may wait for one peer. Past that, a new payload pushes out the oldest.
	maxUnread   = 64 << 20
	payloadLife = time.Minute

	fetchChunk Verb[chunkRequest, chunk] = "chunk"
)

type chunkRequest struct {
	PayloadID string `json:"parcel"`
}

type chunk struct {
	Data []byte `json:"data"`
	Last bool   `json:"last"`
}

type chunkedPayload struct {
	id   string
	data []byte
	// sent counts the bytes that have been pulled.
	sent int
}

// chunkedPayloads are the bodies that wait to be pulled.
type chunkedPayloads struct {
	mu sync.Mutex
	// unread has each peer's, oldest first.
	unread map[mtls.Identity][]*chunkedPayload
}

func (p *chunkedPayloads) keep(peer mtls.Identity, body []byte) string {
	id, data := rand.Text(), compression.Pack(body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unread == nil {
		p.unread = map[mtls.Identity][]*chunkedPayload{}
	}
	size := cap(data)
	for _, older := range slices.Backward(slices.Clone(p.unread[peer])) {
		if size += cap(older.data); size > maxUnread {
			p.drop(peer, older.id)
		}
	}
	p.unread[peer] = append(p.unread[peer], &chunkedPayload{id: id, data: data})
	time.AfterFunc(payloadLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(peer, id)
	})
	return id
}

// drop needs the lock.
func (p *chunkedPayloads) drop(peer mtls.Identity, id string) {
	p.unread[peer] = slices.DeleteFunc(p.unread[peer], func(kept *chunkedPayload) bool { return kept.id == id })
	if len(p.unread[peer]) == 0 {
		delete(p.unread, peer)
	}
}

func (p *chunkedPayloads) chunk(_ context.Context, peer mtls.Identity, request chunkRequest) (chunk, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.unread[peer], func(kept *chunkedPayload) bool { return kept.id == request.PayloadID })
	if at < 0 {
		return chunk{}, errors.New("a large message was not collected in time")
	}
	kept := p.unread[peer][at]
	end := min(kept.sent+chunkSize, len(kept.data))
	next := chunk{Data: kept.data[kept.sent:end], Last: end == len(kept.data)}
	if kept.sent = end; next.Last {
		p.drop(peer, kept.id)
	}
	return next, nil
}

func (c *Conn) fetchChunks(ctx context.Context, peer mtls.Identity, id string, limit int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, payloadLife)
	defer cancel()
	var data []byte
	for len(data) <= limit {
		next, err := fetchChunk.Call(ctx, c, peer, chunkRequest{id})
		if err != nil {
			return nil, err
		}
		if data = append(data, next.Data...); next.Last {
			return compression.Unpack(data, limit)
		}
	}
	return nil, compression.TooLarge(limit)
}
