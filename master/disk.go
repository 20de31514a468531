package master

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/pkg/checkup"
)

// diskNotice is the share of a disk that is worth a warning.
const diskNotice = 0.9

// diskWatch says when the disks are full, and has the master go on when they have room again.
type diskWatch struct {
	disks *broker.Disks
	// cacheDir is measured too if the broker is external.
	cacheDir string
	log      *slog.Logger
	resume   func()
	// full and failing are the results of the last check.
	full, failing bool
}

func (m *Master) watchDisks(ctx context.Context) error {
	m.disks = &diskWatch{disks: m.broker.Disks, log: m.log, resume: func() {
		if active := m.active.Load(); active != nil {
			active.Source.Poke()
			active.Clusters.CatchUp()
		}
	}}
	if m.config.NATS.external() {
		m.disks.cacheDir = m.config.path(gitDir)
	}
	m.disks.exposeMetrics(m.registry)
	m.every(ctx, time.Second, m.disks.check)
	return nil
}

func (w *diskWatch) check(ctx context.Context) {
	err := w.disks.Maintain(ctx)
	if err != nil && !w.failing {
		w.log.Error("could not check the disk or allocate its reserve", "error", err)
	}
	full := w.disks.Room()
	switch {
	case full != nil && !w.full:
		w.log.Error("changes have stopped", "error", full)
	case full == nil && w.full:
		w.log.Info("the disk has room again")
		w.resume()
	}
	w.full, w.failing = full != nil, err != nil
}

func (w *diskWatch) spaces() []disk.Space {
	spaces := w.disks.Spaces()
	if w.cacheDir == "" {
		return spaces
	}
	if space, err := disk.Measure(w.cacheDir); err == nil {
		spaces = append(spaces, space)
	}
	return spaces
}

func (w *diskWatch) exposeMetrics(registry *prometheus.Registry) {
	gauge := func(name, help string, read func() float64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "pgpillar_master_" + name, Help: help}, read)
	}
	gauge("disk_used_ratio", "How much of the fullest disk is used, of the master's and those of external NATS servers.", func() (fullest float64) {
		for _, space := range w.spaces() {
			fullest = max(fullest, space.Ratio())
		}
		return fullest
	})
	gauge("disk_full", "1 while a full disk stops all changes but locks, revokes and the deletion of keys.", func() float64 {
		if w.disks.Room() != nil {
			return 1
		}
		return 0
	})
}

// examineDisks is for `doctor`. full says why changes have stopped, or is nil.
func examineDisks(spaces []disk.Space, full error) (checks checkup.List) {
	if full != nil {
		checks.Fail("disk", full.Error(), "")
		return checks
	}
	for _, space := range spaces {
		if space.Ratio() > diskNotice {
			checks.Warn("disk", space.String(), "make room there, or shorten audit.retention; changes stop when the disk is full")
		} else {
			checks.Pass("disk", space.String())
		}
	}
	return checks
}
