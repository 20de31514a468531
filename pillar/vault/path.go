package vault

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CleanPath drops the slashes around a path, and refuses one that Vault, or a proxy before it, could take for another.
func CleanPath(path string) (string, error) {
	path = strings.Trim(path, "/")
	for name := range strings.SplitSeq(path, "/") {
		if !IsName(name) {
			return "", fmt.Errorf(`%q is not a valid Vault path: no part may be empty, "." or "..", have spaces around it, or hold ?, #, %% or \`, path)
		}
	}
	return path, nil
}

// IsName reports whether name can be one part of a path.
func IsName(name string) bool {
	return name != "" && name != "." && name != ".." && name == strings.TrimSpace(name) && utf8.ValidString(name) &&
		!strings.ContainsAny(name, `/?#%\`) && !strings.ContainsFunc(name, unicode.IsControl)
}
