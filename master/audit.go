package master

import (
	"context"
	"fmt"
	"io"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// AuditConfig says how much of the trail is kept.
type AuditConfig = trail.Config

// VerifyExport checks the hash chains in a copy of the trail that has one event a line. It needs no master.
func VerifyExport(export io.Reader) (wire.Verification, error) { return trail.VerifyExport(export) }

func openTrail(ctx context.Context, config Config, b *broker.Broker, keys *pki.Keys) (*trail.Trail, error) {
	sealKey, err := keys.Derive("trail")
	if err != nil {
		return nil, err
	}
	return trail.Open(ctx, b.Store, b.Disks, config.Audit, b.Replicas(), sealKey)
}

func (m *term) relay(ctx context.Context, node mtls.Identity, events []audit.Event) (struct{}, error) {
	err := m.trail.Relay(ctx, node, events)
	if err == nil {
		m.relayed.Add(float64(len(events)))
	}
	return struct{}{}, err
}

func (m *term) readTrail(ctx context.Context, _ mtls.Identity, request wire.AuditRequest) (wire.AuditPage, error) {
	if request.After > 0 { // The first page has checked the filter.
		return m.trail.Read(ctx, request)
	}
	known := trail.Names{Clusters: m.control.ClusterNames(), Actors: []string{string(mtls.Master)}}
	for _, enrolment := range m.store.Enrolments.All() {
		known.Actors = append(known.Actors, enrolment.Identity.String())
	}
	warnings, err := m.trail.CheckFilter(ctx, request, known)
	if err != nil {
		return wire.AuditPage{}, err
	}
	request.Wait = request.Wait && len(warnings) == 0 // Or they would be shown late.
	page, err := m.trail.Read(ctx, request)
	page.Warnings = warnings
	return page, err
}

// verifyTrail asks the ledgers first, so that whatever they have handed over is within the part that is read.
func (m *term) verifyTrail(ctx context.Context, _ mtls.Identity, _ struct{}) (wire.Verification, error) {
	ends, unchecked := m.control.ChainEnds(ctx)
	verification, err := m.trail.Verify(ctx, ends)
	verification.Findings = append(verification.Findings, unchecked...)
	if len(unchecked) > 0 {
		verification.NotChecked = append(verification.NotChecked, fmt.Sprintf("the latest events of the clusters that are listed as unchecked (%d)", len(unchecked)))
	}
	return verification, err
}
