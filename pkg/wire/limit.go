package wire

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// The sizes that the master accepts, in bytes of JSON. Once decoded, a message may take twice that.
const (
	maxRequestSize = 256 << 10
	// maxReportSize is for what an agent says of itself, and for a batch of its events.
	maxReportSize = 8 << 20
	// smallBody cannot take much memory, whatever it holds.
	smallBody = 2 << 10
)

func errTooLarge(limit int) error {
	if limit < 1<<20 {
		return fmt.Errorf("the message is larger than the limit of %d KiB", limit>>10)
	}
	return fmt.Errorf("the message is larger than the limit of %d MiB", limit>>20)
}

func (c *Conn) isMaster() bool { return c.self == mtls.Identity{} }

func (c *Conn) requestLimit(verb string) int {
	switch {
	case !c.isMaster():
		return maxBodySize
	case verb == string(Pull), verb == string(Publish):
		return maxReportSize
	}
	return maxRequestSize
}

// answerLimit keeps a chunk from being a parcel itself.
func (c *Conn) answerLimit(verb string) int {
	switch verb {
	case string(fetchChunk), string(stillServing):
		return maxWholeSize
	case string(Describe), string(PlanBundle), string(ApplyBundle), string(Salts), string(ReadCatalog):
		return maxBodySize
	}
	if c.isMaster() {
		return maxReportSize
	}
	return maxBodySize
}

// decode minds that three bytes of JSON, as in [{},{}], can stand for a struct of hundreds.
func (c *Conn) decode(body []byte, limit int, into any) error {
	if len(body) > limit {
		return errTooLarge(limit)
	}
	if c.isMaster() && len(body) > smallBody {
		if err := checkDecodedSize(body, reflect.TypeOf(into).Elem(), 2*limit); err != nil {
			return err
		}
	}
	return json.Unmarshal(body, into)
}
