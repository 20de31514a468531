package forward

import (
	"context"
	"sync"
)

// keepCertificate renews over a second connection, since the first reaches only the trail.
func (f Forwarder) keepCertificate(ctx context.Context) (stop func(), err error) {
	if f.Once {
		if err := f.renewOnce(ctx); err != nil {
			f.Log.Warn("could not renew the certificate", "error", err)
		}
		return func() {}, nil
	}
	conn, renewer, err := f.Endpoint.ForKeys().KeepEnrolled(f.Log.With("connection", "keys"), func() {})
	if err != nil {
		return nil, err
	}
	if err := conn.Listen(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { renewer.Run(ctx) })
	return func() {
		cancel()
		renewing.Wait()
		conn.Close()
	}, nil
}

func (f Forwarder) renewOnce(ctx context.Context) error {
	conn, err := f.Endpoint.ForKeys().Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = conn.Listen(ctx); err == nil {
		_, err = f.Endpoint.Renew(ctx, conn)
	}
	return err
}
