package git

import (
	"bytes"
	"io"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// greeting keeps the start of what a server says, which lists its capabilities. go-git's own reading
// is not enough: over https it drops multi_ack, and it fails on a SHA-256 hash before it comes to the list.
type greeting struct{ start []byte }

func (g *greeting) Write(p []byte) (int, error) {
	const twoLines = 2 * (pktline.OversizePayloadMax + 4)
	g.start = append(g.start, p[:min(len(p), twoLines-len(g.start))]...)
	return len(p), nil
}

// listen begins anew, as after a redirect, and notes what is read from the result.
func (g *greeting) listen(server io.Reader) io.Reader {
	g.start = nil
	return io.TeeReader(server, g)
}

// capabilities is empty if the server has named none.
func (g *greeting) capabilities() *capability.List {
	list := capability.NewList()
	for lines := pktline.NewScanner(bytes.NewReader(g.start)); lines.Scan(); {
		if _, names, found := bytes.Cut(lines.Bytes(), []byte{0}); found {
			_ = list.Decode(names) // go-git reports the same fault.
			break
		}
	}
	return list
}
