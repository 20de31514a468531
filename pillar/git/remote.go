package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"
)

const (
	maxPackSize = 1 << 30
	// maxHaves is how far back the server is told of our history, to find where a force push left it.
	maxHaves = 64
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB; keep the pillar in a repository of its own", maxPackSize>>20)

// session is git's upload-pack protocol, over https or ssh.
type session interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
	Close() error
}

// remote is a repository on a server.
type remote struct {
	session    session
	advertised *packp.AdvRefs
}

// openRemote takes the greeting that listens to s.
func openRemote(ctx context.Context, s session, heard *greeting) (origin, error) {
	advertised, err := s.AdvertisedReferencesContext(ctx)
	offered := heard.capabilities()
	if formats := offered.Get(capability.ObjectFormat); len(formats) > 0 {
		err = cmp.Or(checkObjectFormat(formats[0]), err)
	}
	if err != nil {
		_ = s.Close()
		if errors.Is(err, transport.ErrEmptyRemoteRepository) {
			return nil, errEmpty
		}
		return nil, err
	}
	// Azure DevOps refuses a client that does not ask for multi_ack. It changes only the
	// acknowledgements before the pack, because all haves go in one request that ends with "done".
	// A thin pack would depend on objects outside it, which go-git cannot store.
	offered.Delete(capability.ThinPack)
	advertised.Capabilities = offered
	return remote{s, advertised}, nil
}

func (r remote) references() storer.ReferenceStorer {
	refs := memory.ReferenceStorage{}
	for name, hash := range r.advertised.References {
		refs[plumbing.ReferenceName(name)] = plumbing.NewHashReference(plumbing.ReferenceName(name), hash)
	}
	if r.advertised.Head != nil {
		refs[plumbing.HEAD] = plumbing.NewHashReference(plumbing.HEAD, *r.advertised.Head)
	}
	for _, link := range r.advertised.Capabilities.Get(capability.SymRef) {
		if target, ok := strings.CutPrefix(link, "HEAD:"); ok {
			refs[plumbing.HEAD] = plumbing.NewSymbolicReference(plumbing.HEAD, plumbing.ReferenceName(target))
		}
	}
	return refs
}

func (r remote) close() { _ = r.session.Close() }

func (r remote) pack(ctx context.Context, wants []plumbing.Hash, cache *store, to io.Writer) error {
	request := packp.NewUploadPackRequestFromCapabilities(r.advertised.Capabilities)
	// Another download may have brought the wants meanwhile, and a request that has all that it wants is refused.
	request.Wants, request.Haves = wants, slices.DeleteFunc(r.haves(cache), func(hash plumbing.Hash) bool { return slices.Contains(wants, hash) })
	response, err := r.session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) || request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	}
	size, err := io.Copy(to, io.LimitReader(pack, maxPackSize+1))
	if size > maxPackSize {
		return errTooLarge
	}
	return err
}

// haves returns commits that the server need not send again.
func (r remote) haves(cache *store) []plumbing.Hash {
	var haves []plumbing.Hash
	for hash, err := range cache.history(cache.head()) {
		if err != nil || len(haves) == maxHaves {
			break
		}
		haves = append(haves, hash)
	}
	for _, hash := range r.advertised.References {
		if len(haves) < 2*maxHaves && !slices.Contains(haves, hash) && cache.has(hash) {
			haves = append(haves, hash)
		}
	}
	return haves
}
