// Package forge asks GitHub or GitLab which merged request brought a commit onto a branch, who wrote it and who approved it.
package forge

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	keptAnswers   = 10_000
	lookupTimeout = 2 * time.Minute
	// A forge learns of a merge a moment after git does, so an answer without a request is soon asked
	// for again. The wait doubles, or commits that really were pushed would use up the rate limit.
	firstRecheck = 2 * time.Second
	lastRecheck  = 2 * time.Minute
)

var fullHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Client is safe for concurrent use.
type Client struct {
	config  Config
	find    func(ctx context.Context, commit, branch string) (*Request, error)
	now     func() time.Time
	flights singleflight.Group
	answers *lru.Cache[string, answer]
}

type answer struct {
	request *Request
	err     error
	at      time.Time
	// life is how long an answer without a request holds.
	life time.Duration
}

// New checks the configuration. It contacts nobody.
func New(config Config) (*Client, error) { return newClient(config, time.Now) }

func newClient(config Config, now func() time.Time) (*Client, error) {
	api, err := newAPI(config, now)
	if err != nil {
		return nil, fmt.Errorf("forge: %w", err)
	}
	c := &Client{config: config, now: now, find: github{api, "/repos/" + config.Project}.find}
	if config.Kind == GitLab {
		c.find = gitlab{api, "/projects/" + url.PathEscape(config.Project)}.find
	}
	c.answers, err = lru.New[string, answer](keptAnswers)
	return c, err
}

// Kind is GitHub or GitLab.
func (c *Client) Kind() string { return c.config.Kind }

// Merged returns the merged request that brought commit, which is on the first-parent line of branch,
// onto that branch. It returns nil for a direct push, and for a merge commit that brings in anything but the
// request's head. What files a merge commit holds, the forge does not check: ask pillar.Repository.Merged too.
func (c *Client) Merged(ctx context.Context, commit, branch string) (*Request, error) {
	if !fullHash.MatchString(commit) || branch == "" {
		return nil, fmt.Errorf("forge: %q on %q is not a full commit hash on a branch", commit, branch)
	}
	key := commit + " " + branch
	found, fresh := c.recall(key)
	if !fresh {
		// The lookup outlives a caller that gives up, since others may be waiting for it.
		flight := c.flights.DoChan(key, func() (any, error) { return c.lookUp(context.WithoutCancel(ctx), key, commit, branch), nil })
		select {
		case result := <-flight:
			found = result.Val.(answer)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if found.request == nil {
		return nil, found.err
	}
	return &Request{found.request.URL, slices.Clone(found.request.Authors), slices.Clone(found.request.Approvers)}, nil
}

func (c *Client) recall(key string) (found answer, fresh bool) {
	found, ok := c.answers.Get(key)
	return found, ok && (found.request != nil || c.now().Before(found.at.Add(found.life)))
}

func (c *Client) lookUp(ctx context.Context, key, commit, branch string) answer {
	last, fresh := c.recall(key)
	if fresh {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	request, err := c.find(ctx, commit, branch)
	if err != nil {
		request, err = nil, fmt.Errorf("%s project %s: %w", c.config.Kind, c.config.Project, err)
	}
	found := answer{request, err, c.now(), min(max(2*last.life, firstRecheck), lastRecheck)}
	c.answers.Add(key, found)
	return found
}
