package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// State is that of a commit status, by GitHub's name.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is what a forge shows beside a commit. A later one with the same Name replaces it.
type Status struct {
	Name        string `json:"name"`
	State       State  `json:"state"`
	Description string `json:"description"`
}

// SetStatus needs a token that may write commit statuses.
func (c *Client) SetStatus(ctx context.Context, commit string, status Status) error {
	if !fullHash.MatchString(commit) {
		return fmt.Errorf("forge: %q is not a full commit hash", commit)
	}
	status.Description = fmt.Sprintf("%.140s", status.Description) // That is GitHub's limit.
	err := c.service.setStatus(ctx, commit, status)
	if refused, ok := errors.AsType[*refusal](err); ok {
		err = fmt.Errorf("the server answered %d %s; check that the token may write commit statuses", refused.status, http.StatusText(refused.status))
	}
	return err
}

func (g github) setStatus(ctx context.Context, commit string, status Status) error {
	return g.api.post(ctx, g.repo+"/statuses/"+commit, map[string]string{"context": status.Name, "state": string(status.State), "description": status.Description})
}

// setStatus cancels a pending status before it sets another, since GitLab refuses to go from pending to pending.
func (g gitlab) setStatus(ctx context.Context, commit string, status Status) error {
	post := func(state string) error {
		return g.api.post(ctx, g.project+"/statuses/"+commit, map[string]string{"name": status.Name, "state": state, "description": status.Description})
	}
	if status.State == Failure {
		return post("failed")
	}
	err := post(string(status.State))
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusBadRequest && status.State == Pending {
		if err = post("canceled"); err == nil {
			err = post(string(Pending))
		}
	}
	return err
}
