package control

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// origin is one page of a cluster's history.
type origin = access.Page

func (c *Controller) loadOrigins() (err error) {
	c.origins, err = store.Load[origin](c.Store, "origin")
	return err
}

func (c *cluster) originKey(page int) string { return fmt.Sprint(page, "-", c.name) }

func (c *cluster) originHistory() (history access.History) {
	for {
		page, found := c.origins.Get(c.originKey(len(history)))
		if !found {
			return history
		}
		history = append(history, page)
	}
}

// noteOrigins credits a release with what it is the first to declare. A renewal, which has no review, declares nothing new.
func (c *cluster) noteOrigins(ctx context.Context, candidate *release.Candidate, next wire.Release, review *review) error {
	if review == nil {
		return nil
	}
	// Only where approvals are needed does anything vouch for who the authors are.
	people := audit.Data{Authors: []string{next.Author}}
	review.decision.credit(&people)
	entry := access.Entry{Commit: next.Commit, Authors: people.Authors, Approvers: people.Approvers, Time: time.Now().UTC().Truncate(time.Millisecond)}
	before := c.originHistory()
	for i, page := range before.Note(entry, candidate.Desired, *review.Plan) {
		if i < len(before) && reflect.DeepEqual(page, before[i]) {
			continue
		}
		if err := c.origins.Put(ctx, c.originKey(i), page); err != nil {
			return err
		}
	}
	return nil
}
