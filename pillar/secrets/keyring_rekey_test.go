package secrets_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func writeRekeyTree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

func readRekeyTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestRekeyChangesOnlyTheCiphertext(t *testing.T) {
	old, next := testbed.NewGPGKey(t, "rsa2048"), testbed.NewGPGKey(t, "cv25519")
	block := strings.TrimSpace(old.Encrypt("pw\n", "--comment", "kept"))
	lay := func(lineEnd string) string { return strings.ReplaceAll(block, "\n", lineEnd) }
	values := map[string]string{
		"block.sls":    "#!yaml|gpg\n# note \npassword: |\n    " + lay("\n    ") + "\nother:   |\n  " + lay("\n  "),
		"trimmed.sls":  "password: |-\n  " + strings.Replace(lay("\n  "), "\n  \n", "\n\n", 1) + "\n\n\n",
		"dos/init.sls": "\ufeffpassword: |\r\n  " + lay("\r\n  ") + "\r\nname: ü\r\n",
		"escaped.sls":  `password: "` + lay(`\n`) + `\n"  # note` + "\n",
		"single.sls":   "password: '" + lay(`\n`) + "'\n",
		"data.json":    `{"password": "` + lay(`\\n`) + `"}`,
	}
	untouched := map[string]string{
		"plain.sls":   "# A -----BEGIN PGP MESSAGE----- line starts a secret.\n# -----BEGIN PGP MESSAGE-----\n# ...\n",
		"README.md":   "-----BEGIN PGP MESSAGE-----\n\n...\n-----END PGP MESSAGE-----\n",
		".git/stored": block,
		"done.asc":    next.Encrypt("pw"),
		"image.png":   "\xff\xfe\x00\xd8\x01",
	}
	dir := writeRekeyTree(t, untouched)
	for name, text := range values {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	testbed.WriteFile(t, filepath.Join(dir, "comment.sls"), "  # "+strings.Replace(lay("\n  # "), "# \n", "#\n", 1)+"\n")
	outside := secretFile(t, block)
	if os.Symlink(outside, filepath.Join(dir, "link.sls")) != nil || os.Chmod(filepath.Join(dir, "block.sls"), 0o775) != nil {
		t.Fatal("cannot prepare the tree")
	}
	before := readRekeyTree(t, dir)

	changed, err := secretsWithKeys(t, old.PrivateFile).Rekey(dir, publicKeysOf(t, next.PublicArmored))
	want := []string{"block.sls", "comment.sls", "data.json", "dos/init.sls", "escaped.sls", "single.sls", "trimmed.sls"}
	if err != nil || !cmp.Equal(changed, want) {
		t.Fatalf("changed %v, %v; want %v", changed, err, want)
	}
	after, secrets := readRekeyTree(t, dir), secretsWithKeys(t, next.PrivateFile)
	// Cut out the ciphertext, and keep the margins and line ends around it.
	ciphertext := regexp.MustCompile(`(?s)(kept.*?)[hw][A-Za-z0-9+/]{63}.*?=[A-Za-z0-9+/]{4}([^A-Za-z0-9]*n?[^A-Za-z0-9]*END)`)
	for name := range after {
		if diff := cmp.Diff(ciphertext.ReplaceAllString(before[name], "$1$2"), ciphertext.ReplaceAllString(after[name], "$1$2")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	for name := range values {
		var data map[string]string
		if err := yaml.Unmarshal([]byte(after[name]), &data); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		wantPassword(t, secrets, gpgRef(data["password"]), "pw")
	}
	if got := next.GPG(regexp.MustCompile(`(?m)^  # ?`).ReplaceAllString(after["comment.sls"], ""), "--decrypt"); got != "pw\n" {
		t.Errorf("gpg decrypted %q", got)
	}
	if dos := after["dos/init.sls"]; strings.Count(dos, "\n") != strings.Count(dos, "\r\n") {
		t.Errorf("mixed line ends: %q", dos)
	}
	if info, err := os.Stat(filepath.Join(dir, "block.sls")); err != nil || info.Mode() != 0o775 {
		t.Errorf("the mode changed: %v, %v", info, err)
	}
	if content, _ := os.ReadFile(outside); string(content) != block {
		t.Error("a file outside the tree changed")
	}
	if again, err := secretsWithKeys(t, old.PrivateFile).Rekey(dir, publicKeysOf(t, next.PublicArmored)); len(again) != 0 || err != nil {
		t.Errorf("a second run changed %v, %v", again, err)
	}
}

func TestRekeyChangesNothingIfOneBlockFails(t *testing.T) {
	old, foreign := testbed.NewGPGKey(t, "cv25519"), testbed.NewGPGKey(t, "cv25519")
	block := old.Encrypt(secretCanary)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(block)
	files := map[string]string{
		"a.sls": block, "foreign.sls": "-----BEGIN PGP MESSAGE----- is the mark\n\n" + foreign.Encrypt(secretCanary),
		"unended.sls": block[:100] + "\n" + block, "folded.sls": strings.ReplaceAll(block, "\n", "\n\n"), "wide.sls": utf16,
	}
	dir := writeRekeyTree(t, files)
	_, err := secretsWithKeys(t, old.PrivateFile).Rekey(dir, publicKeysOf(t, old.PublicArmored))
	for _, want := range []string{
		"foreign.sls:3: the PGP block is encrypted to", "unended.sls:1: the PGP block has no", "folded.sls:1: the PGP block is not laid out", "wide.sls: the file is UTF-16",
	} {
		wantSecretError(t, err, want)
	}
	if diff := cmp.Diff(files, readRekeyTree(t, dir)); diff != "" {
		t.Error(diff)
	}
}
