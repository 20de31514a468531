package rollout

import (
	"errors"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// Result is what came of a cluster's current release.
type Result int

// The results.
const (
	Unknown Result = iota
	Succeeded
	Failed
)

// ResultOfReport reads a node's report about the current generation.
func ResultOfReport(report protocol.NodeReport, current bundle.Generation, observeMode bool) Result {
	switch run := report.LastRun; {
	case !report.Primary || run.Generation != current || current == bundle.Generation{}, run.Interrupted:
	case len(run.Problems) > 0:
		return Failed
	case run.RevokeOnly:
	case observeMode || run.Pending == 0 && report.Applied == current:
		return Succeeded
	}
	return Unknown
}

// ResultOfApply reads the primary's answer. A failover or a lost connection says nothing about the release.
func ResultOfApply(mode states.Mode, result *states.Result, err error) Result {
	switch {
	case errors.Is(err, wire.ErrLost), errors.Is(err, wire.ErrInterrupted), errors.Is(err, agents.ErrNoPrimary):
		return Unknown
	case result == nil && err == nil, result != nil && result.RevokeOnly:
		return Unknown
	case err != nil || protocol.Outcome{Mode: mode, Result: result}.Failed():
		return Failed
	}
	return Succeeded
}
