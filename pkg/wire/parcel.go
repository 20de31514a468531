package wire

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// A body that would pass NATS's limit of 1 MiB is compressed and kept as a
// parcel, which the receiver pulls in chunks at its own pace.
const (
	maxWholeSize = 900 << 10
	maxErrorSize = 64 << 10
	chunkSize    = 512 << 10
	maxBodySize  = 128 << 20
	parcelLife   = time.Minute

	fetchChunk Verb[chunkRequest, chunk] = "chunk"
)

var errTooLarge = fmt.Errorf("the message is larger than the limit of %d MiB", maxBodySize>>20)

type chunkRequest struct {
	Parcel string `json:"parcel"`
}

type chunk struct {
	Data []byte `json:"data"`
	Last bool   `json:"last"`
}

type parcelKey struct {
	peer mtls.Identity
	id   string
}

// parcels are the bodies that wait to be pulled.
type parcels struct {
	mu     sync.Mutex
	unread map[parcelKey]*bytes.Buffer
}

func (p *parcels) keep(peer mtls.Identity, body []byte) (id string) {
	key, data := parcelKey{peer, rand.Text()}, compress(body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unread == nil {
		p.unread = map[parcelKey]*bytes.Buffer{}
	}
	p.unread[key] = bytes.NewBuffer(data)
	time.AfterFunc(parcelLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.unread, key)
	})
	return key.id
}

func (p *parcels) chunk(_ context.Context, peer mtls.Identity, request chunkRequest) (chunk, error) {
	key := parcelKey{peer, request.Parcel}
	p.mu.Lock()
	defer p.mu.Unlock()
	rest := p.unread[key]
	if rest == nil {
		return chunk{}, errors.New("a large message was not collected in time")
	}
	next := chunk{Data: rest.Next(chunkSize)}
	if next.Last = rest.Len() == 0; next.Last {
		delete(p.unread, key)
	}
	return next, nil
}

func (c *Conn) fetchParcel(ctx context.Context, peer mtls.Identity, id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, parcelLife)
	defer cancel()
	var data []byte
	for len(data) <= maxBodySize {
		next, err := fetchChunk.Call(ctx, c, peer, chunkRequest{id})
		if err != nil {
			return nil, err
		}
		if data = append(data, next.Data...); next.Last {
			return decompress(data)
		}
	}
	return nil, errTooLarge
}

// encoder is kept, because one takes longer to make than to use on a bundle.
var encoder = sync.OnceValue(func() *zstd.Encoder {
	// It fails only for options that are out of range.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	return e
})

func compress(data []byte) []byte { return encoder().EncodeAll(data, nil) }

func decompress(data []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBodySize), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	data, err = decoder.DecodeAll(data, nil)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errTooLarge
	}
	return data, err
}
