package apply

import (
	"context"

	"github.com/pgpillar/pgpillar/states"
)

// Describe returns a desired state that the server already meets. It writes nothing.
func (e *Engine) Describe(ctx context.Context) (states.Description, error) {
	snapshot, err := e.Inspect(ctx)
	if err != nil {
		return states.Description{}, err
	}
	return states.Describe(snapshot)
}
