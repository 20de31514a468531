package compile

import (
	"bytes"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// warnOfRedefinition speaks up when two files choose one label for their grants. They
// merge into one grant that neither file asks for. A file may add keys to another's grant.
func warnOfRedefinition(grant form.Value) {
	if len(grant.Origins) < 2 {
		return
	}
	first, definitions := map[[2]string]pillar.Origin{}, map[pillar.Position]*pillar.Node{}
	for _, origin := range grant.Origins {
		// A file may be included twice. It defines the grant again only if its template gives other values.
		if known := definitions[origin.Position]; known != nil && sameValue(known, origin.Value) {
			continue
		}
		definitions[origin.Position] = origin.Value
		warned := false
		for _, key := range grantKeys(origin.Value) {
			earlier, found := first[key]
			if !found {
				first[key] = origin
			} else if !warned {
				grant.Position, warned = origin.Position, true
				grant.Warnf("%s has this label too and also sets %q, so the two merge into one grant; give each its own label", earlier.Position, key[0])
			}
		}
	}
}

// grantKeys lists what one file sets. Each class of privileges counts as a key.
func grantKeys(definition *pillar.Node) (keys [][2]string) {
	for _, entry := range definition.Entries {
		for _, class := range entry.Value.Entries {
			keys = append(keys, [2]string{entry.Key, class.Key})
		}
		if !slices.Contains([]pillar.Kind{pillar.Map, pillar.Null}, entry.Value.Kind) {
			keys = append(keys, [2]string{entry.Key})
		}
	}
	return keys
}

func sameValue(a, b *pillar.Node) bool {
	if a == b {
		return true
	}
	first, firstErr := a.MarshalJSON()
	second, secondErr := b.MarshalJSON()
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
