package reconcile

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

// origins stores, in pages, which release first declared each thing in each cluster.
type origins struct{ table *store.Table[access.Page] }

func originKey(cluster string, page int) string { return fmt.Sprint(page, "-", cluster) }

func (o origins) history(cluster string) (history access.History) {
	for {
		page, found := o.table.Get(originKey(cluster, len(history)))
		if !found {
			return history
		}
		history = append(history, page)
	}
}

// add credits a release with what it is the first to declare.
func (o origins) add(ctx context.Context, r *Review) error {
	// The authors are verified only where approvals are needed.
	people := audit.Data{Authors: []string{r.Author}}
	r.Decision.Credit(&people)
	entry := access.Entry{Commit: r.Commit, Authors: people.Authors, Approvers: people.Approvers, Time: time.Now().UTC().Truncate(time.Millisecond)}
	before := o.history(r.Cluster.Name)
	for i, page := range before.Note(entry, r.Desired, *r.Plan) {
		if i < len(before) && reflect.DeepEqual(page, before[i]) {
			continue
		}
		if err := o.table.Put(ctx, originKey(r.Cluster.Name, i), page); err != nil {
			return err
		}
	}
	return nil
}
