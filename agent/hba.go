package agent

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// hbaWatchTime is how long after a release a member expects its pg_hba to change. Its regular reports cover the rest.
const hbaWatchTime = 30 * time.Second

// hbaWatch checks this node's own pg_hba, which the leader cannot see.
type hbaWatch struct {
	engine  *apply.Engine
	release func() bundle.Release
	// released is raised for each new release.
	released daemon.Signal
	// marked is true while the file may have lines of pgpillar's, which must go after the last connects_from has.
	marked atomic.Bool
}

// report is nil, and costs nothing, where connects_from is not in use.
func (w *hbaWatch) report(ctx context.Context, primary bool) *protocol.HBAReport {
	release := w.release()
	uses := release.Desired.UsesHBA()
	switch {
	case !uses && (primary || !w.marked.Load()):
		return nil
	case primary:
		return &protocol.HBAReport{}
	}
	report, err := w.engine.CheckHBA(ctx, release)
	if err != nil {
		return &protocol.HBAReport{Behind: true, Problems: []string{"pg_hba was not checked: " + err.Error()}}
	}
	w.marked.Store(uses || report.Marked)
	return &report
}

// run has a broken file reported at once, because the server cannot start again until the leader takes the lines back.
func (w *hbaWatch) run(ctx context.Context, leading *atomic.Bool, reportDue daemon.Signal) {
	var known []hba.Line
	for w.released.Wait(ctx, time.Hour) {
		lines := w.release().Desired.HBALines()
		changed := !slices.Equal(lines, known)
		known = lines
		for end := time.Now().Add(hbaWatchTime); time.Now().Before(end) && !leading.Load(); {
			report := w.report(ctx, false)
			if report == nil || !changed && len(report.Problems) == 0 {
				break
			}
			if len(report.Broken) > 0 {
				reportDue.Raise()
			}
			if !daemon.Sleep(ctx, time.Second) {
				return
			}
		}
	}
}

func (a *Agent) rejectHBALines(_ context.Context, _ mtls.Identity, broken []states.FailedLine) (done struct{}, _ error) {
	a.engine.RejectHBALines(broken)
	a.runSoon(cause{})
	return done, nil
}
