package reconcile

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

func originKey(cluster string, page int) string { return fmt.Sprint(page, "-", cluster) }

// Origins says which release first declared each thing in a cluster.
func (r *Reconciler) Origins(cluster string) (history access.History) {
	for {
		page, found := r.origins.Get(originKey(cluster, len(history)))
		if !found {
			return history
		}
		history = append(history, page)
	}
}

// addOrigins credits a release with what it is the first to declare.
func (r *Reconciler) addOrigins(ctx context.Context, review *Review) error {
	// The authors are verified only where approvals are needed.
	var people audit.Data
	if review.credit(&people); people.Approvers == nil {
		people.Authors = []string{review.Author}
	}
	entry := access.Entry{Commit: review.Commit, Authors: people.Authors, Approvers: people.Approvers, Time: time.Now().UTC().Truncate(time.Millisecond)}
	before := r.Origins(review.Cluster.Name)
	for i, page := range before.Note(entry, review.Desired, *review.Plan) {
		if i < len(before) && reflect.DeepEqual(page, before[i]) {
			continue
		}
		if err := r.origins.Put(ctx, originKey(review.Cluster.Name, i), page); err != nil {
			return err
		}
	}
	return nil
}
