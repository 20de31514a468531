package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/journal"
)

// Disks is the embedded server's disk, or those of the external ones.
type Disks struct {
	journal.Disk
	broker *Broker
	// One of these is nil.
	local   *disk.Local
	cluster *disk.Cluster
}

func openDisks(b *Broker) (*Disks, error) {
	if b.external() {
		cluster := &disk.Cluster{Servers: len(b.config.Servers)}
		return &Disks{Disk: cluster, broker: b, cluster: cluster}, nil
	}
	local, err := disk.Open(b.config.StoreDir)
	return &Disks{Disk: local, broker: b, local: local}, err
}

// Spaces gives those that could be measured.
func (d *Disks) Spaces() []disk.Space {
	if d.local == nil {
		return d.cluster.Spaces()
	}
	if space, err := disk.Measure(d.broker.config.StoreDir); err == nil {
		return []disk.Space{space}
	}
	return nil
}

// Allocate takes the space of the reserves that have been opened, if they lack it and there is room.
func (d *Disks) Allocate() error {
	if d.local == nil {
		return nil
	}
	return d.local.Allocate()
}

// DropReserves removes what earlier streams of these names have left.
func (d *Disks) DropReserves(streams ...string) (err error) {
	for _, stream := range streams {
		if d.local != nil {
			err = errors.Join(err, d.local.DropReserve(stream))
		}
	}
	return err
}

// Maintain asks external servers for their space. It restarts an embedded one whose
// JetStream has met a full disk, once there is room. The broker must not be closed meanwhile.
func (d *Disks) Maintain(ctx context.Context) error {
	if d.local == nil {
		d.cluster.Report(d.askSpaces(ctx))
		return nil
	}
	if d.local.Recovered() {
		d.broker.config.Logger.Warn("restarting the broker, whose JetStream had met a full disk")
		d.broker.shutDown()
		d.local.SetFailed(false)
		if err := d.broker.serve(); err != nil {
			d.local.SetFailed(true)
			return fmt.Errorf("restarting the broker: %w", err)
		}
	}
	return d.local.Allocate()
}

// askSpaces goes by each server's max_file_store, since a server does not tell how much of its disk is free.
func (d *Disks) askSpaces(ctx context.Context) (spaces []disk.Space) {
	if !d.broker.system.IsConnected() {
		return nil
	}
	answers, _ := askServers[server.Varz](ctx, d.broker, "VARZ", server.VarzOptions{}) // That servers are down shows elsewhere.
	for _, answer := range answers {
		if config, stats := answer.JetStream.Config, answer.JetStream.Stats; config != nil && stats != nil {
			limit := max(uint64(config.MaxStore), stats.Store)
			spaces = append(spaces, disk.Space{Owner: "the NATS server " + answer.Name, Place: "its max_file_store", Used: stats.Store, Free: limit - stats.Store})
		}
	}
	slices.SortFunc(spaces, func(a, b disk.Space) int { return cmp.Compare(a.Owner, b.Owner) })
	return spaces
}
