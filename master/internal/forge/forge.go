// Package forge asks GitHub or GitLab which merged request brought a commit onto a branch, who wrote it and who approved it.
package forge

import (
	"context"
	"errors"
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

// ErrNoAccount says that nobody has a login.
var ErrNoAccount = errors.New("no account has this login")

// service is GitHub or GitLab.
type service interface {
	find(ctx context.Context, commit, branch string) ([]Request, error)
	setStatus(ctx context.Context, commit string, status Status) error
	account(ctx context.Context, login string) (Account, error)
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	host    string
	service service
	now     func() time.Time
	flights singleflight.Group
	answers *lru.Cache[string, answer]
}

type answer struct {
	requests []Request
	err      error
	at       time.Time
	// life is how long an answer holds that may yet change.
	life time.Duration
}

// New checks the configuration. It contacts nobody.
func New(config Config) (*Client, error) { return newClient(config, time.Now) }

func newClient(config Config, now func() time.Time) (*Client, error) {
	api, err := newAPI(config, now)
	if err != nil {
		return nil, fmt.Errorf("forge: %w", err)
	}
	c := &Client{config: config, host: origin(api.root), now: now, service: github{api, "/repos/" + config.Project}}
	if config.Kind == GitLab {
		c.service = gitlab{api, "/projects/" + url.PathEscape(config.Project)}
	}
	c.answers, err = lru.New[string, answer](keptAnswers)
	return c, err
}

// Kind is GitHub or GitLab.
func (c *Client) Kind() string { return c.config.Kind }

// Host names the server. An account's ID means nothing on another.
func (c *Client) Host() string { return c.host }

// Account returns the account that has a login now.
func (c *Client) Account(ctx context.Context, login string) (Account, error) {
	account, err := c.service.account(ctx, login)
	if err == nil && account.ID == 0 {
		err = ErrNoAccount
	}
	return account, err
}

// Merged returns the merged request that brought commit, which is on the first-parent line of branch, onto that
// branch; for a stack that was merged at once, all its requests. It returns none for a direct push, and for a merge
// commit that brings in anything else. The forge does not check a merge commit's files: ask git.Repository.Merged too.
func (c *Client) Merged(ctx context.Context, commit, branch string) ([]Request, error) {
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
	var requests []Request
	for _, request := range found.requests {
		requests = append(requests, request.clone())
	}
	return requests, found.err
}

func (c *Client) recall(key string) (found answer, fresh bool) {
	found, ok := c.answers.Get(key)
	// A forge records a push a moment after it happened, so a missing pusher may yet turn up.
	final := len(found.requests) > 0 && !slices.ContainsFunc(found.requests, func(r Request) bool { return r.Incomplete != "" })
	return found, ok && (final || c.now().Before(found.at.Add(found.life)))
}

func (c *Client) lookUp(ctx context.Context, key, commit, branch string) answer {
	last, fresh := c.recall(key)
	if fresh {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	requests, err := c.service.find(ctx, commit, branch)
	if err != nil {
		requests, err = nil, fmt.Errorf("%s project %s: %w", c.config.Kind, c.config.Project, err)
	}
	found := answer{requests, err, c.now(), min(max(2*last.life, firstRecheck), lastRecheck)}
	c.answers.Add(key, found)
	return found
}
