package release

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/policy"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/signers"
)

const maxKeyFile = 1 << 20

// Rulebook is a revision's rules for changes: fleet.yaml, the policies and the signing keys.
type Rulebook struct {
	// Digest covers all of it, and is empty if there is none. It is made at the first call, since
	// each cluster reads the rulebooks of past commits, and needs only their PolicyDigest.
	Digest func() string
	// PolicyDigest covers the policies alone.
	PolicyDigest string
	// Compile works once.
	Compile func() (*Rules, error)

	files map[string]string
}

// Rules is a compiled Rulebook.
type Rules struct {
	*Rulebook
	Fleet    *fleet.Fleet
	Policies *policy.Set
	Signers  *signers.Keyring

	warnings []*pillar.Error
}

func readRulebook(files fs.FS, f *fleet.Fleet) (*Rulebook, error) {
	policies, err := policy.Read(files)
	if err != nil {
		return nil, err
	}
	book := &Rulebook{PolicyDigest: digest(policies), files: maps.Clone(policies)}
	if f.Listed() {
		book.files[fleet.FileName] = f.Source
	}
	rules := &Rules{Rulebook: book, Fleet: f}
	keys := map[string][]signers.KeyFile{}
	for _, person := range slices.Sorted(maps.Keys(f.People)) {
		for _, name := range f.People[person].SigningKeys {
			data, err := readKeyFile(files, name)
			if errors.Is(err, fs.ErrNotExist) {
				rules.warnings = append(rules.warnings, &pillar.Error{
					Position: pillar.Position{File: fleet.FileName}, Message: fmt.Sprintf("person %q: the signing key %s is missing", person, name),
				})
				continue
			} else if err != nil {
				return nil, pillar.Position{File: name}.Errorf("cannot read the file: %v", err)
			}
			book.files[name], keys[person] = string(data), append(keys[person], signers.KeyFile{Name: name, Data: data})
		}
	}
	book.Digest = sync.OnceValue(func() string { return digest(book.files) })
	book.Compile = sync.OnceValues(func() (*Rules, error) {
		var policyErr, keyErr error
		rules.Policies, policyErr = policy.Compile(policies, f)
		rules.Signers, keyErr = signers.Parse(keys)
		if err := errors.Join(policyErr, keyErr); err != nil {
			return nil, err
		}
		rules.warnings = append(rules.warnings, rules.Policies.Warnings...)
		return rules, nil
	})
	return book, nil
}

func readKeyFile(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if len(data) > maxKeyFile {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxKeyFile>>20)
	}
	return data, err
}

func digest(files map[string]string) string {
	if len(files) == 0 {
		return ""
	}
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(h, "%q %q\n", name, files[name])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Diff shows how b differs from the accepted rules.
func (b *Rulebook) Diff(accepted *Rulebook) string {
	all := maps.Clone(accepted.files)
	maps.Copy(all, b.files)
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text.Write(diff.Diff("accepted/"+name, []byte(accepted.files[name]), name, []byte(b.files[name])))
	}
	return text.String()
}

// Broken is Blocked if the policies do not compile, and otherwise nil.
func (r *Rules) Broken() error {
	var blocks Blocked
	for _, finding := range r.Policies.Broken() {
		blocks = append(blocks, finding.String())
	}
	return blocks.orNil()
}

// Gaps says where a typo in the name of an env switches a rule off, or is nil. Nothing new is released under such rules.
func (r *Rules) Gaps() error { return errors.Join(r.Fleet.Gaps(), r.Policies.Gaps()) }
