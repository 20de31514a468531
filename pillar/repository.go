package pillar

import "github.com/pgpillar/pgpillar/pillar/internal/git"

// RepositoryConfig says where the pillar's git repository is, which branch to follow, and how to log in.
type RepositoryConfig = git.Config

// Repository is a cache of the pillar's git repository, with the methods Fetch, Branch,
// Resolve, Descends, Merged, Combines and Beyond. It is safe for concurrent use, and needs no git program.
type Repository = git.Repository

// Commit is one version of the pillar. Its Files stay readable after a force push.
type Commit = git.Commit

// CheckRepositoryFormat refuses a repository on disk that cannot be followed, such as one
// with SHA-256 hashes. A folder that holds no repository passes.
func CheckRepositoryFormat(dir string) error { return git.CheckFormat(dir) }

// OpenRepository checks config and opens the cache in cacheDir, which belongs to
// this Repository alone. It does not contact the repository.
func OpenRepository(config RepositoryConfig, cacheDir string) (*Repository, error) {
	return git.Open(config, cacheDir)
}
