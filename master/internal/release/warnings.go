package release

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// AddWarnings gives the outcomes of the checked clusters, in their order, the warnings that
// no candidate holds: those of a state that is not valid, of files that no cluster reads, and more.
// The files are about the whole tree, whereas a candidate is kept while its own files stay the same.
func (r *Revision) AddWarnings(ctx context.Context, checked []fleet.Cluster, outcomes []protocol.Outcome, more []*pillar.Error) {
	warnings := r.unread(ctx, checked)
	// The other clusters are rendered only if there is a file that they might read.
	if all := r.Fleet.Clusters(); len(warnings) > 0 && len(all) > len(checked) {
		warnings = r.unread(ctx, all)
	}
	for i, cluster := range checked {
		done, _ := r.render(ctx, cluster.Name) // The outcome has the error.
		warn(&outcomes[i], slices.Concat(done.warnings, warnings, more))
	}
}

// unread finds nothing while a cluster fails to render, because what it would read is not known.
func (r *Revision) unread(ctx context.Context, clusters []fleet.Cluster) []*pillar.Error {
	renderings := ForEach(clusters, cap(r.compiling), func(cluster fleet.Cluster) rendering {
		done, _ := r.render(ctx, cluster.Name) // A file that is not read is often why a state is not valid.
		return done
	})
	if len(clusters) == 0 || slices.ContainsFunc(renderings, func(done rendering) bool { return !done.rendered }) {
		return nil
	}
	survey := pillar.Survey{Unlisted: !r.Fleet.Listed(), Cluster: clusters[0].Cluster, Declares: compile.Declares}
	for _, done := range renderings {
		survey.Inputs = append(survey.Inputs, done.inputs)
	}
	return r.tree.Unread(ctx, survey)
}
