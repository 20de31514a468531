package forward

import (
	"context"
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// dialMaster opens the connection for requests, since the other reaches only the trail. It keeps the certificate renewed until stop is called.
func (f Forwarder) dialMaster(ctx context.Context) (conn *wire.Conn, stop func(), err error) {
	f.Endpoint.ForKeys = true
	var renewer *enrolment.Renewer
	if f.Once {
		conn, err = f.Endpoint.Dial()
	} else {
		conn, renewer, err = enrolment.KeepEnrolled(f.Endpoint, f.Log.With("connection", "keys"), func() {})
	}
	if err != nil {
		return nil, nil, err
	}
	if err := conn.Listen(ctx); err != nil {
		conn.Close()
		return nil, nil, err
	}
	if f.Once {
		if _, err := enrolment.RenewFiles(ctx, f.Endpoint, conn); err != nil {
			f.Log.Warn("could not renew the certificate", "error", err)
		}
		return conn, conn.Close, nil
	}
	renewing := daemon.NewWorkers(ctx)
	renewing.Go(renewer.Run)
	return conn, func() {
		renewing.Stop()
		conn.Close()
	}, nil
}

// openConsumer asks the master which consumer is this SIEM's, and then for the replay, if there is one.
func (f Forwarder) openConsumer(ctx context.Context, master *wire.Conn) (name string, err error) {
	ask := func(doing string, request protocol.ConsumerRequest) error {
		return f.retry(ctx, doing, func() (err error) {
			name, err = protocol.OpenConsumer.Ask(ctx, master, request)
			return err
		})
	}
	switch err := ask("asking for the consumer", protocol.ConsumerRequest{}); {
	case err != nil:
		return "", err
	case f.Consumer != "" && f.Consumer != name:
		return "", fmt.Errorf("the configuration names the consumer %q, but this certificate reads %q; write `consumer: %[2]s` there", f.Consumer, name)
	case f.Since.IsZero():
		return name, nil
	}
	err = ask("asking for the replay", protocol.ConsumerRequest{Since: f.Since})
	return name, err
}
