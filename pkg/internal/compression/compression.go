// Package compression packs messages and bundles, and unpacks them within a limit.
package compression

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxSize is the most that any message or bundle may unpack to.
const MaxSize = 128 << 20

// TooLarge names the limit.
func TooLarge(limit int) error {
	if limit < 1<<20 {
		return fmt.Errorf("the message is larger than the limit of %d KiB", limit>>10)
	}
	return fmt.Errorf("the message is larger than the limit of %d MiB", limit>>20)
}

// encoder is kept, because one takes longer to make than to use on a bundle.
var encoder = sync.OnceValue(func() *zstd.Encoder {
	// It fails only for options that are out of range.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	return e
})

// Pack uses zstd.
func Pack(data []byte) []byte { return encoder().EncodeAll(data, nil) }

// Unpack fails as soon as the result passes the limit.
func Unpack(data []byte, limit int) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(uint64(limit)), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	data, err = decoder.DecodeAll(data, nil)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = TooLarge(limit)
	}
	return data, err
}
