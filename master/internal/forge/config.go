package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// The kinds of forge.
const (
	GitHub = "github"
	GitLab = "gitlab"
)

var (
	githubProject = regexp.MustCompile(`^[\w-][\w.-]*/\.*[\w-][\w.-]*$`)
	gitlabProject = regexp.MustCompile(`^(\d+|[\w.-]+(/[\w.-]+)+)$`)
)

// Config says where the pillar's pull or merge requests are.
type Config struct {
	Kind string `yaml:"kind"`
	// URL is the root of the REST API, by default that of the public service.
	URL string `yaml:"url,omitempty"`
	// Project is OWNER/NAME or, on GitLab, a longer path or a number.
	Project string `yaml:"project"`
	// TokenFile is read at each use, so it can be replaced while the master runs.
	TokenFile string `yaml:"token_file"`
	CAFile    string `yaml:"ca_file,omitempty"`
	// CommitStatus shows beside each commit how far it has come.
	CommitStatus bool `yaml:"commit_status,omitempty"`
}

// ResolvePaths makes relative paths relative to base.
func (c *Config) ResolvePaths(base string) {
	for _, path := range []*string{&c.TokenFile, &c.CAFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(base, *path)
		}
	}
}

// check returns the root of the API. Its errors quote neither url nor project, where a token may have been put.
func (c Config) check() (*url.URL, error) {
	public, suffix, project := "https://api.github.com", "", githubProject
	switch c.Kind {
	case GitHub:
	case GitLab:
		public, suffix, project = "https://gitlab.com", "/api/v4", gitlabProject
	default:
		return nil, fmt.Errorf("kind is %q; use %s or %s", c.Kind, GitHub, GitLab)
	}
	root, err := url.Parse(strings.TrimSuffix(strings.TrimRight(cmp.Or(c.URL, public), "/"), suffix) + suffix)
	switch {
	case err != nil || root.Hostname() == "" || (root.Scheme != "https" && root.Scheme != "http"):
		return nil, fmt.Errorf("url is not an https address; give the root of the API, such as %s", public+suffix)
	case root.User != nil || strings.ContainsAny(c.URL, "?#"):
		return nil, errors.New("url must hold only a host and a path; give the token in token_file")
	case root.Scheme == "http" && root.Hostname() != "localhost" && !net.ParseIP(root.Hostname()).IsLoopback():
		return nil, errors.New("url is plain http, so anyone on the way could read the token and forge approvals; use https")
	case !project.MatchString(c.Project) || strings.HasSuffix(c.Project, ".git"):
		return nil, errors.New("project must be the repository's path without .git, such as platform/pillar")
	case c.TokenFile == "":
		return nil, errors.New("token_file is not set; give a file with a token that may read the project")
	}
	return root, nil
}
