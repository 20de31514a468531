package jinja

import (
	"encoding/hex"
	"strings"
)

// A placeholder holds only characters that YAML and JSON leave alone.
const (
	placeholderPrefix = "pgpillar_vault_"
	placeholderSuffix = "_end"
)

// Reference is a secret in Vault that a template named with
// salt['vault.read_secret']. It is printed as a placeholder that spells out the
// path and the key, so it keeps its meaning from one render to the next.
type Reference struct {
	Path, Key string
}

func (ref Reference) placeholder() String {
	return String(placeholderPrefix + hex.EncodeToString([]byte(ref.Path)) + "_" + hex.EncodeToString([]byte(ref.Key)) + placeholderSuffix)
}

// HasReference reports whether a placeholder stands anywhere in text.
func HasReference(text string) bool {
	return strings.Contains(text, placeholderPrefix)
}

// ParseReference reads a text that is one placeholder and nothing else.
func ParseReference(text string) (Reference, bool) {
	body := strings.TrimSuffix(strings.TrimPrefix(text, placeholderPrefix), placeholderSuffix)
	hexPath, hexKey, _ := strings.Cut(body, "_")
	path, pathErr := hex.DecodeString(hexPath)
	key, keyErr := hex.DecodeString(hexKey)
	ref := Reference{string(path), string(key)}
	if pathErr != nil || keyErr != nil || string(ref.placeholder()) != text {
		return Reference{}, false
	}
	return ref, true
}
