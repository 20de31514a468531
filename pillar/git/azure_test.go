package git_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// Azure DevOps cannot run here. The real git stands in for it, behind the rule that its users report.

// gate decides on a request for a pack by its first line, and returns the request to pass on.
type gate func(request io.Reader) (_ io.Reader, admitted bool)

func anyRequest(request io.Reader) (io.Reader, bool) { return request, true }

func multiACKOnly(request io.Reader) (io.Reader, bool) {
	var read bytes.Buffer
	lines := pktline.NewScanner(io.TeeReader(request, &read))
	lines.Scan()
	first := string(lines.Bytes())
	return io.MultiReader(&read, request), !strings.HasPrefix(first, "want ") || strings.Contains(first, " multi_ack")
}

func TestAServerThatDemandsMultiACKSendsOnlyWhatIsNew(t *testing.T) {
	for name, serve := range map[string]func(*testing.T, string, gate) git.Config{"https": serveHTTPSBehind, "ssh": serveSSHBehind} {
		t.Run(name, func(t *testing.T) {
			source, cache := testbed.NewGitRepo(t), t.TempDir()
			repo := must(git.Open(serve(t, source.Dir, multiACKOnly), cache))
			var noise strings.Builder
			for i := range 20000 {
				fmt.Fprintf(&noise, "%x", uint32(i*i)*2654435761)
			}
			first := source.Commit(map[string]string{"top.sls": "1", "large": noise.String()})
			wantHead(t, repo, first, "1")
			_, cloned := listing(cache)
			for _, text := range []string{"2", "3", "4"} {
				wantHead(t, repo, source.Commit(top(text)), text)
			}
			t.Log("After a force push the server knows only some of the commits that the cache has.")
			source.Git("reset", "--hard", first)
			source.Git("reflog", "expire", "--expire=now", "--all")
			source.Git("gc", "--quiet", "--prune=now")
			wantHead(t, repo, source.Commit(top("5")), "5")
			if _, size := listing(cache); size > cloned*3/2 {
				t.Errorf("the cache grew from %d to %d bytes", cloned, size)
			}
			t.Log("And then none of them.")
			source.Git("reset", "--hard", source.Git("commit-tree", "-m", "Anew", "HEAD^{tree}"))
			source.Git("reflog", "expire", "--expire=now", "--all")
			source.Git("gc", "--quiet", "--prune=now")
			wantHead(t, repo, source.Commit(top("6")), "6")
		})
	}
}

// packed is an object of a pack. With a base, it is stored as changes to the blob of that content.
type packed struct {
	kind          plumbing.ObjectType
	content, base string
}

func packOf(objects []packed) []byte {
	pack := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(objects)))
	for _, o := range objects {
		content, base := []byte(o.content), []byte(nil)
		if o.base != "" {
			hash := plumbing.ComputeHash(plumbing.BlobObject, []byte(o.base))
			o.kind, content, base = plumbing.REFDeltaObject, packfile.DiffDelta([]byte(o.base), content), hash[:]
		}
		var deflated bytes.Buffer
		writer := zlib.NewWriter(&deflated)
		must(writer.Write(content))
		writer.Close()
		header := binary.AppendUvarint([]byte{0x80 | byte(o.kind)<<4 | byte(len(content)&15)}, uint64(len(content)>>4))
		pack = slices.Concat(pack, header, base, deflated.Bytes())
	}
	sum := sha1.Sum(pack)
	return append(pack, sum[:]...)
}

// servePack offers one commit, with the capabilities that Azure DevOps lists.
func servePack(t *testing.T, commit string, pack []byte) git.Config {
	const capabilities = " multi_ack thin-pack side-band side-band-64k no-progress multi_ack_detailed no-done shallow allow-tip-sha1-in-want filter symref=HEAD:refs/heads/main"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lines := []string{"NAK\n", "\x02Found some objects\n", "\x01" + string(pack), ""}
		if r.Method == http.MethodGet {
			lines = []string{"# service=git-upload-pack\n", "", commit + " HEAD\x00" + capabilities + "\n", commit + " refs/heads/main\n", ""}
		} else if request := string(must(io.ReadAll(r.Body))); strings.Contains(request, "thin-pack") || strings.Contains(request, "ofs-delta") {
			t.Errorf("the request asks for too much: %s", request)
		}
		_ = pktline.NewEncoder(w).EncodeString(lines...)
	}))
	t.Cleanup(server.Close)
	return git.Config{URL: server.URL + "/org/project/_git/pillar"}
}

func TestTakesDeltasThatComeBeforeTheirBases(t *testing.T) {
	a := strings.Repeat("a line of the pillar\n", 20)
	b, c := a+"b\n", a+"b\nc\n"
	blob := plumbing.ComputeHash(plumbing.BlobObject, []byte(c))
	tree := "100644 top.sls\x00" + string(blob[:])
	commit := fmt.Sprintf("tree %s\nauthor T <t@example.com> 1 +0000\ncommitter T <t@example.com> 1 +0000\n\nStart\n", plumbing.ComputeHash(plumbing.TreeObject, []byte(tree)))
	id := plumbing.ComputeHash(plumbing.CommitObject, []byte(commit)).String()
	objects := []packed{
		{kind: plumbing.CommitObject, content: commit}, {kind: plumbing.TreeObject, content: tree},
		{content: c, base: b}, {content: b, base: a}, {kind: plumbing.BlobObject, content: a},
	}
	testbed.NewGitRepo(t).GitWithInput(string(packOf(objects)), "index-pack", "--stdin", "--strict")
	wantHead(t, open(t, servePack(t, id, packOf(objects))), id, c)

	cache := t.TempDir()
	_, err := must(git.Open(servePack(t, id, packOf(objects[:4])), cache)).Fetch(t.Context())
	wantError(t, err, "an object that it did not send")
	if files, size := listing(cache); size > 0 {
		t.Errorf("the cache holds %v", files)
	}
}
