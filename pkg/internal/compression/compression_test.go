package compression

import (
	"strings"
	"testing"
)

func TestAMessagePastTheLimitIsRefused(t *testing.T) {
	if _, err := Unpack(Pack(make([]byte, MaxSize+1)), MaxSize); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}
