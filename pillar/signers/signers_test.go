package signers_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/signers"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func keyFiles(texts ...string) []signers.KeyFile {
	var files []signers.KeyFile
	for _, text := range texts {
		files = append(files, signers.KeyFile{Name: "keys/file", Data: []byte(text)})
	}
	return files
}

// wantSigner checks a commit against kim's key files. It wants kim, or an error that begins with want.
func wantSigner(t *testing.T, source *testbed.GitRepo, id, want string, kims ...string) {
	t.Helper()
	source.Git("update-ref", "refs/heads/checked", id)
	repo, err := git.Open(git.Config{URL: source.Dir, Branch: "checked"}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	commit, err := repo.Fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	signers, err := signers.Parse(map[string][]signers.KeyFile{"kim": keyFiles(kims...)})
	if err != nil {
		t.Fatal(err)
	}
	got, err := signers.Signer(commit)
	if err != nil {
		got += err.Error()
	}
	if !strings.HasPrefix(got, want) {
		t.Errorf("Signer gives %q, want %q", got, want)
	}
}

func storeCommit(source *testbed.GitRepo, text string) string {
	return source.GitWithInput(text, "hash-object", "-w", "-t", "commit", "--stdin")
}

// signedBy stores a copy of an unsigned commit, with the signature that sign makes of it.
func signedBy(source *testbed.GitRepo, id string, sign func(payload string) string) string {
	payload := source.Git("cat-file", "commit", id) + "\n"
	header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(sign(payload)), "\n", "\n ")
	return storeCommit(source, strings.Replace(payload, "\n\n", header+"\n\n", 1))
}

func TestSignerVerifiesWhatGitSigned(t *testing.T) {
	withGPG := func(t *testing.T, algorithm string) (testbed.SigningKey, string) {
		key := testbed.NewGPGKey(t, algorithm)
		return key, key.PublicArmored
	}
	withSSH := func(t *testing.T, algorithm string) (testbed.SigningKey, string) {
		key := testbed.NewSSHKey(t, algorithm)
		return key, key.Public
	}
	for algorithm, newKey := range map[string]func(*testing.T, string) (testbed.SigningKey, string){
		"cv25519": withGPG, "rsa2048": withGPG, "ed25519": withSSH, "ecdsa": withSSH, "rsa": withSSH,
	} {
		t.Run(algorithm, func(t *testing.T) {
			source := testbed.NewGitRepo(t)
			key, public := newKey(t, algorithm)
			wantSigner(t, source, source.Commit(nil), "not signed", public)
			signed := source.CommitSigned(key, map[string]string{"top.sls": "1"})
			wantSigner(t, source, signed, "kim", public)
			wantSigner(t, source, signed, "signed by the unknown key")

			text := source.Git("cat-file", "commit", signed) + "\n"
			wantSigner(t, source, storeCommit(source, text+"more\n"), "bad signature", public)
			wantSigner(t, source, storeCommit(source, strings.Replace(text, "\ngpgsig ", "\nextra header\ngpgsig ", 1)), "bad signature", public)

			source.Git("switch", "--create", "side")
			source.GitSigning(key, "tag", "--sign", "--message", "A tag", "v1", source.Commit(nil))
			source.Git("switch", "main")
			source.GitSigning(key, "-c", "i18n.commitEncoding=ISO-8859-1", "merge", "--no-ff", "--message", "Caf\xe9", "v1")
			if text := source.Git("cat-file", "commit", "HEAD"); !strings.Contains(text, "\nmergetag ") || !strings.Contains(text, "\nencoding ") {
				t.Fatalf("the merge lacks the headers to be tested:\n%s", text)
			}
			wantSigner(t, source, "HEAD", "kim", public)
		})
	}
}

func TestReadsKeysAsPeopleSaveThem(t *testing.T) {
	source := testbed.NewGitRepo(t)
	gpgKey, sshKey := testbed.NewGPGKey(t, "cv25519"), testbed.NewSSHKey(t, "ed25519")
	byGPG, bySSH := source.CommitSigned(gpgKey, nil), source.CommitSigned(sshKey, nil)
	wantSigner(t, source, byGPG, "kim", gpgKey.GPG("", "--export"))
	for commit, text := range map[string]string{
		byGPG: testbed.NewGPGKey(t, "cv25519").PublicArmored + "\n" + gpgKey.PublicArmored,
		bySSH: "# laptop\n" + testbed.NewSSHKey(t, "ed25519").Public + "\n" + sshKey.Public,
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		wantSigner(t, source, commit, "kim", "\uFEFF"+windows)
		wantSigner(t, source, commit, "kim", wide)
	}
	for prefix, want := range map[string]string{
		`kim@example.com`: "kim",
		`kim@example.com,k@example.com namespaces="file,g*",valid-after="20200101",valid-before="29990101Z"`: "kim",
		`no-pty,command="a b"`:                    "kim",
		`kim@example.com valid-before="20200101"`: "signed by the expired key",
		`expiry-time="202001011200"`:              "signed by the expired key",
		`kim@example.com valid-after="29990101"`:  "signed by the key",
		`kim@example.com namespaces="file"`:       "signed by the key",
		`"Kim R" NAMESPACES="*,!git"`:             "signed by the key",
	} {
		wantSigner(t, source, bySSH, want, prefix+" "+sshKey.Public)
	}
}

func TestAnSSHSignatureMustBeForGit(t *testing.T) {
	source, key := testbed.NewGitRepo(t), testbed.NewSSHKey(t, "ed25519")
	plain := source.Commit(nil)
	for namespace, want := range map[string]string{"git": "kim", "file": "bad signature"} {
		wantSigner(t, source, signedBy(source, plain, func(payload string) string { return key.Sign(namespace, payload) }), want, key.Public)
	}
}

func TestADateDoesNotReviveAKey(t *testing.T) {
	source, ring := testbed.NewGitRepo(t), testbed.NewGPGKey(t, "cv25519")
	plain := source.Commit(nil)
	then := func(day, input string, args ...string) string {
		return ring.GPG(input, append([]string{"--faked-system-time", "202001" + day + "T000000!"}, args...)...)
	}
	sign := func(key string, options ...string) string {
		return signedBy(source, plain, func(payload string) string {
			return then("05", payload, append(options, "--local-user", key, "--armor", "--detach-sign")...)
		})
	}
	generate := func(name, expiry string) string {
		status := strings.Fields(then("01", "", "--status-fd", "1", "--quick-generate-key", name, "ed25519", "sign", expiry))
		return status[len(status)-1]
	}
	export := func(key string) string { return ring.GPG("", "--armor", "--export", key) }

	expired := generate("Expired", "1y")
	wantSigner(t, source, sign(expired), "signed by the expired key", export(expired))

	for expiry, want := range map[string]string{"never": "kim", "1y": "signed by the expired key"} {
		key := generate("Subkey "+expiry, "never")
		then("02", "", "--quick-add-key", key, "ed25519", "sign", expiry)
		wantSigner(t, source, sign(key), want, export(key))
	}

	key := generate("Revoked", "never")
	signed, before := sign(key), export(key)
	wantSigner(t, source, signed, "kim", before)
	wantSigner(t, source, sign(key, "--default-sig-expire", "1d"), "the signature has expired", before)
	certificate, err := os.ReadFile(filepath.Join(filepath.Dir(ring.PrivateFile), "openpgp-revocs.d", key+".rev"))
	if err != nil {
		t.Fatal(err)
	}
	ring.GPG(strings.Replace(string(certificate), ":-----BEGIN", "-----BEGIN", 1), "--import")
	wantSigner(t, source, signed, "signed by the revoked key", export(key))
	wantSigner(t, source, signed, "signed by the revoked key", before, export(key))
}

func TestRefusesBadKeyFiles(t *testing.T) {
	gpgKey, sshKey := testbed.NewGPGKey(t, "cv25519"), testbed.NewSSHKey(t, "ed25519")
	sshPrivate, err := os.ReadFile(sshKey.PrivateFile)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		gpgKey.PublicArmored:                              `for both "kim" and "lee"`,
		"\n" + sshKey.Public:                              `keys/lee:2: the key SHA256:`,
		gpgKey.GPG("", "--armor", "--export-secret-keys"): "private key",
		gpgKey.GPG("", "--export-secret-keys"):            "private key",
		string(sshPrivate):                                "private key",
		gpgKey.PublicArmored[:200]:                        "damaged",
		"# none\n":                                        "holds no key",
		"ssh-ed25519 AAAA":                                "keys/lee:1: this is not a public key",
		"@revoked * " + sshKey.Public:                     "not a public key",
		"*@example.com cert-authority " + sshKey.Public:   "not supported",
		`lee valid-before="soon" ` + sshKey.Public:        "not a time",
	} {
		_, err := signers.Parse(map[string][]signers.KeyFile{
			"kim": keyFiles(gpgKey.PublicArmored, sshKey.Public), "lee": {{Name: "keys/lee", Data: []byte(text)}},
		})
		if located, ok := errors.AsType[*pillar.Error](err); !ok || located.Position.File != "keys/lee" || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error in keys/lee with %q", err, want)
		}
	}
}
