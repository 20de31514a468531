package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// GitRepo is a repository with a work tree, on the branch main, driven by the real git.
type GitRepo struct {
	Dir string
	t   testing.TB
}

// NewGitRepo makes a repository with no commits.
func NewGitRepo(t testing.TB) *GitRepo {
	t.Helper()
	repo := &GitRepo{t.TempDir(), t}
	repo.Git("init", "--quiet", "--initial-branch", "main")
	return repo
}

// Commit writes files, commits everything in the work tree, and returns the commit's hash.
func (r *GitRepo) Commit(files map[string]string) string {
	r.t.Helper()
	r.stage(files)
	r.Git("commit", "--quiet", "--allow-empty", "--message", "Change the pillar")
	return r.Git("rev-parse", "HEAD")
}

// SigningKey is a *GPGKey or an *SSHKey.
type SigningKey interface {
	// gitOptions are the options of git that make it sign with the key.
	gitOptions() []string
}

// CommitSigned is Commit, with a signature.
func (r *GitRepo) CommitSigned(key SigningKey, files map[string]string) string {
	r.t.Helper()
	r.stage(files)
	r.GitSigning(key, "commit", "--quiet", "--allow-empty", "--message", "Change the pillar")
	return r.Git("rev-parse", "HEAD")
}

func (r *GitRepo) stage(files map[string]string) {
	r.t.Helper()
	for name, text := range files {
		WriteFile(r.t, filepath.Join(r.Dir, name), text)
	}
	r.Git("add", "--all")
}

// GitSigning is Git, and signs the commits that it makes, such as a merge.
func (r *GitRepo) GitSigning(key SigningKey, args ...string) string {
	r.t.Helper()
	return r.Git(slices.Concat(key.gitOptions(), []string{"-c", "commit.gpgSign=true"}, args)...)
}

// Git runs git in the repository, away from the user's configuration, and returns its output.
func (r *GitRepo) Git(args ...string) string {
	r.t.Helper()
	return r.GitWithInput("", args...)
}

// GitWithInput is Git, with text on standard input.
func (r *GitRepo) GitWithInput(input string, args ...string) string {
	r.t.Helper()
	cmd := r.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return strings.TrimSpace(output(r.t, cmd))
}

func (r *GitRepo) command(args ...string) *exec.Cmd {
	r.t.Helper()
	cmd := exec.Command(Program(r.t, "git"), args...)
	cmd.Dir = r.Dir
	// A fresh environment, because under a git hook GIT_DIR names the developer's own repository.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	return cmd
}

// WriteFile writes a private file, with the folders above it, and returns its path.
func WriteFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// output runs cmd, and ends the test if it fails.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}
