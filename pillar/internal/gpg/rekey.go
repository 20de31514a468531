package gpg

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/pgpillar/pgpillar/pkg/textfile"
)

// blockStart finds a block's first line and the line end that it uses, which may be written out as an escape.
// A marker with more text behind it is a mention, not a block.
var blockStart = regexp.MustCompile(messageBegin + `[ \t]*(\r?\n|\\r\\n|\\+n)`)

// Fault is a block that cannot be re-encrypted.
type Fault struct {
	Line int
	Err  error
}

// Rekey returns the content of a file with each block encrypted to other keys, and every other byte as it was.
// A malformed block in prose or in a comment is taken for an example, and left.
func (k *Keyring) Rekey(content string, prose bool, to *PublicKeys) (string, []Fault) {
	if blockStart.Match(textfile.Decode([]byte(content))) && !blockStart.MatchString(content) {
		return content, []Fault{{Err: errors.New("the file is UTF-16; save it as UTF-8")}}
	}
	var out strings.Builder
	var faults []Fault
	done := 0
	starts := blockStart.FindAllStringSubmatchIndex(content, -1)
	for i, start := range starts {
		limit := len(content)
		if i+1 < len(starts) {
			limit = starts[i+1][0]
		}
		lead := content[strings.LastIndexByte(content[:start[0]], '\n')+1 : start[0]]
		old, err := readLayout(content[start[0]:limit], content[start[2]:start[3]])
		if err != nil && (prose || strings.HasPrefix(strings.TrimSpace(lead), "#")) {
			continue
		}
		var renewed string
		if err == nil {
			renewed, err = k.rekeyBlock(old, to)
		}
		if err != nil {
			faults = append(faults, Fault{1 + strings.Count(content[:start[0]], "\n"), err})
			continue
		}
		out.WriteString(content[done:start[0]] + renewed)
		done = start[0] + len(old.text)
	}
	return out.String() + content[done:], faults
}

func (k *Keyring) rekeyBlock(old layout, to *PublicKeys) (string, error) {
	plain, err := k.decrypt(old.message)
	if err != nil {
		// During a rollover, new secrets are already written for the new key alone.
		lacks := func(key *openpgp.Entity) bool { return !old.message.addressedTo(openpgp.EntityList{key}) }
		if !old.message.addressedTo(k.keys.EntityList) && !slices.ContainsFunc(to.keys, lacks) {
			return old.text, nil
		}
		return "", err
	}
	armored, err := to.Encrypt(plain)
	if err != nil {
		return "", err
	}
	return old.refill(armored), nil
}

// layout is a block as it stands in a file.
type layout struct {
	text    string
	message message
	lineEnd string
	// margin is what precedes each line after the first: indentation, and perhaps a comment sign.
	margin string
	// head is the lines up to and with the empty one.
	head []string
}

// readLayout reads the block at the start of text.
func readLayout(text, lineEnd string) (layout, error) {
	inside, _, found := strings.Cut(text, messageEnd)
	if !found {
		return layout{}, errUnended
	}
	l := layout{text: inside + messageEnd, lineEnd: lineEnd}
	lines := strings.Split(l.text, lineEnd)
	l.margin = strings.TrimSuffix(lines[len(lines)-1], messageEnd)
	bare := make([]string, len(lines))
	for i, line := range lines {
		bare[i] = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), strings.TrimSpace(l.margin)))
	}
	// More empty lines mean that YAML folds this block, and would fold the new one wrongly.
	empty := slices.Index(bare, "")
	if empty < 0 || slices.Contains(bare[empty+1:], "") {
		return layout{}, errArmor
	}
	l.head = lines[:empty+1]
	var err error
	l.message, err = parseMessage(bare)
	return l, err
}

// refill lays out a new block like this one, under the same header lines.
func (l layout) refill(armored string) string {
	_, body, _ := strings.Cut(strings.TrimSpace(armored), "\n\n")
	return strings.Join(l.head, l.lineEnd) + strings.ReplaceAll("\n"+body, "\n", l.lineEnd+l.margin)
}
