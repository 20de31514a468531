package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// The master reads a revision from the remote repository, but the user means the one in the current folder.
// These functions make sure that the plan is for the commit that the user means.

// relativeToHead matches HEAD, HEAD~2, @ and the like.
var relativeToHead = regexp.MustCompile(`^(HEAD|@)($|[~^@])`)

func localCommit(ctx context.Context, rev string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}").Output()
	return strings.TrimSpace(string(out)), err
}

// revisionForMaster replaces HEAD by the checkout's commit.
func revisionForMaster(ctx context.Context, rev string) (string, error) {
	if !relativeToHead.MatchString(rev) {
		return rev, nil
	}
	commit, err := localCommit(ctx, rev)
	if err != nil {
		return "", fmt.Errorf("--rev %s means a commit of your checkout, and git finds none in this folder; give a branch or a hash", rev)
	}
	if edits, _ := exec.CommandContext(ctx, "git", "status", "--porcelain").Output(); len(edits) > 0 {
		printDiagnostic("warning", "the checkout has changes that are not committed, and the plan leaves them out")
	}
	return commit, nil
}

// checkPushed is an error if the checkout has a branch called rev with commits that planned lacks.
func checkPushed(ctx context.Context, rev, planned string) error {
	// The count fails where there is no such branch, or no such commit. Then the checkout is behind, or of another repository.
	ahead, _ := exec.CommandContext(ctx, "git", "rev-list", "--count", "--end-of-options", planned+"..refs/heads/"+rev, "--").Output()
	if count := strings.TrimSpace(string(ahead)); count != "" && count != "0" {
		return fmt.Errorf("the master has %s at commit %.8s, and your branch has commits that are not there; push it first, or plan --rev %.8[2]s", rev, planned)
	}
	return nil
}
